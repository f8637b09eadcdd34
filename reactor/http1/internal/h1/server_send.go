package h1

import (
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// smallBody is the largest body that is worth copying, to save a call of Write.
	smallBody = 1 << 10
	// usualReply is room for the fields of nearly any reply, and a small body.
	usualReply = 8 << 10
	// maxSkipped is how much unwanted body is read to keep a connection open.
	maxSkipped = 256 << 10
)

var errCutOff = errors.New("http1: the reply was cut off")

// framing is how the client will tell where a reply's body ends.
type framing uint8

const (
	byLength framing = iota // or there is no body
	byChunks
	untilClose
)

// In this file a write that fails has ended the connection, and OnClose or OnBroken follows.

func (s *served) SendHead(h *message.Head, body []byte, end bool) (taken int) {
	c := s.conn
	switch {
	case s.to == nil:
		return len(body)
	case h.Status < http.StatusOK && h.Status != http.StatusSwitchingProtocols:
		s.sendInterim(h)
		return 0
	case h.Close || c.reading == s || h.Status == http.StatusSwitchingProtocols || c.stopping():
		s.settleClose(h, end)
	}
	start := &c.srv.start
	if !start.fits(h) {
		start.set(h)
	}
	out := start.text
	if len(h.Fields) > 0 {
		out = append(out, h.Fields...)
	}
	if h.HasLength && !h.Trailers {
		out = httpwire.AppendLength(out, h.Length)
	} else {
		out = s.appendFraming(out, h)
	}
	out = s.appendConnection(out, h)
	s.begun = true
	if len(body) > smallBody || s.framing == byChunks {
		c.writeHead(out)
		_, _ = s.Send(body, end)
		return len(body)
	}
	c.writeHead(append(out, body...))
	if end {
		s.finish()
	}
	return len(body)
}

// A replyStart is a buffer in which a reply's head is put together. Most replies have the same status line and default
// fields as the one before, and so those are left in place.
type replyStart struct {
	text     []byte
	status   int
	defaults message.Fields
}

func (r *replyStart) fits(h *message.Head) bool {
	return h.Status == r.status && len(h.Defaults) == len(r.defaults) && unsafe.SliceData(h.Defaults) == unsafe.SliceData(r.defaults)
}

func (r *replyStart) set(h *message.Head) {
	r.status, r.defaults = h.Status, h.Defaults
	r.text = slices.Grow(append(appendStatusLine(r.text[:0], h.Status), h.Defaults...), usualReply)
}

// sendInterim sends a 1xx reply, of which HTTP/1.0 has none.
func (s *served) sendInterim(h *message.Head) {
	if h.Status == http.StatusContinue {
		s.parser.Expects = false
	}
	if c := s.conn; !s.parser.HTTP10 {
		c.writeHead(append(append(appendStatusLine(nil, h.Status), h.Fields...), httpwire.CRLF...))
	}
}

func appendStatusLine(dst []byte, status int) []byte {
	dst = strconv.AppendInt(append(dst, statusLinePrefix...), int64(status), 10)
	return append(append(append(dst, ' '), http.StatusText(status)...), httpwire.CRLF...)
}

// writeHead writes bytes that begin with a status line.
func (c *Conn) writeHead(p []byte) {
	if c.probe != nil {
		p = p[c.probe.takeSentAhead():]
	}
	_, _ = c.rc.Write(p)
}

// settleClose works out whether the connection ends with the reply that h begins.
func (s *served) settleClose(h *message.Head, end bool) {
	c := s.conn
	s.closes = s.closes || h.Close || h.Status == http.StatusSwitchingProtocols || s.leavesBody(end) || c.stopping() && c.isLast(s)
	if c.reading == s && h.Status == http.StatusRequestTimeout && h.Close {
		c.doneReading() // The client is not sending, so there is no upload to wait for.
		c.state = max(c.state, ending)
	}
}

// leavesBody reports whether a body that has not been read rules out another request. replied says that the reply
// is complete.
func (s *served) leavesBody(replied bool) bool {
	if s.conn.reading != s {
		return false
	}
	// A client that still awaits 100 Continue may or may not send its body.
	left := s.decoder.Left()
	return s.parser.Expects || replied && (left < 0 || left > maxSkipped)
}

// appendFraming settles how the body is framed, and appends the header that says so.
func (s *served) appendFraming(dst []byte, h *message.Head) []byte {
	mayChunk := !s.parser.HTTP10
	switch {
	case h.HasLength && (!h.Trailers || !mayChunk || message.Bodiless(h.Status)):
		return httpwire.AppendLength(dst, h.Length)
	case h.Length == 0 && !h.HasLength:
		return dst
	case mayChunk:
		if !s.isHead {
			s.framing = byChunks
		}
		return append(dst, "Transfer-Encoding: chunked\r\n"...)
	case !s.isHead:
		s.framing, s.closes = untilClose, true
	}
	return dst
}

// appendConnection ends the head, and says there whether the connection stays open.
func (s *served) appendConnection(dst []byte, h *message.Head) []byte {
	switch {
	case h.Status == http.StatusSwitchingProtocols:
	case s.closes:
		return append(dst, "Connection: close\r\n\r\n"...)
	case s.parser.HTTP10:
		return append(dst, "Connection: keep-alive\r\n\r\n"...)
	}
	return append(dst, httpwire.CRLF...)
}

// Send takes all of p. The connection's own queue holds what the client is not ready for, and a connection that has
// failed may still have later requests to deliver.
func (s *served) Send(p []byte, end bool) (taken int, err error) {
	if len(p) > 0 { // An empty chunk would end the body.
		err = s.beginPiece(int64(len(p)))
		if err == nil {
			_, err = s.conn.rc.Write(p)
		}
		s.endPiece(int64(len(p)), err)
	}
	if end {
		s.SendTrailers(nil)
	}
	return len(p), err
}

func (s *served) SendString(text string, end bool) (taken int, err error) {
	if len(text) > 0 {
		err = s.beginPiece(int64(len(text)))
		if err == nil {
			_, err = s.conn.rc.WriteString(text)
		}
		s.endPiece(int64(len(text)), err)
	}
	if end {
		s.SendTrailers(nil)
	}
	return len(text), err
}

func (s *served) SendFile(f *os.File, offset, n int64, done func(error)) error {
	if err := s.beginPiece(n); err != nil {
		return err
	}
	if err := s.conn.rc.SendFile(f, offset, n, done); err != nil {
		s.conn.rc.Abort(err) // The client has been promised these bytes.
		return err
	}
	s.endPiece(n, nil)
	return nil
}

func (s *served) beginPiece(size int64) (err error) {
	c := s.conn
	if s.to == nil {
		return net.ErrClosed
	}
	c.probe.noteWrite()
	c.touch()
	if s.framing == byChunks {
		_, err = c.rc.Write(httpwire.AppendChunkSize(c.srv.chunk[:0], size))
	}
	return err
}

// endPiece follows the write of a piece, whose error is err.
func (s *served) endPiece(size int64, err error) {
	switch {
	case err != nil:
		s.refused += size
	case s.framing == byChunks:
		_, _ = s.conn.rc.WriteString(httpwire.CRLF)
	}
}

func (s *served) SendTrailers(trailers message.Fields) {
	if s.to == nil {
		return
	}
	if c := s.conn; s.framing == byChunks {
		_, _ = c.rc.Write(httpwire.AppendLastChunk(c.srv.chunk[:0], trailers))
	}
	s.finish()
}

// finish says that nothing more will be written for s.
func (s *served) finish() {
	s.finished, s.paused = true, false
	s.conn.advance()
}

// advance takes the finished replies off the front of the queue, gives the next one its turn, and then lets in the
// requests that this makes room for. It runs no user code.
func (c *Conn) advance() {
	if c.advancing {
		return
	}
	c.advancing = true
	for s := c.first; s != nil; s = c.first {
		if s.wantReady && !s.finished && !c.behind() {
			s.wantReady = false
			s.to.OnReady()
		}
		if c.first != s || !s.finished {
			break
		}
		c.retire(s)
	}
	c.advancing = false
	c.regulate()
}

// retire takes the first reply off the queue, and ends the connection if none can follow.
func (c *Conn) retire(s *served) {
	c.first, s.next = s.next, nil
	if c.first == nil {
		c.last = nil
	}
	c.inFlight--
	if s.stalling {
		c.rc.SetWriteTimeout(orZero(c.srv.WriteTimeout))
	}
	if c.sending != nil {
		c.retireSent(nil)
	}
	switch {
	case s.take != nil:
		c.handOver(s)
	case s.cut || s.closes || c.reading == s && s.leavesBody(true):
		c.closeAfter(s)
	}
	if (c.rc.Full() || c.rc.Closed() && c.state != closed) && s.take == nil {
		c.sending = s // Its outcome is known at OnDrain or OnClose.
		return
	}
	s.retired = c.state <= ending && c.reading != s
	s.close(nil)
}

// retireSent closes the stream whose reply the connection was still sending.
func (c *Conn) retireSent(err error) {
	if s := c.sending; s != nil {
		c.sending, s.retired = nil, c.state <= ending && c.reading != s
		s.close(err)
	}
}

// closeAfter ends the connection after the reply of s. Closing fails only if it is closing already.
func (c *Conn) closeAfter(s *served) {
	uploading := c.reading == s || s.uploading
	c.leave(closed, nil)
	switch {
	case s.cut && s.framing == untilClose:
		// An orderly close is how such a body ends, so only a reset shows the fault.
		_ = c.rc.CloseWithError(errCutOff)
	case uploading:
		// Many clients read nothing until they have sent their whole body.
		_ = c.rc.CloseAfterUpload()
	default:
		_ = c.rc.Close()
	}
}

// handOver ends HTTP on the connection.
func (c *Conn) handOver(s *served) {
	c.leave(handedOver, nil)
	c.rc.SetIdleTimeout(0)
	s.take(c.rc, statusLinePrefix[:c.probe.takeSentAhead()])
}
