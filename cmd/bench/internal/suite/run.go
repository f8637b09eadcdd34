//go:build linux

package suite

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// A runner is a contestant in the course of one workload.
type runner struct {
	contestant
	old     bool // it is built from Options.Base
	command []string
	process *process.Process
	samples []measure.Sample
	err     error // puts it out of the workload
}

// A match is a workload whose programs have been built.
type match struct {
	workload
	field  []*runner
	behind *runner // the upstream, if there is one
}

// Run measures everything in the plan, and confines this process to one core.
// A contestant that fails or is missing is noted in the report, and the rest go on.
func (p *Plan) Run(progress io.Writer) (*report.Report, error) {
	began := time.Now()
	s, err := newStage(p.options, progress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(progress, "building")
	var matches, short, long []*match
	for _, w := range p.workloads {
		m := s.prepare(w)
		if matches = append(matches, m); w.rounds < manyRounds {
			short = append(short, m)
		} else {
			long = append(long, m)
		}
	}
	results := &report.Report{Machine: process.Machine(), Base: s.baseName, Rough: p.options.Quick}
	if s.cores, err = process.PinSelf(); err != nil {
		return nil, err
	}
	// Workloads with few rounds go first, and the others share what time is left.
	for i, m := range slices.Concat(short, long) {
		fmt.Fprintf(progress, "[%d/%d] %4.0f s  %s ", i+1, len(matches), time.Since(began).Seconds(), m.name)
		left := s.Within - time.Since(began)
		s.play(m, left/time.Duration(len(matches)-i))
	}
	for _, m := range matches {
		results.Results = append(results.Results, s.conclude(m))
	}
	fmt.Fprintf(progress, "done in %.0f s\n", time.Since(began).Seconds())
	own, err := process.OwnUsage()
	results.Crowded = own.Waited > own.CPU/4
	return results, err
}

// prepare builds a workload's programs.
func (s *stage) prepare(w workload) *match {
	m := &match{workload: w}
	for _, c := range w.contestants {
		m.field = append(m.field, &runner{contestant: c})
	}
	if s.base != nil && w.withBase {
		m.field = append(m.field, &runner{contestant: w.contestants[0].named(s.baseName), old: true})
	}
	for _, r := range m.field {
		s.build(r, w.tool)
	}
	if w.upstream.program != nil {
		m.behind = &runner{contestant: w.upstream}
		s.build(m.behind, "")
	}
	return m
}

func (s *stage) build(r *runner, tool string) {
	if tool != "" {
		if r.err = installed(tool); r.err != nil {
			return
		}
	}
	builder := s.builder
	if r.old {
		builder = s.base
	}
	r.command, r.err = r.program(builder)
	r.command = slices.Concat(r.command, r.args)
}

// play gives each runner a turn in every round, in a new order each time. Once it has
// had its time, it stops early, but not with fewer than fewRounds. Minor peers stop after a third of that time.
func (s *stage) play(m *match, allowed time.Duration) {
	defer fmt.Fprintln(s.progress)
	if m.behind != nil {
		defer m.behind.stop()
		s.startUpstream(m)
	}
	first := 0
	if !m.fresh && !s.Quick {
		first = -1 // a round that is not counted lets heaps and pools grow
	}
	began := time.Now()
	hasTime := func(round, most int, allowed time.Duration) bool {
		return round < fewRounds || s.Rounds > 0 || round < most && time.Since(began) < allowed
	}
	for round := first; round < m.rounds && hasTime(round, m.rounds, allowed); round++ {
		withMinors := hasTime(round, minorRounds, allowed/3)
		for _, i := range rand.Perm(len(m.field)) {
			r := m.field[i]
			if r.err != nil || r.minor && !withMinors {
				r.stop()
				continue
			}
			var sample measure.Sample
			if sample, r.err = s.takeTurn(m, r); round >= 0 {
				r.samples = append(r.samples, sample)
			}
			if m.fresh {
				r.stop()
			}
			if r.err != nil {
				fmt.Fprintf(s.progress, " (no figures for %s: %v) ", r.name, r.err)
			}
		}
		fmt.Fprint(s.progress, ".")
	}
	for _, r := range m.field {
		r.stop()
	}
}

// startUpstream leaves it on the load's core. If it fails, so does every contestant.
func (s *stage) startUpstream(m *match) {
	u := m.behind
	if u.err == nil {
		u.process, u.err = s.start(u, slices.Clone)
	}
	if u.err == nil {
		s.values[upstream] = u.process.Addrs[0].String()
		return
	}
	for _, r := range m.field {
		r.err = fmt.Errorf("the upstream: %w", u.err)
	}
}

func (s *stage) takeTurn(m *match, r *runner) (sample measure.Sample, err error) {
	if r.process == nil {
		if r.process, err = s.start(r, s.cores.OnServerCore); err != nil {
			return nil, err
		}
	}
	sample, err = m.measure(&turn{stage: s, Process: r.process, contestant: r.contestant})
	if err == nil && !m.fresh {
		_, err = r.process.Settle() // its tidying up must not fall into the next turn
	}
	if ended := r.process.Ended(); err != nil && ended != nil {
		return nil, ended // which explains more than the broken connection
	}
	return sample, err
}

func (r *runner) stop() {
	if r.process != nil {
		r.process.Kill()
		r.process = nil
	}
}

func (s *stage) conclude(m *match) report.Result {
	result := report.Result{Name: m.name, Title: m.title, Section: m.section, Metrics: m.metrics, Targets: m.targets, Charted: m.charted}
	for _, r := range m.field {
		entry := report.Entry{Name: r.name, Samples: r.samples}
		if r.err != nil {
			entry = report.Entry{Name: r.name, Problem: r.err.Error(), Missing: errors.Is(r.err, errMissing)}
		}
		result.Entries = append(result.Entries, entry)
	}
	return result
}
