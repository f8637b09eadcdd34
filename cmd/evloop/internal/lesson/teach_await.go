package lesson

import (
	"context"
	"strings"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
	"github.com/evloop/evloop/reactor"
)

func teachAwait(ctx context.Context, c *class) error {
	c.say(`Most work has steps, and each needs the result of the one before. Here is one such job, written
		three ways: find a user's name, and then where that user lives. Each time another timer is due
		half way through the first question, to show whether the loop is free.`)
	styles, try, _ := strings.Cut(c.code, "\n// Try runs")
	callbacks, rest, _ := strings.Cut(styles, "\n// query is")
	promises, task, _ := strings.Cut(rest, "\n// WithATask is")
	rows := [][]string{{"", "took", "turns"}}
	for _, style := range []struct {
		name, listing string
		begin         func(context.Context, *reactor.Loop, code.Log)
	}{
		{"callbacks", callbacks, code.WithCallbacks},
		{"promises", "// query is" + promises, code.WithPromises},
		{"a task", "// WithATask is" + task, code.WithATask},
	} {
		c.listing(style.listing)
		r, err := c.runLabelled("With "+style.name+":", func(log code.Log) error { return code.Try(ctx, c.loop, log, style.begin) })
		if err != nil {
			return err
		}
		rows = append(rows, []string{style.name, millis(r.took), grouped(r.turns)})
	}
	c.say(`All three were run by this function:`)
	c.listing("// Try runs" + try)
	c.table(rows...)
	c.say(`The same lines came in the same order, because these are three spellings of one thing. Await
		does not block the loop. It sets the rest of the function aside, as the callback of the promise,
		and the rest runs as a microtask when that has settled. So the task ran at once as far as its first
		Await, its caller went on, and the other timer fired while it waited.`)
	c.say(`A task can use if, for and defer across its waits. It never runs at the same time as a callback
		or another task, so it needs no locks, but anything may have changed by the time an Await returns.`)
	return nil
}
