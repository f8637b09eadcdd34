package h2

import (
	"cmp"
	"net"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// largestJoined is the size up to which copying data behind its frame's header is cheaper than a second write.
const largestJoined = 1 << 10

// write queues whole frames. The connection joins all that it is given in a turn into one send.
func (c *conn) write(frames []byte) error {
	c.out = frames[:0] // It may have grown.
	c.written += int64(len(frames))
	_, err := c.rc.Write(frames)
	return err
}

// sendControl sends a frame that does not wait for room.
func (c *conn) sendControl(frames []byte) {
	if c.rc.Full() {
		c.strain.AddUnread()
	}
	_ = c.write(frames) // OnClose follows a failure.
}

func (c *conn) sendReset(id uint32, code frame.Code) {
	c.lastReset = max(c.lastReset, id)
	c.resets++
	c.sendControl(frame.AppendReset(c.out[:0], id, code))
}

// writable reports whether more can be sent on the stream.
func (s *h2stream) writable() bool { return !s.cut && !s.endSent }

// SendHead implements [stream.Stream].
func (s *h2stream) SendHead(h *message.Head, body []byte, end bool) (taken int) {
	c := s.conn
	if !s.writable() || c.isLink && !s.beginCall(h) {
		return 0
	}
	s.headSent = c.isLink || h.Status >= 200
	c.strain.Ease()
	c.block = c.encoder.AppendHead(c.block[:0], h)
	frames := frame.AppendBlock(c.out[:0], s.id, c.block, end && len(body) == 0)
	if len(body) > 0 {
		taken, _ = sendData(s, frames, body, end, (*reactor.Conn).Write) // OnClose follows a failure.
		return taken
	}
	if err := c.write(frames); err == nil && end {
		s.ended()
	}
	return 0
}

// Send implements [stream.Stream].
func (s *h2stream) Send(p []byte, end bool) (taken int, err error) {
	return sendData(s, s.conn.out[:0], p, end, (*reactor.Conn).Write)
}

// SendString implements [stream.Stream].
func (s *h2stream) SendString(text string, end bool) (taken int, err error) {
	return sendData(s, s.conn.out[:0], text, end, (*reactor.Conn).WriteString)
}

// sendData sends the given frames, and then as much of data as the stream has room for.
func sendData[T message.Text](s *h2stream, frames []byte, data T, end bool, write func(*reactor.Conn, T) (int, error)) (taken int, err error) {
	c := s.conn
	if !s.writable() {
		return 0, s.sendError()
	}
	for more := len(data) > 0 || end; more && err == nil; frames = c.out[:0] {
		n := min(len(data)-taken, s.room(len(frames)))
		if n == 0 && len(data) > 0 {
			if len(frames) > 0 {
				err = c.write(frames)
			}
			s.wait()
			return taken, err
		}
		piece, flags := data[taken:taken+n], frame.Flags(0)
		taken += n
		more = taken < len(data)
		if end && !more {
			flags = frame.EndStream
		}
		frames = frame.AppendHeader(frames, frame.Data, flags, s.id, n)
		if n <= largestJoined {
			err = c.write(append(frames, piece...))
		} else if err = c.write(frames); err == nil {
			c.written += int64(n)
			_, err = write(c.rc, piece)
		}
		s.spend(n)
	}
	switch {
	case err != nil:
	case end:
		s.ended()
	case c.isLink:
		s.restartClock()
	}
	return taken, err
}

// sendError returns what a send gives when it is too late. A server that has replied in full may stop the request,
// and that is no failure.
func (s *h2stream) sendError() error {
	if s.inflow.endWaits {
		return nil
	}
	return cmp.Or(s.failure, net.ErrClosed)
}

// SendTrailers implements [stream.Stream].
func (s *h2stream) SendTrailers(trailers message.Fields) {
	c := s.conn
	if !s.writable() {
		return
	}
	c.block = c.encoder.AppendTrailers(c.block[:0], trailers)
	var frames []byte
	if len(c.block) > 0 {
		frames = frame.AppendBlock(c.out[:0], s.id, c.block, true)
	} else {
		frames = frame.AppendHeader(c.out[:0], frame.Data, frame.EndStream, s.id, 0)
	}
	if err := c.write(frames); err == nil {
		s.ended()
	}
}

// ended follows the END_STREAM that we send. It may close the stream.
func (s *h2stream) ended() {
	s.endSent, s.wantsReady = true, false
	s.stopWaiting()
	s.conn.role.sent(s)
}
