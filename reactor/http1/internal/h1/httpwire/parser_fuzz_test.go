package httpwire

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// seedStreams gives each request of the parser's tables, followed by a good one.
func seedStreams(add func(stream []byte)) {
	for _, c := range wellFormed {
		add([]byte(c.input + getHead + "\r\n"))
	}
	for _, c := range illFormed {
		add([]byte(c.input + getHead + "\r\n"))
	}
}

func FuzzSplitInputAgreesWithWhole(f *testing.F) {
	seedStreams(func(stream []byte) { f.Add(stream, uint64(len(stream))) })
	f.Fuzz(func(t *testing.T, stream []byte, seed uint64) {
		want, wantErr := parseStream(stream, smallLimits(), every(len(stream)))
		random := rand.New(rand.NewPCG(seed, 0))
		for _, sizes := range []func() int{every(1), func() int { return 1 + random.IntN(40) }} {
			got, err := parseStream(stream, smallLimits(), sizes)
			require.Equal(t, wantErr, err)
			require.Equal(t, want, got)
		}
	})
}

func FuzzRequestsEndWhereNetHTTPEndsThem(f *testing.F) {
	seedStreams(func(stream []byte) { f.Add(stream) })
	f.Fuzz(func(t *testing.T, stream []byte) {
		ours, _ := parseStream(stream, smallLimits(), every(len(stream)))
		source := bytes.NewReader(stream)
		reader := bufio.NewReader(source)
		for _, want := range ours {
			// ReadRequest leaves it to its server to skip empty lines.
			for next, _ := reader.Peek(1); bytes.ContainsAny(next, "\r\n"); next, _ = reader.Peek(1) {
				_, _ = reader.Discard(1)
			}
			theirs, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			body, err := io.ReadAll(theirs.Body)
			if err != nil {
				return
			}
			require.Equal(t, want.end, len(stream)-source.Len()-reader.Buffered())
			require.Equal(t, want.method, theirs.Method)
			require.Equal(t, want.target, theirs.RequestURI)
			require.Equal(t, want.body, string(body))
		}
	})
}
