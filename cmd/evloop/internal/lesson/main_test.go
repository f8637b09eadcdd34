package lesson

import (
	"errors"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func command(args ...string) (status int, stdout, stderr string) {
	var out, complaints strings.Builder
	status = Main(args, &out, &complaints)
	return status, out.String(), complaints.String()
}

// captured returns the first group of every match of pattern, line by line.
func captured(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func listed(text string) []string { return captured(`^  (\w+)  `, text) }

var names = []string{"queue", "timers", "busy", "threshold", "phases", "starvation", "offload", "await", "all"}

func TestNoNameListsTheLessons(t *testing.T) {
	for _, args := range [][]string{nil, {"-h"}, {"--help"}, {"phases", "-h"}} {
		status, stdout, stderr := command(args...)
		assert.Zero(t, status)
		assert.Equal(t, names, listed(stdout))
		assert.Empty(t, stderr)
		assertFits(t, stdout)
	}
}

func TestUnknownNameGetsTheListAndFails(t *testing.T) {
	status, stdout, stderr := command("phase\x1b[2J")
	assert.Equal(t, exitUsage, status)
	assert.Empty(t, stdout)
	assert.True(t, strings.HasPrefix(stderr, `evloop: there is no lesson "phase\x1b[2J"`+"\n"), stderr)
	assert.Equal(t, names, listed(stderr))
}

func TestNamesWorkInAnyLetterCase(t *testing.T) {
	for _, name := range []string{"queue", "QUEUE", " Queue\r\n"} {
		status, stdout, stderr := command(name)
		assert.Zero(t, status)
		assert.Equal(t, []string{"queue"}, captured(`^(\w+): .*\n=+$`, stdout))
		assert.Empty(t, stderr)
	}
}

func TestAllIsEveryLessonInOrder(t *testing.T) {
	var chosen []string
	for _, l := range choose("All") {
		chosen = append(chosen, l.name)
	}
	assert.Equal(t, names, append(chosen, "all"))
}

func TestInspectGoesBeforeOrAfterTheName(t *testing.T) {
	for _, args := range [][]string{
		{"-inspect", ":6060", "phases"},
		{"phases", "-inspect", ":6060"},
		{"phases", "--inspect=:6060"},
		{"-inspect", " :6060 ", "--", "phases"},
	} {
		req, err := parse(args)
		require.NoError(t, err)
		assert.Equal(t, request{name: "phases", inspect: ":6060"}, req)
	}
}

func TestBadCommandLineGivesOneLineAndRunsNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()

	for _, c := range []struct {
		args   []string
		status int
		cause  string
	}{
		{[]string{"queue", "-fast\n\x1b"}, exitUsage, "not defined: -fast"},
		{[]string{"queue", "timers"}, exitUsage, `unexpected argument "timers"`},
		{[]string{"queue", "-inspect"}, exitUsage, "needs an argument"},
		{[]string{"queue", "-inspect", ""}, exitUsage, "must be HOST:PORT"},
		{[]string{"-inspect", "queue"}, exitUsage, "both an address and a lesson"},
		{[]string{"ALL", "-inspect", ":0"}, exitUsage, "one lesson at a time"},
		{[]string{"queue", "-inspect", "127.0.0.1:99999"}, exitFailure, "99999"},
		{[]string{"queue", "-inspect", taken.Addr().String()}, exitFailure, taken.Addr().String()},
	} {
		status, stdout, stderr := command(c.args...)
		assert.Equal(t, c.status, status, c.args)
		assert.Empty(t, stdout, c.args)
		assert.Regexp(t, `^evloop: [[:print:]]+\n$`, stderr)
		assert.Contains(t, stderr, c.cause)
	}
}

type fullDisk struct{ writes int }

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, errors.New("no space left")
}

func TestLostOutputIsAFailure(t *testing.T) {
	for _, args := range [][]string{nil, {"all"}, {"queue", "-inspect", "127.0.0.1:0"}} {
		var stdout fullDisk
		var stderr strings.Builder
		assert.Equal(t, exitFailure, Main(args, &stdout, &stderr))
		assert.Equal(t, "evloop: no space left\n", stderr.String())
		assert.Equal(t, 1, stdout.writes)
	}
}
