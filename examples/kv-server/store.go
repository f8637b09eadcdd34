package main

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/timers"
)

// A store holds the keys, expires them, and counts their memory.
// A method that would pass the limit changes nothing, and returns errOutOfMemory.
type store struct {
	entries     table[*entry]
	expiry      expiry
	used, limit int64
	started     time.Time
}

// An entry is a string, or a list that is never empty.
type entry struct {
	key      string
	value    string
	list     *fifo
	size     int64 // counted in store.used
	deadline int64 // the last millisecond of its life, by store.now; 0 for none
	inQueue  timers.Entry[*entry]
}

type fifo struct {
	head, tail *element
	length     int64
}

type element struct {
	value string
	next  *element
}

func newStore(loop *reactor.Loop, limit int64) *store {
	s := &store{limit: limit, started: time.Now()}
	s.expiry.timer = loop.SetTimeout(0, s.onExpiryTimer)
	return s
}

// now is Unix time in milliseconds, but does not jump when the system's clock is set.
func (s *store) now() int64 { return s.started.Add(time.Since(s.started)).UnixMilli() }

// find returns the entry of key, or nil.
func (s *store) find(key []byte) *entry {
	e := s.entries.get(key)
	if e != nil && e.deadline != 0 && s.now() > e.deadline { // Its turn in the expiry queue may not have come.
		s.remove(e)
		return nil
	}
	return e
}

func (s *store) remove(e *entry) {
	s.expiry.queue.Cancel(&e.inQueue)
	s.used -= e.size
	s.entries.remove(e.key)
}

// resize counts e as size bytes, and returns it. If e is nil, it adds an entry for key.
func (s *store) resize(e *entry, key []byte, size int64) (*entry, error) {
	growth := size
	if e != nil {
		growth -= e.size
	}
	if s.used+growth > s.limit {
		return nil, errOutOfMemory
	}
	if e == nil {
		e = &entry{key: string(key)}
		s.entries.put(e.key, e)
	}
	s.used += growth
	e.size = size
	return e, nil
}

func keySize(key []byte) int64 { return int64(len(key)) + keyOverhead }

// setString makes key a string, and keeps its deadline. e is what find returned for key.
func (s *store) setString(e *entry, key, value []byte) (*entry, error) {
	e, err := s.resize(e, key, keySize(key)+int64(len(value)))
	if err != nil {
		return nil, err
	}
	e.value, e.list = string(value), nil
	return e, nil
}

// push appends values to the list at key. e is what find returned for key, and is no string.
func (s *store) push(e *entry, key []byte, values [][]byte) (*entry, error) {
	size := keySize(key)
	if e != nil {
		size = e.size
	}
	for _, value := range values {
		size += int64(len(value)) + elementOverhead
	}
	e, err := s.resize(e, key, size)
	if err != nil {
		return nil, err
	}
	if e.list == nil {
		e.list = new(fifo)
	}
	for _, value := range values {
		last := &element{value: string(value)}
		if e.list.head == nil {
			e.list.head = last
		} else {
			e.list.tail.next = last
		}
		e.list.tail = last
		e.list.length++
	}
	return e, nil
}

// pop drops the head of a list, and the key with its last element.
func (s *store) pop(e *entry) {
	freed := int64(len(e.list.head.value)) + elementOverhead
	e.size -= freed
	s.used -= freed
	e.list.head = e.list.head.next
	if e.list.length--; e.list.length == 0 {
		s.remove(e)
	}
}
