//go:build linux

package load

import (
	"time"
)

// Each connection has at most one request outstanding.
func (p *Pool) request(c *client) error {
	if p.awaited == 0 {
		p.progress = time.Now()
	}
	c.serial, c.awaiting = p.requests, true
	p.requests++
	p.awaited++
	_, err := c.socket.Write(p.protocol.request(c.serial))
	return err
}

// onReply returns a consumer for poll that checks replies and calls next after each.
func (p *Pool) onReply(next func(*client) error) func(*client, []byte) (int, error) {
	return func(c *client, input []byte) (int, error) {
		if !c.awaiting {
			return 0, unasked(input)
		}
		used, err := p.protocol.reply(c.serial, input)
		if used == 0 || err != nil {
			return 0, err
		}
		c.awaiting = false
		p.awaited--
		return used, next(c)
	}
}

// drive polls until no reply is outstanding.
func (p *Pool) drive(next func(*client) error) (err error) {
	consume := p.onReply(next)
	for p.awaited > 0 && err == nil {
		err = p.poll(consume)
	}
	return err
}

func (p *Pool) finish() error { return p.drive(func(*client) error { return nil }) }

// repeat sends a request on each connection, and another after each reply for as
// long as more says so. It returns the number of replies.
func (p *Pool) repeat(more func() bool) (int, error) {
	before := p.requests
	for _, c := range p.clients {
		if err := p.request(c); err != nil {
			return 0, err
		}
	}
	err := p.drive(func(c *client) error {
		if !more() {
			return nil
		}
		return p.request(c)
	})
	return p.requests - before, err
}

// lasting reads the clock that poll keeps, which saves a reading for each message.
func (p *Pool) lasting(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return p.progress.Before(end) }
}

// Saturate sends each connection's next request as soon as the last is
// answered, for d. It returns the number of replies.
func (p *Pool) Saturate(d time.Duration) (int, error) { return p.repeat(p.lasting(d)) }

// Exchange is like Saturate, but stops after n requests; n must be at least
// the number of connections.
func (p *Pool) Exchange(n int) error {
	last := p.requests + n
	_, err := p.repeat(func() bool { return p.requests < last })
	return err
}

// Pace sends perSecond requests a second for d, taking the connections in turn,
// and returns their latencies. Each counts from when the request was due, so a
// stall is charged to every request that it holds up.
func (p *Pool) Pace(perSecond int, d time.Duration) ([]time.Duration, error) {
	gap := time.Second / time.Duration(perSecond)
	total := int(d / gap)
	latencies := make([]time.Duration, 0, total)
	consume := p.onReply(func(c *client) error {
		latencies = append(latencies, time.Since(c.due))
		return nil
	})
	due := time.Now()
	for sent := 0; len(latencies) < total; {
		if c := p.clients[sent%len(p.clients)]; sent < total && !c.awaiting && !time.Now().Before(due) {
			c.due, due = due, due.Add(gap)
			sent++
			if err := p.request(c); err != nil {
				return nil, err
			}
		}
		if err := p.poll(consume); err != nil {
			return nil, err
		}
	}
	return latencies, nil
}
