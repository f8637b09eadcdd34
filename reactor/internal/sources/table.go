// Package sources keeps track of what stands behind each descriptor that a loop polls.
package sources

import (
	"iter"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

const slotsPerPage = 256

// A Table registers descriptors with a poller, and finds their sources, of type S, by token. A token is a descriptor
// and the number of times that its slot has changed hands, so an event cannot reach the descriptor's next owner.
type Table[S any] struct {
	Poller seam.Readiness           // set before any other use
	pages  []*[slotsPerPage]slot[S] // in pages, so that growing leaves no garbage
}

type slot[S any] struct {
	source     S
	generation uint32
}

func (t *Table[S]) slot(fd int) *slot[S] {
	page := fd / slotsPerPage
	for page >= len(t.pages) {
		t.pages = append(t.pages, nil)
	}
	if t.pages[page] == nil {
		t.pages[page] = new([slotsPerPage]slot[S])
	}
	return &t.pages[page][fd%slotsPerPage]
}

func (t *Table[S]) generation(fd int) uint32 {
	if fd/slotsPerPage >= len(t.pages) {
		return 0
	}
	return t.slot(fd).generation
}

func newToken(fd int, generation uint32) poller.Token {
	return poller.Token(generation)<<32 | poller.Token(fd)
}

// Add registers fd.
func (t *Table[S]) Add(fd int, source S, interest poller.Interest) error {
	// The table grows only once the kernel has confirmed that there is such a descriptor.
	generation := t.generation(fd) + 1
	if err := t.Poller.Add(fd, newToken(fd, generation), interest); err != nil {
		return err
	}
	*t.slot(fd) = slot[S]{source, generation}
	return nil
}

// Get returns the source of a descriptor that has been added.
func (t *Table[S]) Get(fd int) S { return t.slot(fd).source }

// Set gives a registered descriptor another source. Events that are on their way go to that.
func (t *Table[S]) Set(fd int, source S) { t.slot(fd).source = source }

// SetInterest changes what is reported for fd.
func (t *Table[S]) SetInterest(fd int, interest poller.Interest) error {
	return t.Poller.Modify(fd, newToken(fd, t.generation(fd)), interest)
}

// Remove must come before fd is closed: a registration outlives the close if the socket has a duplicate.
func (t *Table[S]) Remove(fd int) {
	var none S
	t.Set(fd, none)
	_ = t.Poller.Remove(fd) // fails only if it is gone already
}

// Lookup returns the source of an event, or the zero S if that has gone.
func (t *Table[S]) Lookup(token poller.Token) (source S) {
	fd := uint32(token)
	if slot := &t.pages[fd/slotsPerPage][fd%slotsPerPage]; slot.generation == uint32(token>>32) {
		return slot.source
	}
	return source
}

// Of yields the sources of type T, in the order of their descriptors.
func Of[T, S any](t *Table[S]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, page := range t.pages {
			for i := 0; page != nil && i < len(page); i++ {
				if source, ok := any(page[i].source).(T); ok && !yield(source) {
					return
				}
			}
		}
	}
}
