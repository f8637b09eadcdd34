//go:build linux

package load

import (
	"crypto/tls"
	"io"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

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
