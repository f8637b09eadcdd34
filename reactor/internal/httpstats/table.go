package httpstats

import (
	"slices"
	"strings"
	"sync/atomic"
)

const (
	// MaxNames is how many routes, and how many upstreams, a loop counts separately.
	MaxNames = 1024
	// Overflow is the name under which all further ones are counted together.
	Overflow = "(other)"
)

// A table holds counters by name, for at most MaxNames names and Overflow.
type table[T any] struct {
	byName map[string]*row[T]        // only for the loop
	shared atomic.Pointer[[]*row[T]] // for readers, so no element is ever overwritten
}

type row[T any] struct {
	name     string
	counters T
}

// row finds or adds the row for name.
func (t *table[T]) row(name string) *row[T] {
	if known := t.byName[name]; known != nil {
		return known
	}
	name = strings.ToValidUTF8(name, "\uFFFD") // Prometheus refuses a whole scrape for one bad label.
	if t.byName[name] == nil && len(t.byName) >= MaxNames {
		name = Overflow
	}
	if t.byName[name] == nil {
		t.add(&row[T]{name: strings.Clone(name)})
	}
	return t.byName[name]
}

func (t *table[T]) add(r *row[T]) {
	if t.byName == nil {
		t.byName = make(map[string]*row[T])
	}
	t.byName[r.name] = r
	t.shared.Store(new(append(t.rows(), r)))
}

func (t *table[T]) remove(r *row[T]) {
	delete(t.byName, r.name)
	rest := slices.DeleteFunc(slices.Clone(t.rows()), func(other *row[T]) bool { return other == r })
	t.shared.Store(&rest)
}

// rows returns the rows, oldest first. Any goroutine may call it.
func (t *table[T]) rows() []*row[T] {
	if rows := t.shared.Load(); rows != nil {
		return *rows
	}
	return nil
}
