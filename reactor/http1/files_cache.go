package http1

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

const (
	// fileCacheLife is how long a cache lasts before all of it is forgotten.
	fileCacheLife = 500 * time.Millisecond

	// What a cache may keep. A file that does not fit serves those who waited for it, and is then dropped.
	maxCachedBytes = 8 << 20
	fileEntrySize  = 512 // about what an entry takes beside its path and content

	maxFileLoads   = 16       // at once; the others wait
	maxFileWaiters = 16 << 10 // requests that wait for a load; 503
)

// A fileCache spares a loop the opening of files that were asked for a moment ago. It belongs to that loop.
// Since it starts afresh twice a second, nothing in it needs checking, or choosing for eviction.
type fileCache struct {
	loop   *reactor.Loop
	load   func(fileKey) (*file, error) // blocks
	answer func(*Response, *file, error)

	entries            map[fileKey]*fileEntry // nil while it is empty
	begun              time.Time
	expiry             *reactor.Timer
	bytes, descriptors int

	loading chan struct{} // has an element for each load in progress
	waiters int
}

// A fileEntry is the outcome of a load, or those who wait for it.
type fileEntry struct {
	file    *file
	err     error
	waiting []*Response // nil once it is loaded
}

func newFileCache(l *reactor.Loop, load func(fileKey) (*file, error), answer func(*Response, *file, error)) *fileCache {
	c := &fileCache{loop: l, load: load, answer: answer, loading: make(chan struct{}, maxFileLoads)}
	l.OnClose(c.forget)
	return c
}

// get has w answered, at once if the file is at hand.
func (c *fileCache) get(key fileKey, w *Response) {
	// After a stall, requests can come before the timer does.
	if c.entries == nil || time.Since(c.begun) >= fileCacheLife {
		c.restart()
	}
	e := c.entries[key]
	switch {
	case e != nil && e.waiting == nil:
		c.answer(w, e.file, e.err)
		return
	case c.waiters == maxFileWaiters:
		c.answer(w, nil, errFilesBusy)
		return
	case e == nil:
		e = new(fileEntry)
		c.entries[key] = e
		go c.fill(key, e)
	}
	keepToOneFile(w)
	w.Defer()
	e.waiting = append(e.waiting, w)
	c.waiters++
}

// fill runs on a goroutine of its own, not in reactor.Work, so that files never queue behind the program's slow jobs.
func (c *fileCache) fill(key fileKey, e *fileEntry) {
	c.loading <- struct{}{}
	f, err := c.load(key)
	<-c.loading
	if c.loop.Post(func() { c.settle(key, e, f, err) }) != nil && f != nil {
		f.release()
	}
}

func (c *fileCache) settle(key fileKey, e *fileEntry, f *file, err error) {
	waiting := e.waiting
	c.waiters -= len(waiting)
	if c.entries[key] == e && c.makeRoom(key, f) {
		*e = fileEntry{file: f, err: err}
	} else {
		if c.entries[key] == e {
			delete(c.entries, key)
		}
		if f != nil {
			defer f.release()
		}
	}
	for _, w := range waiting {
		if x := w.handle().Open(); x != nil && x.Drafting() {
			c.answer(w, f, err)
		}
	}
}

// makeRoom counts f, which is nil after a failure, if it fits.
func (c *fileCache) makeRoom(key fileKey, f *file) (fits bool) {
	bytes, descriptors := c.bytes+fileEntrySize+len(key.path), c.descriptors
	if f != nil && f.opened != nil {
		descriptors++
	} else if f != nil {
		bytes += len(f.content)
	}
	if fits = bytes <= maxCachedBytes && descriptors <= FilesKeptOpen && c.loop.Charge(bytes-c.bytes); fits {
		c.bytes, c.descriptors = bytes, descriptors
	}
	return fits
}

func (c *fileCache) restart() {
	c.forget()
	c.entries, c.begun = make(map[fileKey]*fileEntry), time.Now()
	c.expiry = c.loop.SetTimeout(fileCacheLife, c.forget)
	c.expiry.Unref()
}

func (c *fileCache) forget() {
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
