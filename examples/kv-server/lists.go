package main

import (
	"math"
	"slices"
	"strconv"
	"time"
)

func (c *client) rpush(args [][]byte) error {
	s, key := c.server, args[0]
	e := s.store.find(key)
	if e != nil && e.list == nil {
		return errWrongType
	}
	e, err := s.store.push(e, key, args[1:])
	if err != nil {
		return err
	}
	c.sendInt(e.list.length)
	for e.list.length > 0 {
		place := s.waiters.first(key)
		if place == nil {
			break
		}
		waiter := place.client
		waiter.take(e)
		waiter.wake()
		c.work++
	}
	return nil
}

func (c *client) blpop(args [][]byte) error {
	s, keys := c.server, args[:len(args)-1]
	timeout, err := parseTimeout(args[len(args)-1])
	if err != nil {
		return err
	}
	for _, key := range keys {
		if e := s.store.find(key); e != nil {
			if e.list == nil {
				return errWrongType
			}
			c.take(e)
			return nil
		}
	}
	s.waiters.reserve(len(keys))
	c.awaited = make([]place, len(keys))
	for i, key := range keys {
		s.waiters.open(key).join(&c.awaited[i], c)
	}
	s.waiters.trim()
	if timeout > 0 {
		c.timeout = s.loop.SetTimeout(timeout, func() {
			c.sendNull(nullArray)
			c.wake()
		})
	}
	return nil
}

// take gives the client the head of a list. One that has closed stays in line until its OnClose,
// later in the turn, so the element leaves the list only if the reply was accepted.
func (c *client) take(e *entry) {
	c.sendArray(2)
	c.sendBulk(e.key)
	if c.sendBulk(e.list.head.value) {
		c.server.store.pop(e)
	}
}

func (c *client) blocked() bool { return c.awaited != nil }

// wake ends a BLPOP that has had its reply, and has the requests behind it offered again.
func (c *client) wake() {
	c.stopWaiting()
	c.conn.ResumeRead()
}

func (c *client) stopWaiting() {
	for i := range c.awaited {
		c.server.waiters.leave(&c.awaited[i])
	}
	c.awaited = nil
	if c.timeout != nil {
		c.timeout.Stop()
		c.timeout = nil
	}
}

// parseTimeout reads seconds, with or without a fraction. Only 0 means for ever, however small the rest.
func parseTimeout(text []byte) (time.Duration, error) {
	switch seconds, err := strconv.ParseFloat(string(text), 64); {
	case err != nil || math.IsNaN(seconds) || slices.Contains(text, '_'): // Go alone takes 1_0 for ten.
		return 0, errTimeoutSyntax
	case seconds < 0:
		return 0, errTimeoutNegative
	case seconds > math.MaxInt64/second:
		return 0, errTimeoutRange
	case seconds == 0:
		return 0, nil
	default:
		return max(time.Duration(math.Round(min(seconds, longestTimer.Seconds())*float64(time.Second))), 1), nil
	}
}
