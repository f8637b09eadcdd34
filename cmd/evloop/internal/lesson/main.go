// Package lesson is "evloop lesson", a tour of the event loop in the terminal.
//
// Each lesson prints a file of package code, runs it, and explains what was measured.
package lesson

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const usage = `Usage: evloop lesson [-inspect HOST:PORT] [NAME]

A lesson shows a few lines of Go, runs them, and explains what happened.
With -inspect, a web page at that address then steps through the run.

`

const (
	exitFailure = 1
	exitUsage   = 2
)

var lessons = []lesson{
	{"queue", "an event loop is a queue of functions", teachQueue},
	{"timers", "a timer schedules work and does not wait for it", teachTimers},
	{"busy", "a good loop sleeps until there is something to do", teachBusy},
	{"threshold", "a delay is a minimum, not a promise", teachThreshold},
	{"phases", "one turn of the loop, phase by phase", teachPhases},
	{"starvation", "how NextTick can keep I/O waiting, and what it is for", teachStarvation},
	{"offload", "blocking work belongs off the loop", teachOffload},
	{"await", "the same work as callbacks, as promises and as a task", teachAwait},
}

// Main runs the command with the arguments that follow "lesson", and returns its exit status.
// With -inspect it returns only after SIGINT or SIGTERM.
func Main(args []string, stdout, stderr io.Writer) int {
	out := &terminal{w: stdout}
	req, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		list(out)
	case err != nil:
		complain(stderr, err)
		return exitUsage
	default:
		chosen := choose(req.name)
		if chosen == nil {
			complain(stderr, fmt.Errorf("there is no lesson %q", req.name))
			list(&terminal{w: stderr})
			return exitUsage
		}
		for _, l := range chosen {
			if out.err == nil {
				out.fail(l.attend(context.Background(), out, req.inspect))
			}
		}
	}
	if out.err != nil {
		complain(stderr, out.err)
		return exitFailure
	}
	return 0
}

// A request is a command line that names a lesson.
type request struct {
	name    string
	inspect string // empty for no inspector
}

// parse returns flag.ErrHelp if the list is wanted.
func parse(args []string) (req request, err error) {
	flags := flag.NewFlagSet("lesson", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("inspect", "", func(addr string) error {
		req.inspect = strings.TrimSpace(addr)
		if req.inspect == "" {
			return errors.New("it must be HOST:PORT")
		}
		return nil
	})
	// Package flag stops at the first name, and flags may follow it.
	var names []string
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		names = append(names, strings.TrimSpace(flags.Arg(0)))
	}
	switch {
	case err != nil:
		return req, err
	case len(names) > 1:
		return req, fmt.Errorf("unexpected argument %q; name one lesson, or all", names[1])
	case len(names) == 1 && req.inspect != "" && strings.EqualFold(names[0], "all"):
		return req, errors.New("-inspect shows one lesson at a time, so name one instead of all")
	case len(names) == 1:
		req.name = names[0]
		return req, nil
	case req.inspect != "":
		return req, errors.New("-inspect needs both an address and a lesson: -inspect :6060 phases")
	}
	return req, flag.ErrHelp
}

// choose returns nil for a name that it does not know.
func choose(name string) []lesson {
	if strings.EqualFold(name, "all") {
		return lessons
	}
	if i := slices.IndexFunc(lessons, func(l lesson) bool { return strings.EqualFold(l.name, name) }); i >= 0 {
		return lessons[i : i+1]
	}
	return nil
}

func list(out *terminal) {
	out.printf("%s", usage)
	for _, l := range lessons {
		out.printf("  %-12s%s\n", l.name, l.summary)
	}
	out.printf("  %-12s%s\n", "all", "every lesson, in this order")
}

// complain keeps what the user typed from breaking the line or driving the terminal.
func complain(stderr io.Writer, err error) {
	fmt.Fprintln(stderr, "evloop:", strings.Join(strings.FieldsFunc(err.Error(), unicode.IsControl), " "))
}
