package h2

import (
	"bytes"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
)

// This file takes in the frames that carry no message.

func (c *conn) onReset(id uint32, code frame.Code) *frame.Error {
	if c.neverOpened(id) {
		return errNeverOpened
	}
	s := c.streams.get(id)
	switch {
	case s == nil || s.cut:
		c.noteLingerer(id, 0, true)
		c.strain.Add(c.heardAt, strain.Cheap)
		return nil
	case c.isLink: // A server can reset only what we have opened.
	case s.batch == c.batch:
		c.strain.Add(c.heardAt, strain.HastyReset)
	default:
		c.strain.Add(c.heardAt, strain.Cheap)
	}
	s.cut = true
	c.role.lost(s, resetError{code})
	return nil
}

func (c *conn) onSettings(h frame.Header, payload []byte) *frame.Error {
	c.strain.Add(c.heardAt, strain.Wasteful+h.Length/frame.SettingSize)
	if h.Has(frame.Ack) {
		if !c.acked {
			c.acked, c.roundTrip = true, c.heardAt
		}
		return nil
	}
	window := c.streamWindow
	for ; len(payload) > 0; payload = payload[frame.SettingSize:] {
		setting, err := frame.ParseSetting(payload)
		switch {
		case err != nil:
		case setting.ID == frame.InitialWindowSize:
			window = int(setting.Value)
		case setting.ID == frame.HeaderTableSize:
			c.encoder.SetTableSize(setting.Value)
		default:
			err = c.role.onSetting(setting)
		}
		if err != nil {
			return err
		}
	}
	if err := c.setStreamWindow(window); err != nil {
		return err
	}
	c.sendControl(frame.AppendHeader(c.out[:0], frame.Settings, frame.Ack, 0, 0))
	first := !c.settled
	c.settled = true
	c.role.onSettled(first)
	return nil
}

// setStreamWindow changes the window of a new stream, and moves that of every open one by as much.
func (c *conn) setStreamWindow(size int) (err *frame.Error) {
	change := size - c.streamWindow
	if change == 0 {
		return nil
	}
	c.streamWindow = size
	c.work += c.streams.live / 16
	c.eachStream(func(s *h2stream) {
		if !s.widen(change) {
			err = frame.ErrWindowSize
		}
	})
	return err
}

func (c *conn) onWindowUpdate(id uint32, increment int) *frame.Error {
	c.strain.AddUpdate(c.heardAt)
	if id == 0 {
		return c.widen(increment)
	}
	switch s := c.streams.get(id); {
	case c.neverOpened(id):
		return errNeverOpened
	case s == nil || s.cut:
	case increment == 0:
		s.reject(errNoIncrement)
	case !s.widen(increment):
		s.reject(frame.ErrWindowSize)
	}
	return nil
}

func (c *conn) onPing(h frame.Header, payload []byte) {
	if c.pinged {
		c.strain.Add(c.heardAt, strain.Wasteful)
	} else {
		c.strain.Add(c.heardAt, strain.Cheap)
	}
	c.pinged = true
	if h.Has(frame.Ack) {
		c.role.onPingAck(payload)
	} else {
		c.sendControl(frame.AppendPing(c.out[:0], frame.Ack, payload))
	}
}

// goneAway describes a peer's GOAWAY. Its reason may end up in a log, so only a little printable text is kept.
func goneAway(code frame.Code, reason []byte) *frame.Error {
	text := bytes.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, reason[:min(len(reason), 128)])
	if len(text) == 0 {
		return &frame.Error{Code: code, Reason: "the peer went away"}
	}
	return &frame.Error{Code: code, Reason: "the peer went away: " + string(text)}
}
