package httpstats

import "sync/atomic"

// A State says whether an upstream gets new requests, and if not, why.
type State uint8

// Where several proxies use one upstream, it is shown in the last of these states that any of them gives it.
const (
	Draining  State = iota // no longer listed, and finishing its requests
	Up                     // gets requests
	Out                    // taken out for a while, because requests failed
	Unhealthy              // fails its health check
)

// States names the states.
var States = [...]string{Draining: "draining", Up: "up", Out: "out", Unhealthy: "unhealthy"}

// upstreamCounters add up all the Upstreams that have one name.
type upstreamCounters struct {
	users    int                       // only for the loop
	states   [len(States)]atomic.Int32 // how many users give it each state
	load     atomic.Int64
	failures atomic.Uint64
}

// An Upstream is one proxy's report on one of its upstreams.
// Its methods do nothing if it is nil or has been removed.
type Upstream struct {
	table *table[upstreamCounters]
	row   *row[upstreamCounters] // nil once removed
	state State
	load  int
}

// AddUpstream shows an upstream, as [Up], until it is removed. Its name must hold no password.
// Those with one name are shown as one, so a proxy that replaces an upstream keeps its count
// of failures by adding the new one before it removes the old.
func (r *Recorder) AddUpstream(name string) *Upstream {
	if r == nil {
		return nil
	}
	row := r.upstreams.row(name)
	row.counters.users++
	row.counters.states[Up].Add(1)
	return &Upstream{table: &r.upstreams, row: row, state: Up}
}

func (u *Upstream) shown() bool { return u != nil && u.row != nil }

// SetState reports the upstream's present state.
func (u *Upstream) SetState(state State) {
	if u.shown() {
		u.row.counters.states[state].Add(1)
		u.row.counters.states[u.state].Add(-1)
		u.state = state
	}
}

// SetLoad reports how many requests, streams and upgraded connections the upstream has now.
func (u *Upstream) SetLoad(load int) {
	if u.shown() {
		u.row.counters.load.Add(int64(load - u.load))
		u.load = load
	}
}

// CountFailure reports one more failure of the upstream.
func (u *Upstream) CountFailure() {
	if u.shown() {
		u.row.counters.failures.Add(1)
	}
}

// Remove ends the report.
func (u *Upstream) Remove() {
	if !u.shown() {
		return
	}
	u.SetLoad(0)
	c := &u.row.counters
	c.users--
	if c.users == 0 {
		u.table.remove(u.row)
	}
	c.states[u.state].Add(-1)
	u.row = nil
}

// UpstreamStats describe one upstream.
type UpstreamStats struct {
	Name     string `json:"name"`
	State    string `json:"state"` // one of States
	Load     int64  `json:"load"`
	Failures uint64 `json:"failures"`
}

// Upstreams describes the upstreams that have not been removed. Any goroutine may call it.
func (r *Recorder) Upstreams() []UpstreamStats {
	rows := r.upstreams.rows()
	all := make([]UpstreamStats, len(rows))
	for i, row := range rows {
		c := &row.counters
		all[i] = UpstreamStats{Name: row.name, State: States[Up], Load: c.load.Load(), Failures: c.failures.Load()}
		for state, name := range States {
			if c.states[state].Load() > 0 {
				all[i].State = name
			}
		}
	}
	return all
}
