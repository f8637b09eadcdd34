//go:build linux

// Package suite defines the workloads and runs them.
package suite

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// A workload is one thing that several contestants are asked to do.
type workload struct {
	name, title, section string
	// contestants start with ours, which is compared with each of the others.
	contestants []contestant
	// upstream, if set, is the server behind them. It shares the load's core.
	upstream contestant
	// withBase measures Options.Base too. The first contestant must be a shipped program.
	withBase bool
	// tool names a program, if any, that must be installed to make the load.
	tool string
	// fresh gives every turn a new process. Otherwise all stay up throughout.
	fresh   bool
	rounds  int
	measure func(*turn) (measure.Sample, error)

	metrics []measure.Metric
	targets []report.Target
	charted bool
}

// Options say what to run.
type Options struct {
	Workloads []string // patterns; none means all
	Peers     []string // none means all
	Extras    []Extra
	Base      string        // a commit to measure beside the working tree
	Within    time.Duration // unless Rounds is set, rounds are left out so as to end in this time
	Rounds    int           // 0 leaves it to each workload
	Turn      time.Duration
	Quick     bool
	Dir       string // for programs and their files
}

// An Extra is a contestant that takes the arguments of each workload's first.
type Extra struct {
	Name    string
	Command []string
}

// A Plan is the chosen workloads with their chosen contestants.
type Plan struct {
	options   Options
	workloads []workload
}

// NewPlan checks the options against the workloads.
func NewPlan(o Options) (*Plan, error) {
	divisor := 1
	if o.Quick {
		divisor, o.Rounds, o.Turn = 10, cmp.Or(o.Rounds, 1), min(o.Turn, 30*time.Millisecond)
	}
	all := catalogue(divisor)
	chosen, err := chooseWorkloads(all, o.Workloads)
	if err != nil {
		return nil, err
	}
	if err := checkPeers(all, o.Peers); err != nil {
		return nil, err
	}
	for i := range chosen {
		w := &chosen[i]
		w.rounds = cmp.Or(o.Rounds, w.rounds)
		w.contestants = slices.DeleteFunc(slices.Clone(w.contestants), func(c contestant) bool {
			return c.peer && len(o.Peers) > 0 && !slices.Contains(o.Peers, strings.ToLower(c.name))
		})
		for _, extra := range o.Extras {
			if slices.ContainsFunc(w.contestants, func(c contestant) bool { return c.name == extra.Name }) {
				return nil, fmt.Errorf("%s already has a contestant named %q", w.name, extra.Name)
			}
			c := w.contestants[0]
			c.name, c.program = extra.Name, given(extra.Command)
			w.contestants = append(w.contestants, c)
		}
	}
	return &Plan{options: o, workloads: chosen}, nil
}

func chooseWorkloads(all []workload, patterns []string) ([]workload, error) {
	if len(patterns) == 0 {
		return all, nil
	}
	var chosen []workload
	unused := slices.Clone(patterns)
	for _, w := range all {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, w.name) // a malformed pattern matches nothing
			return ok
		}
		if slices.ContainsFunc(patterns, matches) {
			chosen, unused = append(chosen, w), slices.DeleteFunc(unused, matches)
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("no workload matches %q; -list names them", unused[0])
	}
	return chosen, nil
}

// checkPeers accepts "evloop", so that a run can have no peer at all.
func checkPeers(all []workload, names []string) error {
	known := []string{ours}
	for _, w := range all {
		for _, c := range w.contestants {
			if name := strings.ToLower(c.name); c.peer && !slices.Contains(known, name) {
				known = append(known, name)
			}
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no peer %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// List describes the plan.
func (p *Plan) List(out io.Writer) error {
	for _, w := range p.workloads {
		var names []string
		for _, c := range w.contestants {
			names = append(names, c.name)
		}
		if _, err := fmt.Fprintf(out, "%-20s %s\n%20s %s\n", w.name, w.title, "", strings.Join(names, ", ")); err != nil {
			return err
		}
	}
	return nil
}
