package websocket

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// An outcome is all that a decoder made of its input.
type outcome struct {
	frames []wireFrame
	err    string
}

// decode offers the input as the reactor would, in pieces whose sizes go round cuts.
func decode(t *testing.T, input, cuts []byte) (out outcome) {
	d := newDecoder(terms{maxMessage: offenceLimit})
	var pending []byte
	for i := 0; len(input) > 0; i++ {
		size := len(input)
		if len(cuts) > 0 {
			size = min(size, int(cuts[i%len(cuts)])+1)
		}
		pending, input = append(pending, input[:size]...), input[size:]
		for len(pending) > 0 {
			u, n, err := d.next(pending)
			if err != nil {
				out.err = err.Error()
				return out
			}
			if n == 0 {
				break
			}
			if pending = pending[n:]; u.op != opContinuation {
				out.frames = append(out.frames, wireFrame{0x80 | byte(u.op), string(u.payload)})
			}
			if u.op == opText || u.op == opBinary {
				d.held.release()
			}
		}
		if len(pending) >= 6+maxControl {
			t.Fatalf("%d bytes were left unconsumed", len(pending))
		}
	}
	return out
}

func FuzzWholeAndSplitInputAgree(f *testing.F) {
	f.Add(stream(conversation.said...), []byte{0})
	f.Add(stream(wireFrame{moreText, "€😀"[:4]}, wireFrame{last, "€😀"[4:] + letters(300)}), []byte{6, 0, 70})
	all := offences()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f.Add(all[name].input, []byte{0})
	}
	f.Fuzz(func(t *testing.T, input, cuts []byte) {
		whole, split := decode(t, input, nil), decode(t, input, cuts)
		if whole.err != split.err || !slices.Equal(whole.frames, split.frames) {
			t.Fatalf("whole: %#v\nsplit: %#v", whole, split)
		}
		for _, frame := range whole.frames {
			if len(frame.payload) > offenceLimit || frame.first == text && !utf8.ValidString(frame.payload) {
				t.Fatalf("delivered %#v", frame)
			}
			if frame.first != bye {
				continue
			}
			if status, err := parseStatus([]byte(frame.payload)); err == nil && string(status.payload()) != frame.payload {
				t.Fatalf("%q is echoed as %q", frame.payload, status.payload())
			}
		}
	})
}

func FuzzFragmentedTextIsJudgedAsAWhole(f *testing.F) {
	for _, msg := range []string{"", "aé€😀", "\xed\xa0\x80", "\xf0\x9f\x98", "\x80\x80\x80\x80", "é\xa9"} {
		f.Add(msg, uint8(0), []byte{2})
	}
	f.Fuzz(func(t *testing.T, msg string, fragment uint8, cuts []byte) {
		msg = msg[:min(len(msg), offenceLimit)]
		input := stream(wireFrame{moreText, ""})
		for piece := range slices.Chunk([]byte(msg), int(fragment)+1) {
			input = append(input, stream(wireFrame{more, string(piece)})...)
		}
		want := outcome{err: ErrInvalidUTF8.Error()}
		if utf8.ValidString(msg) {
			want = outcome{frames: []wireFrame{{text, msg}}}
		}
		require.Equal(t, want, decode(t, append(input, announce(last, 0)...), cuts))
	})
}

func TestUnmaskAtEveryLengthAndBreak(t *testing.T) {
	h, _, err := new(newDecoder(terms{})).parseHeader(announce(blob, 0))
	require.NoError(t, err)
	for size := range 150 {
		masked := mask(letters(size))
		for at := range size + 1 {
			got := make([]byte, size)
			applyMask(got[at:], masked[at:], applyMask(got, masked[:at], h.key))
			require.True(t, string(got) == letters(size), "%d bytes broken at %d", size, at)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	const read = 64 << 10
	for _, size := range []int{64, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			input := stream(wireFrame{blob, letters(size)})
			data, d := bytes.Clone(input), newDecoder(terms{maxMessage: size})
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				for piece := range slices.Chunk(data, read) {
					if _, n, err := d.next(piece); n != len(piece) {
						b.Fatal(n, err)
					}
				}
				d.held.release()
			}
		})
	}
}
