package files

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/internal/disk"
)

const (
	// KeptOpen is how many large files a cache may keep open.
	KeptOpen = 16
	// cacheLife is how long a cache lasts before all of it is forgotten.
	cacheLife = 500 * time.Millisecond

	// What a cache may keep. A file that does not fit serves those who waited for it, and is then dropped.
	maxCachedBytes = 8 << 20
	slotSize       = 512 // about what an entry takes beside its path and content

	maxLoads   = 16       // at once; the others wait
	maxWaiters = 16 << 10 // requests that wait for a load; 503

	answersPerTurn = 128 // of those who waited for one load
)

// A cache spares a loop the opening of files that were asked for a moment ago. It belongs to that loop.
// Since it starts afresh twice a second, nothing in it needs choosing for eviction.
type cache struct {
	loop   *reactor.Loop
	load   func(fileKey) (*file, error) // blocks
	answer func(*exchange.Exchange, *file, error)

	entries            map[fileKey]*slot // nil while it is empty
	begun              time.Time
	expiry             *reactor.Timer
	bytes, descriptors int

	loading chan struct{} // has an element for each load in progress
	waiters int
}

// A slot is the outcome of a load, or those who wait for it.
type slot struct {
	file    *file
	err     error
	waiting []*waiter // nil once it is loaded
}

func newCache(l *reactor.Loop, load func(fileKey) (*file, error), answer func(*exchange.Exchange, *file, error)) *cache {
	c := &cache{loop: l, load: load, answer: answer, loading: make(chan struct{}, maxLoads)}
	l.OnClose(c.forget)
	return c
}

// A waiter is an exchange that waits for a load.
type waiter struct{ x *exchange.Exchange } // nil once its reply is over

func (*waiter) Drained()        {}
func (w *waiter) Aborted(error) { w.x = nil }

// loaded returns the slot for a key, if that is loaded and still good. It takes the key in parts, to spare a copy of path.
func (c *cache) loaded(path []byte, accepted codings, wantsPage bool) *slot {
	// After a stall, requests can come before the timer does.
	if c.entries == nil || time.Since(c.begun) >= cacheLife {
		c.restart()
	}
	e := c.entries[fileKey{string(path), accepted, wantsPage}]
	switch {
	case e == nil || e.waiting != nil:
		return nil
	case e.file != nil && e.file.isStale():
		c.descriptors--
		e.file.release()
		delete(c.entries, fileKey{string(path), accepted, wantsPage})
		return nil
	}
	return e
}

// await has x answered when key has been loaded. It follows a call of loaded that found nothing.
func (c *cache) await(key fileKey, x *exchange.Exchange) {
	if c.waiters == maxWaiters {
		c.answer(x, nil, errBusy)
		return
	}
	e := c.entries[key]
	if e == nil {
		e = new(slot)
		c.entries[key] = e
		go c.fill(key, e)
	}
	w := &waiter{x}
	keepToOneFile(x)
	x.Delegate(w)
	e.waiting = append(e.waiting, w)
	c.waiters++
}

// fill runs on a goroutine of its own, not in reactor.Work, so that files never queue behind the program's slow jobs.
func (c *cache) fill(key fileKey, e *slot) {
	c.loading <- struct{}{}
	f, err := c.load(key)
	<-c.loading
	if c.loop.Post(func() { c.settle(key, e, f, err) }) != nil && f != nil {
		f.release()
	}
}

func (c *cache) settle(key fileKey, e *slot, f *file, err error) {
	waiting := e.waiting
	if f != nil && f.opened != nil {
		d := disk.Of(c.loop)
		d.Pin(f.opened, f.version)
		f.unpin = func() { d.Unpin(f.opened) }
	}
	if c.entries[key] == e && c.makeRoom(key, f) {
		*e = slot{file: f, err: err}
		if f != nil {
			f.users++ // The cache's own use.
		}
	} else if c.entries[key] == e {
		delete(c.entries, key)
	}
	c.answerWaiters(waiting, f, err)
}

// answerWaiters answers a few in each turn, and then releases f. Each reply takes memory, and only between callbacks
// can the loop keep to its limit.
func (c *cache) answerWaiters(waiting []*waiter, f *file, err error) {
	n := min(len(waiting), answersPerTurn)
	c.waiters -= n
	if rest := waiting[n:]; len(rest) > 0 {
		c.loop.SetImmediate(func() { c.answerWaiters(rest, f, err) })
	} else if f != nil {
		defer f.release()
	}
	for _, w := range waiting[:n] {
		if x := w.x; x != nil {
			x.Undelegate()
			c.answer(x, f, err)
		}
	}
}

// makeRoom counts f, which is nil after a failure, if it fits.
func (c *cache) makeRoom(key fileKey, f *file) (fits bool) {
	bytes, descriptors := c.bytes+slotSize+len(key.path), c.descriptors
	if f != nil && f.opened != nil {
		descriptors++
	} else if f != nil {
		bytes += len(f.content)
	}
	fits = bytes <= maxCachedBytes && descriptors <= KeptOpen && c.loop.Charge(bytes-c.bytes)
	if fits {
		c.bytes, c.descriptors = bytes, descriptors
	}
	return fits
}

func (c *cache) restart() {
	c.forget()
	c.entries, c.begun = make(map[fileKey]*slot), time.Now()
	c.expiry = c.loop.SetTimeout(cacheLife, c.forget)
	c.expiry.Unref()
}

func (c *cache) forget() {
	if c.entries == nil {
		return
	}
	for _, e := range c.entries {
		if e.file != nil {
			e.file.release()
		}
	}
	c.expiry.Stop()
	c.loop.Charge(-c.bytes)
	c.entries, c.bytes, c.descriptors = nil, 0, 0
}
