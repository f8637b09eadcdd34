package inspect

import (
	runtimemetrics "runtime/metrics"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func traceOf(functions ...string) string {
	trace := "goroutine 7 [select]:\n"
	for _, function := range functions {
		trace += function + "({0x736563726574, 0x6})\n\t/src/app/file.go:12 +0x1d\n"
	}
	return trace + "created by main.start in goroutine 1\n\t/src/app/main.go:3 +0x2\n"
}

func TestCulpritIsTheInnermostFunctionOfTheProgram(t *testing.T) {
	loop := []string{libraryPath + "/http1.(*conn).OnData", libraryPath + ".(*Loop).turn", libraryPath + ".(*Loop).Run", "main.main"}
	for want, inner := range map[string][]string{
		"main.load at file.go:12":            {"time.Sleep", "net/http.(*Client).Get", "main.load", "main.route"},
		"store.(*DB).Get[...] at file.go:12": {"sync.(*Mutex).Lock", "example.com/shop/store.(*DB).Get[...]", "main.route"},
		"":                                   {"runtime.memmove", "vendor/golang.org/x/crypto/chacha20.xor"},
	} {
		assert.Equal(t, want, parseStack(traceOf(append(inner, loop...)...)).culprit)
	}
}

func TestNoPackageOfTheLibraryIsTheCulprit(t *testing.T) {
	module := strings.TrimSuffix(libraryPath, "/reactor")
	for _, function := range []string{module + "/timers.(*Queue[...]).Due.func1", module + "/poller.(*Poller).Wait", "golang.org/x/sys/unix.Poll"} {
		assert.Empty(t, parseStack(traceOf("sync.(*WaitGroup).Wait", function, libraryPath+".(*Loop).turn", "main.main")).culprit)
	}
}

func TestStackKeepsNoArguments(t *testing.T) {
	text := parseStack(traceOf("main.(*vault).open", "main.main")).text
	assert.Equal(t, strings.TrimSpace(strings.ReplaceAll(traceOf("main.(*vault).open", "main.main"), "{0x736563726574, 0x6}", "...")), text)
}

func TestStackIsFoundAmongThousandsOfGoroutinesWithOneDump(t *testing.T) {
	var parked sync.WaitGroup
	defer parked.Wait()
	release := make(chan struct{})
	defer close(release)
	ids := make(chan uint64, 2000)
	for range cap(ids) {
		parked.Go(func() { ids <- goroutineID(); <-release })
	}
	var youngest uint64
	for range cap(ids) {
		youngest = max(youngest, <-ids)
	}

	found := stackOf(youngest)
	require.NotNil(t, found)
	assert.Contains(t, found.text, "created by sync.(*WaitGroup).Go")

	before := pauses()
	assert.Nil(t, stackOf(1<<60))
	assert.Equal(t, before+1, pauses())
}

// pauses counts the times that the process was stopped for anything but the garbage collector.
func pauses() (n uint64) {
	sample := []runtimemetrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	runtimemetrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}
