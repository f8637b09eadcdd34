//go:build linux

package load

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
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

// Converse sends n requests on one connection, each when the last is answered.
// Unlike a Pool it sleeps meanwhile, so it stays quick on a busy machine.
func Converse(addr netip.AddrPort, protocol Protocol, n int) error {
	c, err := dialBurst(addr)
	if err != nil {
		return err
	}
	defer c.Close()
	err = protocol.open(c)
	for serial := 0; serial < n && err == nil; serial++ {
		err = errors.Join(c.SetDeadline(time.Now().Add(burstLimit)), ask(c, protocol, serial))
	}
	return err
}

// ask sends one request and checks its reply, which must be short.
func ask(c net.Conn, protocol Protocol, serial int) error {
	if _, err := c.Write(protocol.request(serial)); err != nil {
		return err
	}
	for reply, held := make([]byte, 1<<10), 0; held < len(reply); {
		n, err := c.Read(reply[held:])
		held += n
		if used, wrong := protocol.reply(serial, reply[:held]); used > 0 || wrong != nil {
			return wrong
		}
		if err != nil {
			return err
		}
	}
	return io.ErrShortBuffer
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

// Newcomers connects n clients at once, while the pool keeps the
// server saturated. Each makes one request as Hello does. It returns how long each waited for its
// reply or its failure, and how many failed.
func (p *Pool) Newcomers(n int) (waits []time.Duration, failed int, err error) {
	waits = make([]time.Duration, n)
	var finished, failures atomic.Int64
	var all sync.WaitGroup
	arrive := sync.OnceFunc(func() {
		start := time.Now()
		for i := range n {
			all.Go(func() {
				if Converse(p.addr, Hello(1), 1) != nil {
					failures.Add(1)
				}
				waits[i] = time.Since(start)
				finished.Add(1)
			})
		}
	})
	// The newcomers come with the first reply, when every busy client has a request outstanding.
	_, err = p.repeat(func() bool {
		arrive()
		return finished.Load() < int64(n)
	})
	all.Wait()
	return waits, int(failures.Load()), err
}
