package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/inspect"
)

func startLesson(t *testing.T, name, addr string) *rig.Process {
	return rig.Start(t, rig.Build(t, "cmd/evloop"), "lesson", name, "-inspect", addr)
}

func (p inspectorPage) evaluate(script string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](script))
}

func TestInspectorPageFollowsEachProgramOnItsPort(t *testing.T) {
	addr := rig.ReserveAddr(t)
	program, _ := rig.Serve(t, "cmd/evloop", "serve", "-inspect", addr)
	page := openInspector(t, inspectorURL(program))
	replace := func(next func() *rig.Process) {
		t.Helper()
		program.Signal(os.Kill)
		program.Wait()
		page.await("#notice", "^The program is not answering")
		assert.NotRegexp(t, `\d`, page.text("#charts output"))
		program = next()
		page.await("#notice", "This is the new one")
	}
	page.await("#connections", "^0$")
	page.do(chromedp.KeyEvent("p"))
	page.await("#status", "^Step ")

	replace(func() *rig.Process { return startLesson(t, "queue", addr) })
	page.await("#title", "^queue: ")
	replace(func() *rig.Process { return startLesson(t, "timers", addr) })
	page.await("#title", "^timers: ")
	replace(func() *rig.Process {
		server, _ := rig.Serve(t, "cmd/evloop", "serve", "-inspect", addr)
		return server
	})
	page.await("#status", "^Live$")
	assert.Equal(t, "inspector\nPause", page.text("#title, #pause, #code"))
}

// The new program is older than the old one was when the page last saw it, so their clocks show no restart.
func TestInspectorChartsStartAgainAfterARestartThatThePageMissed(t *testing.T) {
	old, addr := rig.Serve(t, "cmd/evloop", "serve", "-inspect", rig.ReserveAddr(t))
	inspectorGet(t, "http://"+addr+"/")
	page := openInspector(t, inspectorURL(old))
	page.await("#connections + small", "^1 opened in all$")
	page.evaluate(`window.online = fetch; void (fetch = () => Promise.reject())`)
	page.await("#status", "not answering")
	old.Signal(os.Kill)
	old.Wait()

	program, _ := rig.Serve(t, "cmd/evloop", "serve", "-inspect", old.Addr("inspector on"))
	program.Await("inspector on")
	page.evaluate(`void (fetch = async (...request) => {
		const live = await (await online(...request)).json();
		return Response.json({ ...live, now: live.now + 50e9 });
	})`)
	page.await("#notice", "This is the new one")
	page.await("#connections + small", "^0 opened in all$")
	assert.NotContains(t, page.text("#charts"), "-")
}

func TestInspectorPageGainsTheStepsOfALessonThatStillRuns(t *testing.T) {
	in, err := inspect.Listen("0", &inspect.Config{Lesson: &inspect.Lesson{Code: "x"}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer in.Close()
	l, err := reactor.New(in.Option())
	require.NoError(t, err)
	defer l.Close()
	page := openInspector(t, in.URL())
	page.await("#status", "^Nothing has run yet$")

	goOn, release := context.WithCancel(t.Context())
	defer release()
	for i := range 20 {
		l.NextTick(func() {
			if in.Print(strconv.Itoa(i)); i == 4 {
				<-goOn.Done()
			}
		})
	}
	ended := make(chan error, 1)
	go func() { ended <- l.Run(t.Context()) }()
	page.await("#status", "^Step 1 of 6 so far$")
	page.do(chromedp.KeyEvent(kb.ArrowRight + kb.ArrowRight))
	release()
	require.NoError(t, <-ended)
	page.await("#status", `^Step 3 of 2\d$`)
	page.do(chromedp.Focus("#scrub"), chromedp.KeyEvent(kb.End))
	assert.Len(t, strings.Fields(page.text("#output li")), 20)
}

func TestInspectorPagePausesOnTheDeadlockThatFollowsManyStalls(t *testing.T) {
	stuck, release := context.WithCancel(t.Context())
	defer release()
	page := openInspector(t, inspectedLoops(t, 1, inspect.Config{Threshold: 10 * time.Millisecond}, func(l *reactor.Loop) {
		turns := 0
		var next func()
		next = func() {
			if turns++; turns == 100 {
				l.SetImmediate(func() { waitOnTheLoop(stuck) })
				return
			}
			if turns <= 12 {
				time.Sleep(40 * time.Millisecond)
			}
			l.SetImmediate(next)
		}
		l.SetImmediate(next)
	}))
	page.await("#alert", `in e2e\.waitOnTheLoop`)
	page.do(chromedp.KeyEvent("p"))
	page.await("#story", "It had not returned")
	assert.Contains(t, page.text("#alert"), page.text("#now-name"))
}

func TestInspectorLessonExplainsItsStartAndFitsAPhone(t *testing.T) {
	page := openInspector(t, inspectorURL(startLesson(t, "timers", "0")))
	page.await("#status", `^Step 1 of \d+$`)
	for page.text("#ring .lit") == "" {
		page.do(chromedp.KeyEvent(kb.ArrowRight))
	}
	assert.Equal(t, "timers", page.text("#ring .lit"))
	assert.Contains(t, page.text("#story"), "Run enters the ring here")

	page.do(chromedp.Navigate(inspectorURL(startLesson(t, "phases", "0"))))
	page.await("#status", `^Step 1 of \d+$`)
	page.do(rig.Click("#skip"), rig.Click("#scrub"), chromedp.KeyEvent(kb.Home))
	for _, key := range []string{kb.ArrowRight, kb.ArrowUp, kb.ArrowRight, kb.ArrowRight, kb.ArrowLeft, kb.ArrowDown, kb.ArrowRight} {
		page.do(chromedp.KeyEvent(key))
		assert.NotEmpty(t, page.text("#output .printing"), "only a callback, or the program itself, prints")
	}

	for _, size := range [][2]int64{{320, 568}, {390, 664}, {844, 390}} {
		page.do(rig.Resize(size[0], size[1], chromedp.EmulateMobile))
		cutOff, err := chromedp.Run(page.tab, chromedp.Evaluate[[]string](fmt.Sprintf(
			`["#step", "#code", "#phases", "#story", "#queues", "#outside", "#output"].filter(selector => {
				const { top, bottom, right, height } = document.querySelector(selector).getBoundingClientRect();
				return top < 0 || right > %d || bottom > %d || height < 15;
			})`, size[0], size[1])))
		require.NoError(t, err)
		assert.Empty(t, cutOff, size)
	}
}

func TestInspectorLabelsTheRunsOfTheStarvationLesson(t *testing.T) {
	page := openInspector(t, inspectorURL(startLesson(t, "starvation", "0")))
	page.await("#status", `^Step 1 of \d+$`)
	page.do(chromedp.Focus("#scrub"), chromedp.KeyEvent(kb.End))
	assert.Regexp(t, `(?s)NextTick.*after step 20.*SetImmediate.*after step 1\n`, page.text("#output li"))
}

func TestInspectorIsScrapedByPrometheus(t *testing.T) {
	t.Parallel()
	addr, page := inspectedServer(t, "-loops", "2")
	for range 3 {
		inspectorGet(t, "http://"+addr+"/")
	}
	target, err := url.Parse(page)
	require.NoError(t, err)
	dir := t.TempDir()
	config := fmt.Sprintf(`scrape_configs: [{job_name: evloop, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]`, target.Host)
	require.NoError(t, os.WriteFile(dir+"/config.yml", []byte(config), 0o600))
	prometheus := rig.Start(t, rig.Tool(t, "prometheus"),
		"--config.file", dir+"/config.yml", "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:0")
	api := "http://" + prometheus.Addr("Listening on") + "/api/v1/query?query="
	prometheus.Await("Server is ready")

	for _, query := range []string{
		`up == 1`,
		`count(evloop_held_bytes) == 2`,
		`sum(evloop_connections_opened_total) >= 1`,
		`histogram_quantile(0.5, sum by (le) (evloop_lag_seconds_bucket)) > 0`,
		`increase(evloop_stalls_total[5m]) >= 0`,
	} {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.Contains(t, inspectorGet(t, api+url.QueryEscape(query)), `"value":`)
		}, rig.Patience, 200*time.Millisecond, query)
	}
}
