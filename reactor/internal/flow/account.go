package flow

import (
	"container/heap"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

// An Account is the memory that a loop holds for its peers, and which of the holders, of type H, holds most.
// The zero value has no limit.
type Account[H any] struct {
	// Pool lends all buffers, and counts them by their capacity.
	Pool  buffer.Pool
	Limit int64 // zero or less for none

	loose   int64 // what belongs to no holder
	ranking ranking[H]
}

// A Rank is a holder's place in its Account. The zero value is that of one which holds nothing.
type Rank int32

// Held returns the total. Any goroutine may call it.
func (a *Account[H]) Held() int64 { return a.Pool.InUse.Load() }

// Over reports whether the total is past the limit.
func (a *Account[H]) Over() bool { return a.Limit > 0 && a.Held() > a.Limit }

// FarOver reports whether it is so far past that relief cannot wait for a convenient moment.
func (a *Account[H]) FarOver() bool { return a.Limit > 0 && a.Held()-a.Limit > a.Limit/4 }

// Charge adds a holder's memory that does not come from the Pool, or with a negative size takes it off.
func (a *Account[H]) Charge(size int) { a.Pool.InUse.Add(int64(size)) }

// ChargeLoose is Charge for memory that belongs to no holder, and so cannot be shed. It refuses
// to pass the limit if such memory would then be what should go first.
func (a *Account[H]) ChargeLoose(size int) bool {
	change := max(int64(size), -a.loose)
	if change > 0 && a.Limit > 0 && a.Held()+change > a.Limit {
		if len(a.ranking) == 0 || a.loose+change >= int64(a.ranking[0].size) {
			return false
		}
	}
	a.loose += change
	a.Pool.InUse.Add(change)
	return true
}

// Weigh notes that holder, whose place is kept in rank, now holds size bytes.
func (a *Account[H]) Weigh(holder H, rank *Rank, size int) {
	r, i := &a.ranking, int(*rank)-1
	switch {
	case i < 0 && size > 0:
		*r = append(*r, ranked[H]{holder, rank, size})
		*rank = Rank(len(*r))
		heap.Fix(r, len(*r)-1)
	case i >= 0 && size == 0:
		heap.Remove(r, i)
	case i >= 0:
		(*r)[i].size = size
		heap.Fix(r, i)
	}
}

// Heaviest returns the holder that held most when it was last weighed.
func (a *Account[H]) Heaviest() (holder H, ok bool) {
	if len(a.ranking) == 0 {
		return holder, false
	}
	return a.ranking[0].holder, true
}

// A ranking is a heap with the largest first.
type ranking[H any] []ranked[H]

type ranked[H any] struct {
	holder H
	rank   *Rank
	size   int
}

func (r *ranking[H]) Len() int           { return len(*r) }
func (r *ranking[H]) Less(i, j int) bool { return (*r)[i].size > (*r)[j].size }

func (r *ranking[H]) Swap(i, j int) {
	s := *r
	s[i], s[j] = s[j], s[i]
	*s[i].rank, *s[j].rank = Rank(i+1), Rank(j+1)
}

// Push is never called: it would allocate for each entry, so Weigh appends.
func (r *ranking[H]) Push(any) { panic("flow: Push") }

func (r *ranking[H]) Pop() any {
	last := &(*r)[len(*r)-1]
	*last.rank, *last = 0, ranked[H]{}
	*r = (*r)[:len(*r)-1]
	return nil
}
