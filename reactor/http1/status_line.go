package http1

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	okLine      = statusLinePrefix + "200 OK\r\n"
	defaultType = "Content-Type: text/plain; charset=utf-8\r\n"
)

// A replyStart is how most replies begin: okLine, the Date header and defaultType.
// It is formatted at most once a second.
type replyStart struct {
	text    []byte
	expires time.Time
	pinned  bool // a batch of input is being answered, and one look at the clock serves it all
	checked bool
}

func (s *replyStart) pin(on bool) { s.pinned, s.checked = on, false }

func (s *replyStart) refresh() {
	if s.checked = s.pinned; time.Until(s.expires) > 0 {
		return
	}
	now := time.Now()
	s.expires = now.Add(time.Second - time.Duration(now.Nanosecond()))
	s.text = now.UTC().AppendFormat(append(s.text[:0], okLine+"Date: "...), http.TimeFormat)
	s.text = slices.Grow(append(s.text, "\r\n"+defaultType...), usualRest)
}

// withRoom returns the whole start, to which the rest of a usual reply can be appended without copying it.
func (s *replyStart) withRoom() []byte {
	if !s.checked {
		s.refresh()
	}
	return s.text
}

// appendTo adds a status line and the wanted headers to dst.
func (s *replyStart) appendTo(dst []byte, status int, withDate, withType bool) []byte {
	text := s.withRoom()
	if !withType {
		text = text[:len(text)-len(defaultType)]
	}
	if status == http.StatusOK && withDate {
		return append(dst, text...)
	}
	dst = appendStatusLine(dst, status)
	switch {
	case withDate:
		return append(dst, text[len(okLine):]...)
	case withType:
		return append(dst, defaultType...)
	}
	return dst
}

func appendStatusLine(dst []byte, status int) []byte {
	dst = strconv.AppendInt(append(dst, statusLinePrefix...), int64(status), 10)
	return append(append(append(dst, ' '), http.StatusText(status)...), "\r\n"...)
}
