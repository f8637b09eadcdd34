package httpstats

import (
	"slices"
	"sync/atomic"
	"time"
)

// Classes names the classes of status. The first is for a client that left before there was a reply.
var Classes = [...]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx"}

// Bounds are the upper bounds of the buckets of durations. One more bucket takes the rest.
var Bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, time.Minute,
}

type routeCounters struct {
	classes [len(Classes)]atomic.Uint64
	buckets [len(Bounds) + 1]atomic.Uint64
	// Whole seconds are kept apart, as 100,000 open streams would overflow a sum of nanoseconds in a day.
	seconds, nanoseconds atomic.Int64
}

// Record counts an exchange that has ended. route is the pattern that the program registered, or empty,
// and never text from the request. status is 0 if the client left before there was a reply.
// Only a route's first exchange allocates.
func (r *Recorder) Record(route string, status int, took time.Duration) {
	if r != nil {
		r.routes.row(route).counters.add(status, took)
	}
}

func (c *routeCounters) add(status int, took time.Duration) {
	// A status above 599 is treated as a server error (RFC 9110, section 15).
	c.classes[min(max(status/100, 0), len(Classes)-1)].Add(1)
	bucket, _ := slices.BinarySearch(Bounds[:], took)
	c.buckets[bucket].Add(1)
	c.nanoseconds.Add(int64(took % time.Second))
	if took >= time.Second {
		c.seconds.Add(int64(took / time.Second))
	}
}

// RouteStats are the totals of one route.
type RouteStats struct {
	Name    string                  `json:"name"`
	Classes [len(Classes)]uint64    `json:"classes"`
	Buckets [len(Bounds) + 1]uint64 `json:"buckets"` // not cumulative
	Seconds float64                 `json:"seconds"` // the sum of the durations
}

// Routes returns the totals of each route that has had an exchange. Any goroutine may call it.
func (r *Recorder) Routes() []RouteStats {
	rows := r.routes.rows()
	all := make([]RouteStats, len(rows))
	for i, row := range rows {
		c, stats := &row.counters, &all[i]
		stats.Name = row.name
		stats.Seconds = float64(c.seconds.Load()) + time.Duration(c.nanoseconds.Load()).Seconds()
		for class := range c.classes {
			stats.Classes[class] = c.classes[class].Load()
		}
		for bucket := range c.buckets {
			stats.Buckets[bucket] = c.buckets[bucket].Load()
		}
	}
	return all
}
