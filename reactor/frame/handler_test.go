package frame

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor"
)

func TestPauseHoldsBufferedMessagesUntilResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{react: func(c *reactor.Conn, _ []byte) { c.PauseRead() }}
		c := connect(t, Lines{}.Handler(r))
		c.send("a", "\nb\nc") // the last line is like the others, though it has no ending
		assert.NoError(t, c.CloseWrite())

		want := []string{"a", "b", "c", sawEOF}
		for i := range want {
			assert.Equal(t, want[:i+1], r.events)
			c.onLoop(r.conn.ResumeRead)
		}
	})
}

func TestClientThatDoesNotReadHoldsUpItsOwnMessages(t *testing.T) {
	const requests, replySize = 100, 32 << 10
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{react: func(c *reactor.Conn, _ []byte) { _, _ = c.Write(make([]byte, replySize)) }}
		c := connect(t, Lines{}.Handler(r))
		c.send(strings.Repeat("more\n", requests))
		assert.Less(t, len(r.events), 10)
		assert.Equal(t, requests*replySize, len(c.finish()))
	})
}

func TestNothingFollowsTheMessageThatCloses(t *testing.T) {
	for _, input := range []string{"quit\nmore\n", "quit"} {
		synctest.Test(t, func(t *testing.T) {
			r := &recorder{react: func(c *reactor.Conn, _ []byte) { _ = c.Close() }}
			c := connect(t, Lines{}.Handler(r))
			c.send(input)
			c.finish()
			assert.Equal(t, []string{"quit"}, r.events)
		})
	}
}

// wrapper stands for a user's handler around the framer. Its type cannot be compared.
type wrapper struct {
	reactor.Handler
	_ []byte
}

func TestNextHandlerGetsTheBytesThatFollow(t *testing.T) {
	for input, want := range map[string][]string{"binary\n\x02a\n": {"a\n", sawEOF}, "binary": {sawEOF}} {
		for _, wrapped := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				second := new(recorder)
				first := &recorder{react: func(c *reactor.Conn, _ []byte) { c.SetHandler(Prefixed{Width: 1}.Handler(second)) }}
				h := Lines{}.Handler(first)
				if wrapped {
					h = wrapper{Handler: h}
				}
				c := connect(t, h)
				c.send(input)
				c.finish()
				assert.Equal(t, []string{"binary"}, first.events)
				assert.Equal(t, want, second.events)
			})
		}
	}
}

func TestWrappedFramerDeliversEveryMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(recorder)
		connect(t, wrapper{Handler: Lines{}.Handler(r)}).send("a\nb\n")
		assert.Equal(t, []string{"a", "b"}, r.events)
	})
}

func TestAppendingToAMessageSparesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{react: func(c *reactor.Conn, msg []byte) { _, _ = c.Write(append(msg, "!!\n"...)) }}
		c := connect(t, Lines{}.Handler(r))
		c.send("a\nb\n")
		assert.Equal(t, "a!!\nb!!\n", c.finish())
	})
}

func TestKeptMessageIsNotOverwrittenByLaterInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept [][]byte
		c := connect(t, Lines{}.Handler(&recorder{react: func(_ *reactor.Conn, msg []byte) { kept = append(kept, msg) }}))
		c.send("first\n", "sec", "ond\n", "thi", "rd")
		c.finish()
		assert.Equal(t, [][]byte{[]byte("first"), []byte("second"), []byte("third")}, kept)
	})
}
