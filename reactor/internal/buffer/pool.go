// Package buffer holds a connection's bytes in chunks that are lent by its loop's Pool,
// so that a connection with nothing to hold owns no memory.
package buffer

import (
	"math/bits"
	"sync/atomic"
	"weak"
)

const (
	smallestShift = 8 // 256 B
	classes       = 17
	largestPooled = 1 << (smallestShift + classes - 1) // 16 MiB

	// keptPerClass bounds, in bytes, what a Pool retains after a burst.
	keptPerClass = 512 << 10
	// keptShares bounds the retained chunks that have no memory of their own.
	keptShares = 2048
)

// A chunk holds the bytes data[start:].
type chunk struct {
	next   *chunk
	data   []byte
	start  int
	class  uint8 // of its size, if it is pooled
	shared bool  // data belongs to a string, and must not be written to
}

func (c *chunk) bytes() []byte { return c.data[c.start:] }

func (c *chunk) room() int { return cap(c.data) - len(c.data) }

// A Pool recycles chunks in sizes that are powers of two. The zero value is ready to use.
// It belongs to one goroutine at a time.
type Pool struct {
	// InUse is the capacity of the chunks that are lent, with each shared string counted once.
	// The owner may add memory of its own, and any goroutine may read it.
	InUse atomic.Int64
	// GuardInput keeps the chunks of an Input from being used again, and spoils them instead.
	// So a slice that was kept by mistake never shows the bytes of another connection.
	GuardInput bool

	sharers map[sharedString]int // how many chunks refer to each

	sized  [classes]freeList
	shares freeList
	// spare has what sized has no room for. It serves a run of large messages,
	// and is gone with the next garbage collection.
	spare weak.Pointer[[classes]freeList]
}

type sharedString struct {
	first *byte
	size  int
}

// get lends an empty chunk with room for size bytes.
func (p *Pool) get(size int) *chunk {
	var c *chunk
	if class := classOf(size); class < classes {
		c = p.sized[class].pop()
	}
	if c == nil {
		c = p.find(size)
	}
	p.InUse.Add(int64(cap(c.data)))
	return c
}

// find returns a spare chunk, or a new one.
func (p *Pool) find(size int) *chunk {
	if size > largestPooled {
		return &chunk{data: make([]byte, 0, size)}
	}
	class := classOf(size)
	if spare := p.spare.Value(); spare != nil && spare[class].count > 0 {
		return spare[class].pop()
	}
	return &chunk{data: make([]byte, 0, 1<<(smallestShift+class)), class: uint8(class)}
}

// share returns a chunk that refers to data.
func (p *Pool) share(data []byte) *chunk {
	c := p.shares.pop()
	if c == nil {
		c = &chunk{shared: true}
	}
	c.data = data
	if p.sharers == nil {
		p.sharers = map[sharedString]int{}
	}
	s := sharedString{&data[0], len(data)}
	p.sharers[s]++
	if p.sharers[s] == 1 {
		p.InUse.Add(int64(s.size))
	}
	return c
}

func (p *Pool) unshare(c *chunk) {
	s := sharedString{&c.data[0], len(c.data)}
	p.sharers[s]--
	if p.sharers[s] == 0 {
		delete(p.sharers, s)
		p.InUse.Add(-int64(s.size))
	}
	c.data = nil
	if p.shares.count < keptShares {
		p.shares.push(c)
	}
}

func (p *Pool) put(c *chunk) {
	c.start = 0
	if c.shared {
		p.unshare(c)
		return
	}
	size := cap(c.data)
	p.InUse.Add(-int64(size))
	if size <= largestPooled {
		c.data = c.data[:0]
		if list := &p.sized[c.class]; (list.count+1)*size <= keptPerClass {
			list.push(c)
		} else {
			p.spares()[c.class].push(c)
		}
	}
}

func (p *Pool) spares() *[classes]freeList {
	spare := p.spare.Value()
	if spare == nil {
		spare = new([classes]freeList)
		p.spare = weak.Make(spare)
	}
	return spare
}

func classOf(size int) int {
	return bits.Len(uint(size-1) >> smallestShift)
}

type freeList struct {
	first *chunk
	count int
}

func (f *freeList) pop() *chunk {
	c := f.first
	if c != nil {
		f.first, c.next = c.next, nil
		f.count--
	}
	return c
}

func (f *freeList) push(c *chunk) {
	f.first, c.next = c, f.first
	f.count++
}
