package main

import "maps"

// A table is rebuilt when it has fallen to one in shrinkRatio of its peak, unless that was under smallestPeak.
const shrinkRatio, smallestPeak = 16, 1024

// A table is a map that gives memory back after a burst, which Go's does not. The zero value is empty.
type table[V any] struct {
	items map[string]V
	peak  int // the most that items has had room for
}

func (t *table[V]) len() int { return len(t.items) }

func (t *table[V]) get(key []byte) V { return t.items[string(key)] }

func (t *table[V]) put(key string, value V) {
	if t.items == nil {
		t.items = map[string]V{}
	}
	t.items[key] = value
	t.peak = max(t.peak, len(t.items))
}

func (t *table[V]) remove(key string) {
	delete(t.items, key)
	t.trim()
}

func (t *table[V]) trim() {
	if n := len(t.items); t.peak > max(n*shrinkRatio, smallestPeak) {
		t.rebuild(n)
	}
}

// reserve spares a table that is about to get many keys from growing step by step. Call trim after them.
func (t *table[V]) reserve(more int) {
	if more > max(t.peak, smallestPeak) {
		t.rebuild(len(t.items) + more)
	}
}

func (t *table[V]) rebuild(room int) {
	items := make(map[string]V, room)
	maps.Copy(items, t.items)
	t.items, t.peak = items, room
}
