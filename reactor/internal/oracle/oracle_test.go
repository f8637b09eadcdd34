package oracle_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/reactortest"
)

var otherCorpus = flag.String("corpus", "", "run this gzipped `file` of recorded programs instead of those in testdata")

type recording struct {
	Name    string
	Program []*op
	Expect  []string
}

func TestCallbacksRunInNodesOrder(t *testing.T) {
	for _, r := range corpus(t) {
		t.Run(r.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { assert.Equal(t, r.Expect, logOf(t, r.Program)) })
		})
	}
}

func logOf(t *testing.T, program []*op) []string {
	l := reactortest.New(t, reactor.WithErrorHandler(func(err error) {
		// A program may leave its own rejections unhandled, but it never panics.
		assert.ErrorIs(t, err, promise.ErrUnhandled)
		assert.False(t, errors.As(err, new(*reactor.PanicError)), "%v", err)
	}))
	in := newInterpreter(l)
	in.run(program)
	require.NoError(t, l.Run(t.Context()))
	return in.log
}

func corpus(t *testing.T) []recording {
	if *otherCorpus != "" {
		return load(t, *otherCorpus)
	}
	all := slices.Concat(load(t, "testdata/core.jsonl.gz"), load(t, "testdata/promises.jsonl.gz"), load(t, "testdata/async.jsonl.gz"))
	require.Equal(t, 1420, len(all), "the number of programs")
	return all
}

func load(t *testing.T, path string) (all []recording) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)

	lines := json.NewDecoder(text)
	lines.DisallowUnknownFields()
	for lines.More() {
		var r recording
		require.NoError(t, lines.Decode(&r))
		all = append(all, r)
	}
	require.NotEmpty(t, all)
	return all
}
