package lesson

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/inspect"
)

//go:embed code/*.go
var sources embed.FS

// A lesson is one stop of the tour. Its code is the file of its name in package code.
type lesson struct {
	name, summary string
	teach         func(context.Context, *class) error
}

func (l lesson) title() string { return l.name + ": " + l.summary }

// source returns the lesson's code, from below its imports.
func (l lesson) source() (*inspect.Lesson, error) {
	file := l.name + ".go"
	text, err := sources.ReadFile("code/" + file)
	if err != nil {
		return nil, err
	}
	whole := string(text)
	_, body, _ := strings.Cut(whole, "\n)\n\n")
	skipped := strings.Count(whole, "\n") - strings.Count(body, "\n")
	return &inspect.Lesson{Title: l.title(), File: file, Code: body, FirstLine: skipped + 1}, nil
}

// A class is what a lesson is taught with.
type class struct {
	*terminal
	code      string
	loop      *reactor.Loop
	inspector *inspect.Inspector // nil unless it was asked for
}

// attend teaches l on a real loop. Given an address, it then serves the recording until it is interrupted.
func (l lesson) attend(ctx context.Context, out *terminal, inspectAddr string) error {
	source, err := l.source()
	if err != nil {
		return err
	}
	c := &class{terminal: out, code: source.Code}
	if inspectAddr != "" {
		// Some lessons block the loop on purpose. The page says so; the terminal need not.
		config := &inspect.Config{Lesson: source, Logger: slog.New(slog.DiscardHandler)}
		c.inspector, err = inspect.Listen(inspectAddr, config)
		if err != nil {
			return err
		}
		defer c.inspector.Close()
	}
	c.loop, err = reactor.New(c.inspector.Option())
	if err != nil {
		return err
	}
	defer c.loop.Close()

	c.heading(l.title())
	if err := l.teach(ctx, c); err != nil {
		return fmt.Errorf("lesson %s: %w", l.name, err)
	}
	if c.inspector != nil {
		c.awaitInterrupt(ctx)
	}
	return nil
}

func (c *class) awaitInterrupt(ctx context.Context) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.printf("Open this page to step through that run. Press Ctrl-C when you are done.\n")
	c.printf("inspector on %s\n", c.inspector.URL())
	if c.err == nil {
		<-ctx.Done()
	}
}

// A record is what was measured while some code ran.
type record struct {
	logged map[string]time.Duration // when each line was logged, since the start
	took   time.Duration
	turns  uint64
}

// runLabelled is run for one of several runs, which the inspector's page must tell apart too.
func (c *class) runLabelled(title string, fn func(code.Log) error) (record, error) {
	c.inspector.Print(title)
	return c.run(title, fn)
}

// run calls fn, and prints what it logs as it happens.
func (c *class) run(title string, fn func(code.Log) error) (record, error) {
	c.printf("%s\n\n", title)
	defer c.printf("\n")
	r := record{logged: map[string]time.Duration{}}
	start, turns := time.Now(), c.loop.Stats().Iterations
	err := fn(func(format string, args ...any) {
		at, text := time.Since(start), fmt.Sprintf(format, args...)
		r.logged[text] = at
		c.inspector.Print(text)
		c.printf("%9.1f ms   %s\n", at.Seconds()*1000, text)
	})
	r.took, r.turns = time.Since(start), c.loop.Stats().Iterations-turns
	return r, err
}
