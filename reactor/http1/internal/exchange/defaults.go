package exchange

import (
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// DefaultType is the header of a body whose handler has given it no type.
const DefaultType = "Content-Type: text/plain; charset=utf-8\r\n"

const dateSize = len("Date: " + http.TimeFormat + "\r\n")

// defaultFields are the headers that a server adds to replies: Date, and then DefaultType.
// The clock is read at most once a turn, and the date is formatted at most once a second.
type defaultFields struct {
	turns   *atomic.Uint64 // that the loop has begun
	lines   message.Fields
	turn    uint64
	expires time.Time
}

func (d *defaultFields) open(l *reactor.Loop) {
	d.turns, d.turn = seam.Inside(l).Turns(), math.MaxUint64
}

// update brings the date up to date. It comes before get.
func (d *defaultFields) update() {
	if d.turns.Load() != d.turn {
		d.refresh()
	}
}

// get returns the headers that are wanted.
func (d *defaultFields) get(withDate, withType bool) message.Fields {
	lines := d.lines
	if !withType {
		lines = lines[:dateSize]
	}
	if !withDate {
		lines = lines[dateSize:]
	}
	return lines
}

func (d *defaultFields) refresh() {
	d.turn = d.turns.Load()
	if time.Until(d.expires) > 0 {
		return
	}
	now := time.Now()
	d.expires = now.Add(time.Second - time.Duration(now.Nanosecond()))
	d.lines = append(now.UTC().AppendFormat([]byte("Date: "), http.TimeFormat), "\r\n"+DefaultType...)
}
