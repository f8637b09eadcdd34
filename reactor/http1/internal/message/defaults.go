package message

import (
	"net/http"
	"time"
)

// DefaultType is the header of a body whose handler has given it no type.
const DefaultType = "Content-Type: text/plain; charset=utf-8\r\n"

const dateSize = len("Date: " + http.TimeFormat + "\r\n")

// Defaults are the headers that a server adds to replies: Date, and then DefaultType.
// They go by the loop's own reading of the clock, and so look at the wall clock only about once a second.
type Defaults struct {
	polledAt *time.Duration // when the loop last polled
	expires  time.Duration  // on the same clock
	second   int64          // of the date in lines
	lines    Fields
}

// NewDefaults returns the Defaults of a loop, which keeps the time of its last poll in polledAt.
func NewDefaults(polledAt *time.Duration) Defaults { return Defaults{polledAt: polledAt} }

// Update brings the date up to date. It comes before Get.
func (d *Defaults) Update() {
	if *d.polledAt >= d.expires {
		d.refresh()
	}
}

// Get returns the headers that are wanted.
func (d *Defaults) Get(withDate, withType bool) Fields {
	lines := d.lines
	if !withType {
		lines = lines[:dateSize]
	}
	if !withDate {
		lines = lines[dateSize:]
	}
	return lines
}

func (d *Defaults) refresh() {
	now := time.Now()
	d.expires = *d.polledAt + time.Second - time.Duration(now.Nanosecond())
	if d.lines == nil || now.Unix() != d.second {
		d.second = now.Unix()
		d.lines = append(now.UTC().AppendFormat([]byte("Date: "), http.TimeFormat), "\r\n"+DefaultType...)
	}
}
