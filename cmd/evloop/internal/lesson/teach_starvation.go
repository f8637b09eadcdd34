package lesson

import (
	"context"
	"strconv"
	"strings"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
)

func teachStarvation(ctx context.Context, c *class) error {
	c.say(`A long job can be cut into steps, each of which queues the next, so that sockets are served in
		between. Whether they are depends on the queue that the steps use.`)
	emitter := strings.Index(c.code, "\ntype emitter")
	c.listing(c.code[:emitter])
	rows := [][]string{{"", "read after step", "message waited", "turns"}}
	for _, queue := range []struct {
		name  string
		later func(func())
	}{
		{"NextTick", c.loop.NextTick},
		{"SetImmediate", func(step func()) { c.loop.SetImmediate(step) }},
	} {
		var reader *code.Reader
		r, err := c.runLabelled("With "+queue.name+":", func(log code.Log) (err error) {
			reader, err = code.Chain(ctx, c.loop, log, queue.later)
			return err
		})
		if err != nil {
			return err
		}
		rows = append(rows, []string{queue.name, strconv.Itoa(reader.AtStep), millis(reader.Waited), grouped(r.turns)})
	}
	c.table(rows...)
	c.say(`The loop runs ticks until there are none, even those that were queued meanwhile. So it could not
		reach the poll phase before the chain had ended, and an endless chain would have kept the message
		waiting for ever. That is starvation.`)
	c.say(`An immediate that is set by an immediate waits for the next turn, and every turn polls. Use
		SetImmediate to cut up a long job.`)
	return teachEmit(ctx, c, c.code[emitter+1:])
}

func teachEmit(ctx context.Context, c *class, source string) error {
	c.say(`What is NextTick good for, then? For "when my caller has finished, and before anything else".
		These two constructors both announce that their object is ready:`)
	c.listing(source)
	if _, err := c.runLabelled("Making both objects:", func(log code.Log) error { return code.Emit(ctx, c.loop, log) }); err != nil {
		return err
	}
	c.say(`Nobody heard hasty: it emitted its event before the caller could attach a handler. The event
		of patient waited for a tick, and by then its handler was there.`)
	return nil
}
