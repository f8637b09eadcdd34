//go:build linux

package load

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// burstLimit is how long a server has for a whole burst.
const burstLimit = time.Minute

// dialBurst is for a load that is a single burst, for which package net is cheap enough.
func dialBurst(addr netip.AddrPort) (net.Conn, error) {
	c, err := net.DialTimeout("tcp4", addr.String(), patience)
	if err != nil {
		return nil, err
	}
	return c, c.SetDeadline(time.Now().Add(burstLimit))
}

// Get makes one HTTP request, and expects status 200 and the body want.
func Get(addr netip.AddrPort, path string, want []byte) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Get(fmt.Sprint("http://", addr, path))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Equal(body, want)) {
		return fmt.Errorf("wrong reply: %s with %d bytes, %.40q", response.Status, len(body), body)
	}
	return err
}

// Pipeline sends n HTTP requests on one connection without waiting, and checks
// the replies as Hello does.
func Pipeline(addr netip.AddrPort, n int) error {
	c, err := dialBurst(addr)
	if err != nil {
		return err
	}
	defer c.Close()
	// If the write fails, so does the read.
	go func() { _, _ = c.Write(bytes.Repeat([]byte(helloRequest), n)) }()

	buffer, held := make([]byte, 64<<10), 0
	for n > 0 {
		got, err := c.Read(buffer[held:])
		input := buffer[:held+got]
		for used := -1; used != 0 && err == nil; input = input[used:] {
			if used, err = helloReply(input); used > 0 {
				n--
			}
		}
		if err != nil {
			return err
		}
		held = copy(buffer, input)
	}
	return nil
}

// Handshakes connects n clients and has them all start a TLS handshake at once.
// It returns when the server has shown, by an echo, that it completed each.
func Handshakes(addr netip.AddrPort, config *tls.Config, n int) error {
	var clients []*tls.Conn
	for range n {
		c, err := dialBurst(addr)
		if err != nil {
			return err
		}
		defer c.Close()
		clients = append(clients, tls.Client(c, config))
	}
	var all errgroup.Group
	for _, c := range clients {
		all.Go(func() error {
			_, err := c.Write([]byte{0})
			if err == nil {
				_, err = io.ReadFull(c, []byte{0})
			}
			return err
		})
	}
	return all.Wait()
}

// Newcomers connects n clients at once, with TLS unless config is nil, while the pool keeps the
// server saturated. Each makes one request as Hello does. It returns how long each waited for its
// reply or its failure, and how many failed.
func (p *Pool) Newcomers(n int, config *tls.Config) (waits []time.Duration, failed int, err error) {
	waits = make([]time.Duration, n)
	var finished, failures atomic.Int64
	var all sync.WaitGroup
	arrive := sync.OnceFunc(func() {
		start := time.Now()
		for i := range n {
			all.Go(func() {
				if visit(p.addr, config) != nil {
					failures.Add(1)
				}
				waits[i] = time.Since(start)
				finished.Add(1)
			})
		}
	})
	// The newcomers come with the first reply, when every busy client has a request outstanding.
	_, err = p.repeat(p.request, func() bool {
		arrive()
		return finished.Load() < int64(n)
	})
	all.Wait()
	return waits, int(failures.Load()), err
}

func visit(addr netip.AddrPort, config *tls.Config) error {
	c, err := dialBurst(addr)
	if err != nil {
		return err
	}
	defer c.Close()
	if config != nil {
		c = tls.Client(c, config)
	}
	if _, err := io.WriteString(c, helloRequest); err != nil {
		return err
	}
	for reply, held := make([]byte, 1<<10), 0; held < len(reply); {
		n, err := c.Read(reply[held:])
		held += n
		if used, wrong := helloReply(reply[:held]); used > 0 || wrong != nil {
			return wrong
		}
		if err != nil {
			return err
		}
	}
	return io.ErrShortBuffer
}
