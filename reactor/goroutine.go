package reactor

import (
	"bytes"
	"cmp"
	"runtime"
	"strconv"
)

// CheckGoroutine extends [WithGoroutineCheck] to code that is built on the loop. With that option
// it panics, naming method, if the loop is running and the caller is neither its goroutine nor
// one of its tasks. Without the option it only tests a flag.
func (l *Loop) CheckGoroutine(method string) { l.check(method) }

// check enforces WithGoroutineCheck.
func (l *Loop) check(method string) {
	if l.checking {
		l.checkGoroutine(method)
	}
}

func (l *Loop) checkGoroutine(method string) {
	if owner := l.owner.Load(); owner != 0 && cmp.Or(l.guests.running.Load(), owner) != goroutineID() {
		panic("reactor: " + method + " was called off the loop's goroutine; use Loop.Post")
	}
}

// goroutineID reads the number from the first line of a stack trace: "goroutine 7 [running]:".
func goroutineID() uint64 {
	var trace [64]byte
	words := bytes.Fields(trace[:runtime.Stack(trace[:], false)])
	id, _ := strconv.ParseUint(string(words[1]), 10, 64)
	return id
}
