package lesson

import (
	"context"
	"errors"
	"time"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
	"github.com/evloop/evloop/reactor"
)

func teachBusy(ctx context.Context, c *class) error {
	c.say(`What should a loop do while its timer is not yet due? The simplest answer is to look again,
		and again. Here that loop and ours each wait for the same timer.`)
	c.listing(c.code)
	var busy, ours cost
	_, err := c.run("Running one and then the other:", func(log code.Log) error {
		return errors.Join(
			busy.measure("the busy loop", log, c.loop, func(callback func()) (uint64, error) {
				return code.BusyLoop(log, callback), nil
			}),
			ours.measure("evloop", log, c.loop, func(callback func()) (uint64, error) {
				return code.SleepingLoop(ctx, c.loop, log, callback)
			}))
	})
	if err == nil {
		explainBusy(c.terminal, busy, ours)
	}
	return err
}

func explainBusy(t *terminal, busy, ours cost) {
	t.table([]string{"", "iterations", "time awake", "lateness"}, busy.row("busy loop"), ours.row("evloop"))
	t.say(`The busy loop made %s, and only the last found anything to do. evloop made %s:
		it worked out when the next timer was due, and asked the kernel to wake it then, or sooner if a
		socket had news. A sleeping loop uses no CPU.`,
		counted(busy.iterations, "iteration"), counted(ours.iterations, "iteration"))
	if busy.late < ours.late {
		t.say(`Waking up takes a moment, and the busy loop was %s more punctual. It paid for that
			by occupying a core for %s.`, millis(ours.late-busy.late), millis(busy.awake))
	} else {
		t.say(`Spinning did not even make the busy loop more punctual this time: the system can take
			the CPU away from it at any moment.`)
	}
}

// A cost is what a loop spent on waiting for one timer.
type cost struct {
	iterations  uint64
	awake, late time.Duration
}

func (c *cost) measure(name string, log code.Log, l *reactor.Loop, loop func(callback func()) (uint64, error)) (err error) {
	start, slept := time.Now(), l.Stats().Idle
	c.iterations, err = loop(func() {
		c.late = time.Since(start) - code.Delay
		log("%s runs its timer", name)
	})
	c.awake = time.Since(start) - (l.Stats().Idle - slept)
	return err
}

func (c *cost) row(name string) []string {
	return []string{name, grouped(c.iterations), millis(c.awake), millis(c.late)}
}
