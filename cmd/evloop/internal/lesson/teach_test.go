package lesson

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/evloop/internal/lesson/code"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

const ms = time.Millisecond

// onKernel runs the command itself, and returns what it printed.
func onKernel(t *testing.T, name string) string {
	status, stdout, stderr := command(name)
	require.Zero(t, status, stderr)
	assertWellPrinted(t, name, stdout)
	return stdout
}

// onVirtualTime teaches a lesson where every duration is exact, after giving noise the loop, if it is not nil.
func onVirtualTime(t *testing.T, name string, noise func(*reactor.Loop)) string {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		l := choose(name)[0]
		source, err := l.source()
		require.NoError(t, err)
		c := &class{terminal: &terminal{w: &out}, code: source.Code, loop: reactortest.New(t)}
		if noise != nil {
			noise(c.loop)
		}
		require.NoError(t, l.teach(t.Context(), c))
	})
	assertWellPrinted(t, name, out.String())
	return out.String()
}

// stall stands for a machine that does not run the loop for a while.
func stall(from, length time.Duration) func(*reactor.Loop) {
	return func(l *reactor.Loop) { l.SetTimeout(from, func() { time.Sleep(length) }).Unref() }
}

var fits = regexp.MustCompile(`^[[:print:]]{0,79}\n$`)

func assertFits(t *testing.T, text string) {
	for line := range strings.Lines(text) {
		assert.Regexp(t, fits, line)
	}
}

// assertWellPrinted checks the width, and that the listing is all that the compiled file declares.
func assertWellPrinted(t *testing.T, name, text string) {
	assertFits(t, text)
	assert.NotContains(t, text, "%!")
	file, err := os.ReadFile("code/" + name + ".go")
	require.NoError(t, err)
	listing := prose(strings.Join(captured(`^  \|(.*)`, text), "\n"))
	unlisted, found := strings.CutSuffix(prose(string(file)), listing)
	assert.True(t, found, "the listing is not the end of the file")
	assert.Regexp(t, `^package code import \([^)]*\) $`, unlisted)
}

// prose undoes the layout.
func prose(text string) string { return strings.Join(strings.Fields(text), " ") }

func logged(text string) []string { return captured(`^ +[\d.]+ ms   ([a-z ].*[a-zA-Z\d"])$`, text) }

func timed(text string) (lines []string) {
	for _, line := range captured(`^ +(\d+\.\d ms   [a-z].*)`, text) {
		lines = append(lines, prose(line))
	}
	return lines
}

func TestQueueRunsNothingUntilEitherLoopStarts(t *testing.T) {
	assert.Equal(t, []string{
		"the toy loop starts", "event A", "event B", "event C, which A added",
		"the real loop starts", "event A", "event B", "event C, which A added",
	}, logged(onKernel(t, "queue")))
}

func TestNestedDelaysAddUp(t *testing.T) {
	out := onVirtualTime(t, "timers", nil)
	assert.Equal(t, []string{"1000.0 ms before", "1000.0 ms after", "1500.0 ms nested event"}, timed(out))
	assert.Contains(t, prose(out), "Run returned at 1500.0 ms")
}

func TestTimersReportsALateRunAsItWas(t *testing.T) {
	out := prose(onVirtualTime(t, "timers", stall(900*ms, 177*ms)))
	assert.Contains(t, out, "fired at 1077.0 ms, and the nested one at 1577.0 ms")
	assert.Contains(t, out, "Run returned at 1577.0 ms")
}

// A spinning loop would stop a virtual clock, so this one takes its two seconds.
func TestBusyLoopSpinsAndOursSleeps(t *testing.T) {
	t.Parallel()
	out := onKernel(t, "busy")
	iterations := func(loop string) int {
		cell := captured(`^ +`+loop+` +([\d,]+) +[\d.]+ ms +[\d.]+ ms$`, out)
		require.Len(t, cell, 1, out)
		n, err := strconv.Atoi(strings.ReplaceAll(cell[0], ",", ""))
		require.NoError(t, err)
		return n
	}
	// It is millions with a core to itself, which a test cannot count on.
	assert.Greater(t, iterations("busy loop"), 10_000)
	assert.Contains(t, []int{1, 2, 3}, iterations("evloop"))
}

func TestBusyExplainsWhicheverLoopWasLater(t *testing.T) {
	explain := func(busyLate, oursLate time.Duration) string {
		var out strings.Builder
		explainBusy(&terminal{w: &out}, cost{12_034_005, 990 * ms, busyLate}, cost{1, ms / 10, oursLate})
		return prose(out.String())
	}
	quiet := explain(ms/100, ms/20)
	assert.Contains(t, quiet, "busy loop 12,034,005 990.0 ms 0.010 ms evloop 1 0.100 ms 0.050 ms")
	assert.Contains(t, quiet, "evloop made 1 iteration:")
	assert.Contains(t, quiet, "the busy loop was 0.040 ms more punctual")

	noisy := explain(4*ms, ms/20)
	assert.Contains(t, noisy, "did not even make the busy loop more punctual")
	assert.NotContains(t, noisy, "ms more punctual")
}

func TestBlockingCallbackMakesTimersLate(t *testing.T) {
	out := onVirtualTime(t, "threshold", nil)
	assert.Equal(t, []string{
		"0.0 ms the callback blocks",
		"300.0 ms the callback returns",
		"300.0 ms the 0 ms timer fires",
		"300.0 ms the 100 ms timer fires",
		"500.0 ms the 500 ms timer fires",
	}, timed(out))
	assert.Contains(t, prose(out), "0 ms 300.0 ms 300.0 ms 100 ms 300.0 ms 200.0 ms 500 ms 500.0 ms 0.000 ms")
	assert.Contains(t, prose(out), "was only 0.000 ms late")
}

func TestThresholdOwnsUpToANoisyMachine(t *testing.T) {
	out := prose(onVirtualTime(t, "threshold", stall(450*ms, 90*ms)))
	assert.Contains(t, out, "500 ms 540.0 ms 40.0 ms")
	assert.Contains(t, out, "something else on this machine")
	assert.NotContains(t, out, "was only")

	var stretched strings.Builder
	explainThreshold(&terminal{w: &stretched}, []code.Firing{{Delay: 500 * ms, Waited: 502 * ms}}, 501*ms)
	assert.Contains(t, prose(stretched.String()), "held up even the third")
}

var oneTurn = []string{
	"pending  the connection is open",
	"idle     the idle hook runs",
	"prepare  the poll is next",
	`poll     the socket has "hello"`,
	"         + its tick",
	"         + its promise",
	"check    the immediate runs",
	"         + its tick",
	"close    the connection has closed",
	"timers   the 0 ms timer fires",
}

func TestOneTurnVisitsEveryPhase(t *testing.T) {
	out := onKernel(t, "phases")
	assert.Equal(t, oneTurn, logged(out))
	assert.Contains(t, out, "All that was 1 turn.")
}

func TestTicksStarveASocketAndImmediatesDoNot(t *testing.T) {
	t.Parallel()
	out := onKernel(t, "starvation")
	assert.Equal(t, []string{
		"step 1 sends a message to the socket", "step 20 ends the chain", "the socket is read, after step 20",
		"step 1 sends a message to the socket", "the socket is read, after step 1", "step 20 ends the chain",
		"both handlers are attached", "patient is ready",
	}, logged(out))
	assert.Regexp(t, `NextTick 20 [\d.]+ ms 1 SetImmediate 1 [\d.]+ ms 20 `, prose(out))
}

func TestWorkKeepsTheTimerOnTime(t *testing.T) {
	out := onVirtualTime(t, "offload", nil)
	lines := timed(out)
	require.Len(t, lines, 16)
	assert.Equal(t, []string{
		"100.0 ms beat 1", "150.0 ms the work starts on the loop", "500.0 ms the work is done", "500.0 ms beat 2",
	}, lines[:4])
	assert.Equal(t, []string{
		"100.0 ms beat 1", "150.0 ms the work starts off the loop", "200.0 ms beat 2", "300.0 ms beat 3",
	}, lines[8:12])
	assert.Contains(t, lines[12:], "500.0 ms the work is done")
	assert.Contains(t, prose(out), "on the loop 300.0 ms through Work 0.000 ms")
	assert.NotContains(t, prose(out), "Even so")
}

func TestOffloadOwnsUpToANoisyMachine(t *testing.T) {
	const secondRun = 900 * ms
	out := prose(onVirtualTime(t, "offload", stall(secondRun+290*ms, 50*ms)))
	assert.Contains(t, out, "through Work 40.0 ms")
	assert.Contains(t, out, "a beat was 40.0 ms late in the second run")
}

func TestCallbacksPromisesAndATaskDoTheSame(t *testing.T) {
	out := onVirtualTime(t, "await", nil)
	assert.Equal(t, slices.Repeat([]string{
		"0.0 ms asking who user 7 is", "0.0 ms the caller goes on", "50.0 ms the other timer fires",
		"100.0 ms asking where Ada lives", "200.0 ms found Ada in London",
	}, 3), timed(out))
	assert.Contains(t, prose(out), "callbacks 200.0 ms 3 promises 200.0 ms 3 a task 200.0 ms 3")
}
