package main

import (
	"fmt"

	"github.com/evloop/evloop/reactor"
)

// onlyListens reports whether the client is a subscriber whose protocol cannot tell a message from a reply.
func (c *client) onlyListens() bool { return c.channels.len() > 0 && !c.resp3 }

func (c *client) subscribe(channels [][]byte) error {
	c.server.subscribers.reserve(len(channels))
	c.channels.reserve(len(channels))
	for _, name := range channels {
		q := c.server.subscribers.open(name)
		if q.first == nil || c.channels.get(name) == nil {
			p := new(place)
			q.join(p, c)
			c.channels.put(q.name, p)
		}
		c.confirm("subscribe", q.name)
	}
	c.server.subscribers.trim()
	c.channels.trim()
	return nil
}

func (c *client) unsubscribe(channels [][]byte) error {
	leave := func(name string, p *place) {
		if p != nil {
			c.server.subscribers.leave(p)
			c.channels.remove(name)
		}
		c.confirm("unsubscribe", name)
	}
	switch {
	case len(channels) > 0:
		for _, name := range channels {
			leave(string(name), c.channels.get(name))
		}
	case c.channels.len() > 0:
		for name, p := range c.channels.items {
			leave(name, p)
		}
	default:
		c.sendPush(3)
		c.sendBulk("unsubscribe")
		c.sendNull(nullBulk)
		c.sendInt(0)
	}
	return nil
}

func (c *client) confirm(action, channel string) {
	c.sendPush(3)
	c.sendBulks(action, channel)
	c.sendInt(int64(c.channels.len()))
}

// publish waits for nobody: a subscriber that is maxBehind behind is dropped.
func (c *client) publish(args [][]byte) error {
	channel, text := args[0], args[1]
	var receivers int64
	if p := c.server.subscribers.first(channel); p != nil {
		// One string for all. If it is large the loop shares it, and counts it once.
		message := fmt.Sprintf("$7\r\nmessage\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(channel), channel, len(text), text)
		for ; p != nil; p = p.next {
			if p.client.deliver(message) {
				receivers++
			}
			c.work++
		}
	}
	c.sendInt(receivers)
	return nil
}

func (c *client) deliver(message string) (open bool) {
	if c.conn.Queued()+len(message) > maxBehind {
		c.conn.Abort(reactor.ErrQueueFull)
	}
	c.sendPush(3)
	return c.send(message)
}
