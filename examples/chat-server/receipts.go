package main

import "slices"

const (
	maxReceipts = 64     // for each page
	maxDeparted = 10_000 // pages that are not connected, and whose receipts are kept
)

// receipts are the numbers of a page's latest lines that were accepted. A page whose link
// dropped before the answers came learns from them which of its lines did arrive.
type receipts struct {
	last     uint64 // the number of the latest line, or 0 if the page does not number its lines
	accepted []uint64
}

// note counts one more line.
func (r *receipts) note(accepted bool) {
	if r.last == 0 {
		return
	}
	r.last++
	if accepted {
		r.accepted = append(r.accepted[max(0, len(r.accepted)+1-maxReceipts):], r.last)
	}
}

// departedReceipts holds receipts by member id, for pages that may come back.
// When it is full, it forgets the half that left first.
type departedReceipts struct{ newer, older map[uint64][]uint64 }

func (d *departedReceipts) keep(id uint64, accepted []uint64) {
	if len(accepted) == 0 {
		return
	}
	if d.newer == nil || len(d.newer) == maxDeparted/2 {
		d.newer, d.older = map[uint64][]uint64{}, d.newer
	}
	d.newer[id] = accepted
}

func (d *departedReceipts) take(id uint64) []uint64 {
	accepted := slices.Concat(d.older[id], d.newer[id])
	delete(d.older, id)
	delete(d.newer, id)
	return accepted
}
