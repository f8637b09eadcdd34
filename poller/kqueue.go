//go:build unix

package poller

import (
	"time"

	"github.com/evloop/evloop/poller/internal/kqueue"
)

// kqueueBackend translates between this package's types and those of package kqueue, which does
// the work. It builds everywhere, so that the tests can run it on Linux too.
type kqueueBackend struct {
	queue *kqueue.Queue
}

func (b *kqueueBackend) close() error { return b.queue.Close() }

func (b *kqueueBackend) wake() error { return b.queue.Wake() }

func (b *kqueueBackend) add(fd int, t Token, i Interest) error {
	return b.queue.Add(fd, uint64(t), filters(i))
}

func (b *kqueueBackend) modify(fd int, t Token, i Interest) error {
	return b.queue.Modify(fd, uint64(t), filters(i))
}

func (b *kqueueBackend) remove(fd int) error { return b.queue.Remove(fd) }

func (b *kqueueBackend) poll(events []Event) (n int, woken bool, err error) {
	ready, woken, err := b.queue.Poll(len(events))
	return copyEvents(events, ready), woken, err
}

func (b *kqueueBackend) wait(events []Event, deadline time.Time) (n int, woken bool, err error) {
	ready, woken, err := b.queue.Wait(len(events), deadline)
	return copyEvents(events, ready), woken, err
}

func filters(i Interest) (f kqueue.Filter) {
	if i&Read != 0 {
		f |= kqueue.Read
	}
	if i&Write != 0 {
		f |= kqueue.Write
	}
	return f
}

func copyEvents(dst []Event, src []kqueue.Event) int {
	for i, ev := range src {
		dst[i] = Event{Token: Token(ev.Token)}
		if ev.Ready&kqueue.Read != 0 {
			dst[i].Ready |= Readable
		}
		if ev.Ready&kqueue.Write != 0 {
			dst[i].Ready |= Writable
		}
		if ev.Failed {
			dst[i].Ready |= Failed
		}
	}
	return len(src)
}
