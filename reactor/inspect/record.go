package inspect

import (
	"slices"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A record is a reader's copy of a loop's latest events.
type record struct {
	events     []event
	earlier    uint64  // how many events came before these
	sites      []*site // event.site counts from 1
	unfinished bool    // the last event is a callback that is still running
}

// record copies up to limit events, adds the callback that is running, and works out how long each phase took.
func (t *tracer) record(limit int) (r record) {
	if t.ring == nil {
		return record{sites: t.sites.all()}
	}
	r.events, r.earlier = t.ring.latest(limit)
	running, entered := t.running()
	end := t.now()
	r.sites = t.sites.all()
	if len(r.events) == 0 {
		return r
	}

	last := r.events[len(r.events)-1]
	if movedOn := t.ring.added.Load() != r.earlier+uint64(len(r.events)); movedOn {
		end = last.at + last.took
	} else if entered != none {
		r.unfinished = true
		r.events = append(r.events, event{
			at: entered, took: end - entered, queued: seam.Unqueued, site: running.id, phase: last.phase, gauges: t.counts.gauges(),
		})
	}
	for i, e := range slices.Backward(r.events) {
		if e.site == 0 {
			r.events[i].took, end = end-e.at, e.at
		}
	}
	return r
}
