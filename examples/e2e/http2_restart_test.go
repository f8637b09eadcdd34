package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// http2PostByFrames returns a function that sends four POSTs at once, and never repeats one. Between calls it does
// not read, so a GOAWAY often crosses its requests.
func http2PostByFrames(t *testing.T, scheme, addr string, cert rig.Certificate, newOrder func() string) func() error {
	var peer *http2Peer
	t.Cleanup(func() {
		if peer != nil {
			_ = peer.Close()
		}
	})
	return func() (err error) {
		if peer == nil {
			peer, err = dialHTTP2(scheme, addr, cert)
		}
		if err != nil {
			return err
		}
		orders := map[uint32]string{}
		for range 4 {
			order := newOrder()
			orders[peer.open("POST", "/echo?"+order, []byte(order), true)] = order
		}
		echoes, err := peer.replies(len(orders))
		if err != nil {
			return err
		}
		assert.Equal(t, orders, echoes)
		if peer.goingAway {
			_ = peer.Close()
			peer = nil
		}
		return nil
	}
}

// http2PostByGo returns a function that sends one POST. Go's client repeats it only if told that it was not processed.
func http2PostByGo(client *http.Client, url string, newOrder func() string) func() error {
	return func() error {
		order := newOrder()
		body := strings.Repeat(order, 1000)
		res, err := client.Post(url+"/echo?"+order, "", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer res.Body.Close()
		echo, err := io.ReadAll(res.Body)
		if err == nil && string(echo) != body {
			return fmt.Errorf("%s, with a wrong echo of %s", res.Status, order)
		}
		return err
	}
}

func TestHTTP2RestartsTenTimesWithoutLosingOrRepeatingAPost(t *testing.T) {
	upstream := httpServe(t, "http")
	for name, tc := range map[string]struct {
		scheme  string
		command []string
	}{
		"serve":          {"http", []string{"serve"}},
		"serve with TLS": {"https", []string{"serve"}},
		"proxy with TLS": {"https", []string{"proxy", "-to", "h2c://" + upstream.addr}},
	} {
		t.Run(name, func(t *testing.T) {
			ln, socket := listenToPassOn(t)
			addr, cert, log := ln.Addr().String(), rig.NewCertificate(t), filepath.Join(t.TempDir(), "access.log")
			var orders atomic.Int64
			newOrder := func() string { return fmt.Sprint("order=", orders.Add(1)) }
			client := http2Client(t, cert)
			var posts []func() error
			for range 4 {
				posts = append(posts, http2PostByFrames(t, tc.scheme, addr, cert, newOrder), http2PostByGo(client, tc.scheme+"://"+addr, newOrder))
			}
			restartTenTimes(t, tc.scheme, addr, socket, cert, append(tc.command, "-access-log", log), posts)

			text, err := os.ReadFile(log)
			require.NoError(t, err)
			served := map[string]bool{}
			for _, match := range regexp.MustCompile(`"POST /echo\?(\S+) HTTP/2.0" 200 `).FindAllStringSubmatch(string(text), -1) {
				served[match[1]] = true
			}
			t.Log(orders.Load(), "POSTs")
			assert.EqualValues(t, orders.Load(), len(served), "each was served")
			assert.EqualValues(t, orders.Load(), strings.Count(string(text), "\n"), "none was served twice")
		})
	}
}
