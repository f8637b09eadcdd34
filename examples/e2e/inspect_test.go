package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// inspectedServer starts evloop serve, and returns its address and the URL of its inspector.
func inspectedServer(t *testing.T, flags ...string) (addr, url string) {
	t.Helper()
	p, addr := rig.Serve(t, "cmd/evloop", append([]string{"serve", "-inspect", "0"}, flags...)...)
	return addr, inspectorURL(p)
}

func inspectorURL(p *rig.Process) string { return "http://" + p.Addr("inspector on") + "/" }

func inspectorGet(t require.TestingT, url string) string {
	reply, err := (&http.Client{Timeout: rig.Patience}).Get(url)
	require.NoError(t, err)
	defer reply.Body.Close()
	require.Equal(t, http.StatusOK, reply.StatusCode)
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return string(body)
}

// inspectorSum adds up a metric over the loops.
func inspectorSum(metrics, name string) (sum int) {
	for _, sample := range regexp.MustCompile(`(?m)^`+name+`\{.*\} (\d+)$`).FindAllStringSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(sample[1])
		sum += n
	}
	return sum
}

func TestInspectorCountsWhatClientsDidAndPassesPromtool(t *testing.T) {
	addr, url := inspectedServer(t, "-loops", "2")
	const clients, request = 40, "GET /delay?ms=1 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
	received := 0
	for range clients {
		c, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		require.NoError(t, c.SetDeadline(time.Now().Add(rig.Patience)))
		_, err = io.WriteString(c, request)
		require.NoError(t, err)
		reply, err := io.ReadAll(c)
		require.NoError(t, err)
		require.NoError(t, c.Close())
		received += len(reply)
	}

	var metrics string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		metrics = inspectorGet(t, url+"metrics")
		assert.Zero(t, inspectorSum(metrics, "evloop_connections"))
	}, rig.Patience, 10*time.Millisecond)
	metrics = inspectorGet(t, url+"metrics")
	assert.Equal(t, clients, inspectorSum(metrics, "evloop_connections_opened_total"))
	assert.Equal(t, clients*len(request), inspectorSum(metrics, "evloop_read_bytes_total"))
	assert.Equal(t, received, inspectorSum(metrics, "evloop_written_bytes_total"))
	assert.Contains(t, metrics, `evloop_lag_seconds_bucket{loop="1",le="+Inf"}`)
	assertPromtoolAccepts(t, metrics)
}

func assertPromtoolAccepts(t *testing.T, metrics string) {
	t.Helper()
	promtool := exec.CommandContext(t.Context(), rig.Tool(t, "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	complaints, err := promtool.CombinedOutput()
	assert.NoError(t, err)
	assert.Empty(t, string(complaints))
}

// Viewers drop a slice that overlaps another on its thread without lying inside it.
func TestInspectorTraceIsWellNestedUnderLoad(t *testing.T) {
	addr, url := inspectedServer(t)
	rig.Start(t, rig.Tool(t, "wrk"), "-t1", "-c16", "-d30s", "http://"+addr+"/delay?ms=1")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Greater(t, inspectorSum(inspectorGet(t, url+"metrics"), "evloop_callbacks_total"), 2000)
	}, rig.Patience, 50*time.Millisecond)

	var trace struct {
		TraceEvents []struct {
			Name, Ph, Cat string
			Ts, Dur       float64
		}
	}
	require.NoError(t, json.Unmarshal([]byte(inspectorGet(t, url+"trace.json")), &trace))
	const rounding = 1e-4 // of a microsecond
	var phaseEnd, callbackEnd float64
	categories := make(map[string]bool)
	for _, e := range trace.TraceEvents {
		categories[e.Cat] = true
		if e.Ph != "X" {
			continue
		}
		require.GreaterOrEqual(t, e.Dur, 0.0, e)
		require.GreaterOrEqual(t, e.Ts+rounding, callbackEnd, e)
		if e.Cat == "phase" {
			require.GreaterOrEqual(t, e.Ts+rounding, phaseEnd, e)
			phaseEnd = e.Ts + e.Dur
		} else if callbackEnd = e.Ts + e.Dur; phaseEnd > 0 {
			require.LessOrEqual(t, callbackEnd, phaseEnd+rounding, e)
		}
	}
	assert.Subset(t, categories, map[string]bool{"phase": true, "OnData": true, "timeout": true})
}
