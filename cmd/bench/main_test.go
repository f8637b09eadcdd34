//go:build linux

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/bench/internal/report"
	"github.com/evloop/evloop/cmd/bench/internal/suite"
)

func TestBadArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-only echo-100,ecko":       `no workload matches "ecko"`,
		"-peers libev":              `no peer "libev"; there are evloop, haproxy`,
		"-extra /bin/true":          "want NAME=COMMAND",
		"-extra libuv=/bin/true":    `already has a contestant named "libuv"`,
		"-publish -quick":           "-publish needs a whole run",
		"-publish -only http":       "-publish needs a whole run",
		"-rounds -1":                "-rounds must not be negative",
		"-turn 0":                   "-turn must be at least",
		"-peers libuv gnet -rounds": `unexpected argument "gnet"`,
	} {
		assert.ErrorContains(t, run(append([]string{"-list"}, strings.Fields(args)...)), want)
	}
}

func TestFlagsChooseWorkloadsAndContestants(t *testing.T) {
	o, err := parse([]string{"-only", "IDLE, echo-1?0", "-peers", "gnet", "-extra", "old=env A=1 server"}, io.Discard)
	require.NoError(t, err)
	plan, err := suite.NewPlan(o.Options)
	require.NoError(t, err)
	var list strings.Builder
	require.NoError(t, plan.List(&list))
	assert.Regexp(t, `^echo-100 .*\n +evloop, gnet, old\nidle .*\n +evloop, gnet, old\n$`, list.String())
}

// A run pins its process to one core, so this one has a process of its own.
func TestRunGoesOnPastAContestantThatFails(t *testing.T) {
	dir := t.TempDir()
	out, err := exec.Command("go", "run", ".", "-quick", "-only", "echo-1", "-peers", "net",
		"-extra", "broken=false", "-base", "HEAD", "-out", dir).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "bench: could not measure broken in echo-1\n")

	tables, err := os.ReadFile(filepath.Join(dir, "results.md"))
	require.NoError(t, err)
	assert.Regexp(t, `\| net +\| [\d.]+ .s +\| \d+\.\d+ `, string(tables))
	assert.Regexp(t, `\| [0-9a-f]{7,} +\| [\d.]+ .s +\| \d+\.\d+ `, string(tables), "the commit")
	assert.Contains(t, string(tables), "No figures for broken: ended with exit status 1")
	assert.FileExists(t, filepath.Join(dir, "results.svg"))
}

func TestPerformancePageHasAPlaceForTheFigures(t *testing.T) {
	page, err := os.ReadFile("../../docs/performance.md")
	require.NoError(t, err)
	docs := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(docs, "performance.md"), page, 0o644))
	require.NoError(t, publish(&report.Report{Machine: "an abacus"}, docs))

	page, err = os.ReadFile(filepath.Join(docs, "performance.md"))
	require.NoError(t, err)
	assert.Contains(t, string(page), "Measured on an abacus.")
	assert.Contains(t, string(page), "## How it was measured")
	assert.FileExists(t, filepath.Join(docs, "performance.svg"))
}
