package code

import (
	"context"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
)

// Delay is what both loops wait for.
const Delay = time.Second

// BusyLoop is the textbook loop: it rescans its list until it is empty.
func BusyLoop(log Log, callback func()) (iterations uint64) {
	log("the busy loop starts")
	type timer struct {
		due time.Time
		run func()
	}
	list := []timer{{time.Now().Add(Delay), callback}}
	for len(list) > 0 {
		iterations++
		for i, t := range list {
			if time.Until(t.due) <= 0 {
				list = slices.Delete(list, i, i+1)
				t.run()
				break
			}
		}
	}
	return iterations
}

// SleepingLoop gives the same timer to evloop.
func SleepingLoop(
	ctx context.Context, l *reactor.Loop, log Log, callback func(),
) (iterations uint64, err error) {
	log("evloop starts")
	before := l.Stats().Iterations
	l.SetTimeout(Delay, func() {
		callback()
	})
	err = l.Run(ctx)
	return l.Stats().Iterations - before, err
}
