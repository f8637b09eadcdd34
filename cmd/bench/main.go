//go:build linux

// Bench measures evloop beside its peers, and writes tables and a chart.
// README.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/report"
	"github.com/evloop/evloop/cmd/bench/internal/suite"
)

type options struct {
	suite.Options
	list, strict, publish bool
}

func parse(args []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.list, "list", false, "name the workloads and their contestants, and run nothing")
	flags.Func("only", "run these `workloads`: names or patterns, such as http,echo-*", appendWords(&o.Workloads))
	flags.Func("peers", "measure only these `peers` beside evloop, such as libuv,gnet", appendWords(&o.Peers))
	flags.Func("extra", "add `NAME=COMMAND`, started with the arguments of each workload's evloop program (repeatable)",
		func(s string) error {
			name, command, _ := strings.Cut(s, "=")
			extra := suite.Extra{Name: strings.TrimSpace(name), Command: strings.Fields(command)}
			if extra.Name == "" || len(extra.Command) == 0 {
				return errors.New("want NAME=COMMAND")
			}
			o.Extras = append(o.Extras, extra)
			return nil
		})
	flags.StringVar(&o.Base, "base", "", "measure evloop as it was at this `commit` too, in the main workloads without HTTP/2")
	flags.DurationVar(&o.Within, "within", 10*time.Minute, "leave out rounds so as to end in about this time, unless -rounds is given")
	flags.IntVar(&o.Rounds, "rounds", 0, "turns for each contestant (default: each workload's own number)")
	flags.DurationVar(&o.Turn, "turn", 160*time.Millisecond, "length of a turn at full load; wrk and steady rates take two")
	flags.BoolVar(&o.Quick, "quick", false, "only show that everything works: one short turn each, at a tenth of the sizes")
	flags.BoolVar(&o.strict, "strict", false, "fail if a peer or tool is not installed")
	flags.BoolVar(&o.publish, "publish", false, "put the figures and the chart into docs/performance.md")
	flags.StringVar(&o.Dir, "out", filepath.Join("..", "..", ".cache", "bench"), "`directory` for results.md, results.svg and the programs")

	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; choose workloads with -only", flags.Arg(0))
	case o.Rounds < 0:
		err = errors.New("-rounds must not be negative")
	case o.publish && (o.Quick || len(o.Workloads)+len(o.Peers)+len(o.Extras) > 0):
		err = errors.New("-publish needs a whole run, without -quick, -only, -peers or -extra")
	case o.Turn < 10*time.Millisecond:
		err = errors.New("-turn must be at least 10ms")
	}
	return o, err
}

func appendWords(words *[]string) func(string) error {
	return func(s string) error {
		*words = append(*words, strings.Fields(strings.ToLower(strings.ReplaceAll(s, ",", " ")))...)
		return nil
	}
}

func run(args []string) error {
	o, err := parse(args, os.Stdout)
	if err != nil {
		return err
	}
	plan, err := suite.NewPlan(o.Options)
	if err != nil {
		return err
	}
	if o.list {
		return plan.List(os.Stdout)
	}
	results, err := plan.Run(os.Stderr)
	if err != nil {
		return err
	}
	if err := save(results, o.Dir); err != nil {
		return err
	}
	if o.publish {
		if err := publish(results, filepath.Join("..", "..", "docs")); err != nil {
			return err
		}
	}
	return results.Err(o.strict)
}

// publish rewrites the figures of the performance page, and its chart.
func publish(results *report.Report, docs string) error {
	pagePath := filepath.Join(docs, "performance.md")
	old, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	page, err := results.Insert(string(old))
	if err != nil {
		return fmt.Errorf("%s: %w", pagePath, err)
	}
	return write(results, pagePath, page, filepath.Join(docs, "performance.svg"))
}

func save(results *report.Report, dir string) error {
	tables := results.Markdown()
	fmt.Print(tables)
	return write(results, filepath.Join(dir, "results.md"), tables, filepath.Join(dir, "results.svg"))
}

func write(results *report.Report, tablesPath, tables, chartPath string) error {
	chart, err := results.SVG()
	if err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(tablesPath, []byte(tables), 0o644), os.WriteFile(chartPath, chart, 0o644))
	if err == nil {
		fmt.Fprintln(os.Stderr, "wrote", tablesPath, "and", chartPath)
	}
	return err
}

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
