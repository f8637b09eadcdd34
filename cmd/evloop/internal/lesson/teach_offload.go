package lesson

import (
	"context"
	"slices"
	"time"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
	"github.com/evloop/evloop/reactor"
)

func teachOffload(ctx context.Context, c *class) error {
	c.say(`Some work blocks and cannot be cut into steps. Here the same work is done twice, beside a
		ticking timer that stands for all the other clients of a server.`)
	c.listing(c.code)
	worstBeat := func(title string, begin func(context.Context, *reactor.Loop, code.Log)) (time.Duration, error) {
		var late []time.Duration
		_, err := c.runLabelled(title, func(log code.Log) (err error) {
			begin(ctx, c.loop, log)
			late, err = code.Heartbeat(ctx, c.loop, log)
			return err
		})
		if err != nil {
			return 0, err
		}
		return slices.Max(late), nil
	}
	on, err := worstBeat("On the loop:", code.OnLoop)
	if err != nil {
		return err
	}
	off, err := worstBeat("Through Work:", code.OffLoop)
	if err == nil {
		explainOffload(c.terminal, on, off)
	}
	return err
}

func explainOffload(t *terminal, on, off time.Duration) {
	t.table(
		[]string{"", "worst lateness of a beat"},
		[]string{"on the loop", millis(on)},
		[]string{"through Work", millis(off)})
	t.say(`On the loop, the work silenced the timer until it was done. Work ran it on another goroutine
		and left the loop free. Its result came back as an ordinary callback, so that still needs no locks.
		The work itself is no quicker this way: what changes is that nobody else has to wait for it.`)
	if off >= noticeable {
		t.say(`Even so, a beat was %s late in the second run. The work was not to blame: something else
			on this machine kept the loop from running. Try again when it is quieter.`, millis(off))
	}
}
