package message

import (
	"math"
	"net/http"
	"sync/atomic"
	"time"
)

// DefaultType is the header of a body whose handler has given it no type.
const DefaultType = "Content-Type: text/plain; charset=utf-8\r\n"

const dateSize = len("Date: " + http.TimeFormat + "\r\n")

// Defaults are the headers that a server adds to replies: Date, and then DefaultType.
// The clock is read at most once a turn, and the date is formatted at most once a second.
type Defaults struct {
	turns   *atomic.Uint64 // that the loop has begun
	lines   Fields
	turn    uint64
	expires time.Time
}

// NewDefaults returns the Defaults of a loop, which counts its turns in turns.
func NewDefaults(turns *atomic.Uint64) Defaults { return Defaults{turns: turns, turn: math.MaxUint64} }

// Update brings the date up to date. It comes before Get.
func (d *Defaults) Update() {
	if d.turns.Load() != d.turn {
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
	d.turn = d.turns.Load()
	if time.Until(d.expires) > 0 {
		return
	}
	now := time.Now()
	d.expires = now.Add(time.Second - time.Duration(now.Nanosecond()))
	d.lines = append(now.UTC().AppendFormat([]byte("Date: "), http.TimeFormat), "\r\n"+DefaultType...)
}
