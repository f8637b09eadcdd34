package reactor

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/sources"
)

const (
	// evictAfter is how long a connection must have been idle to be evicted. A client
	// that has just had a reply may well have its next request on the way.
	evictAfter = time.Second
	// evictRetry is how often a full listener looks for an idle connection while a client waits.
	evictRetry = 250 * time.Millisecond
)

// SetEvictable says whether the connection is between requests, so that closing it would lose nothing.
// When its listener is at [ListenConfig.MaxConns] and another client arrives, the evictable connection that has
// been idle longest gets OnEvict and is closed in order. It must have been idle for a second, with no input
// waiting and all output delivered. The call is cheap enough for every request. A new handler starts with false.
func (c *Conn) SetEvictable(evictable bool) {
	c.loop.check("Conn.SetEvictable")
	if evictable != c.evictable() && c.listener != nil && c.state < closed {
		c.setEvictable(evictable)
	}
}

func (c *Conn) evictable() bool { return c.extra != nil && c.extra.evictable }

func (c *Conn) setEvictable(evictable bool) {
	ln := c.listener
	ln.eviction.willing += change(c.evictable(), evictable)
	c.more().evictable = evictable
	if ln.seat != nil {
		ln.seat.AllowEviction()
	}
}

// eviction is how a full listener makes room. Requests maintain no list for it:
// the connections are searched only while a client is waiting.
type eviction struct {
	willing  int         // how many connections are evictable
	found    []candidate // by the last search, with the longest idle first
	searched time.Duration
	retry    *Timer

	lastTurn uint64 // the last in which a connection was evicted
	inDemand bool   // that was the turn before this one, and a client is waiting again

	// The first and the latest of a run of failures to make room.
	firstFailure, lastFailure time.Duration
}

type candidate struct {
	conn      *Conn
	idleSince time.Duration
}

// acceptSurplus deals with a client for which there is no room. It returns errNoRoom if that has to wait.
// announced says that the poller has reported this client; otherwise there may be none.
func (ln *Listener) acceptSurplus(announced bool) error {
	l, e := ln.origin.loop, &ln.eviction
	mayEvict := e.willing > 0 || ln.seat != nil && ln.seat.MayEvict()
	switch {
	case l.shutdown.active || !ln.waits && !mayEvict:
		return ln.acceptOne(ln.waits)
	case !announced && !e.inDemand:
		return syscall.EAGAIN
	}
	evicted := ln.evictOne()
	if evicted {
		if ln.fd < 0 { // a callback has closed the listener
			return syscall.EAGAIN
		}
		return ln.acceptOne(true)
	}
	if ln.seat != nil && mayEvict && announced {
		ln.askNextToEvict(ln)
	}
	now := l.now()
	if e.lastFailure == 0 || now-e.lastFailure > evictAfter {
		e.firstFailure = now
	}
	e.lastFailure = max(now, 1)
	switch {
	case ln.fd < 0:
		return syscall.EAGAIN
	case !ln.waits && now-e.firstFailure > evictAfter+evictRetry:
		// The connections that were between requests have not stayed idle.
		return ln.acceptOne(false)
	}
	e.retry.disarm()
	e.retry = l.after(evictRetry, ln.watchAgain)
	return errNoRoom
}

// evictOne closes the evictable connection that has been idle longest, and reports whether there was one.
func (ln *Listener) evictOne() bool {
	l, e := ln.origin.loop, &ln.eviction
	now := l.now()
	if len(e.found) == 0 && e.willing > 0 && now-e.searched >= evictRetry {
		e.found, e.searched = ln.idleConns(now-evictAfter), now
	}
	for len(e.found) > 0 {
		next := e.found[0]
		e.found[0], e.found = candidate{}, e.found[1:]
		if next.stillIdle() {
			next.conn.lastLook(1)
		}
		if next.stillIdle() && next.conn.undelivered() == 0 {
			e.lastTurn, e.lastFailure = l.stats.iterations.Load(), 0
			next.conn.evict()
			return true
		}
	}
	return false
}

// idleConns returns the evictable connections that have been idle since the given time, or longer.
func (ln *Listener) idleConns(since time.Duration) (found []candidate) {
	for c := range sources.Of[*Conn](&ln.origin.loop.sources) {
		if c.listener == ln && c.evictable() && c.extra.progress.LastTraffic() <= since {
			found = append(found, candidate{c, c.extra.progress.LastTraffic()})
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(a.idleSince, b.idleSince) })
	return found
}

func (k candidate) stillIdle() bool {
	c, progress := k.conn, &k.conn.extra.progress
	return c.state == open && c.evictable() && c.in.Open() && !progress.Unstamped() && progress.LastTraffic() == k.idleSince
}

// evict does not wait for the peer to close too, since the newcomer needs the descriptor.
func (c *Conn) evict() {
	c.notify(seam.OnEvict, Handler.OnEvict)
	if c.state == open {
		c.beginClose(orderly)
	}
	c.sendNow()
	if c.queued() > 0 {
		c.abort(ErrAborted)
	}
	c.finish(nil, false)
}
