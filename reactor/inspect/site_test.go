package inspect

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/frame"
	"github.com/evloop/evloop/reactor/reactortest"
)

func quickRoute() { time.Sleep(ms) }

func TestCallbackIsNamedAfterTheOwnerThatTookLongest(t *testing.T) {
	for name, routes := range map[string][]func(){
		"alone":      {blockForASecond},
		"first":      {blockForASecond, quickRoute, quickRoute},
		"in between": {quickRoute, blockForASecond, nothing, quickRoute},
		"last":       {quickRoute, blockForASecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t, Config{})
				b.SetImmediate(func() {
					for _, route := range routes {
						reactor.Attribute(b.Loop, route)
						route()
					}
				})
				b.SetImmediate(quickRoute)
				b.run(t)

				assert.Equal(t, []string{"check inspect.blockForASecond", "check inspect.quickRoute"}, callbacks(recording(t, b.in)))
				require.Len(t, b.log.reports(), 1)
				assert.Equal(t, "inspect.blockForASecond", b.log.reports()[0].Callback)
			})
		})
	}
}

func slowRouter() { time.Sleep(5 * ms) }

func TestEachRequestIsCountedOnceUnderItsLastHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		b.SetImmediate(func() {
			for _, handlers := range [][]func(){{nothing, quickRoute}, {blockForASecond}, {quickRoute}, {}, {}} {
				reactor.AttributeRequest(b.Loop, slowRouter)
				slowRouter()
				for _, handler := range handlers {
					reactor.Attribute(b.Loop, handler)
					handler()
				}
			}
		})
		b.run(t)

		counted := make(map[string][2]int)
		for _, s := range recording(t, b.in).Sites {
			if s.Calls > 0 {
				counted[s.Name] = [2]int{int(s.Calls), int(s.Longest / ms)}
			}
		}
		assert.Equal(t, map[string][2]int{
			"inspect.quickRoute": {2, 6}, "inspect.blockForASecond": {1, 1005}, "inspect.slowRouter": {2, 5},
		}, counted, "calls, and the longest in ms")
		assert.Equal(t, []string{"check inspect.blockForASecond"}, callbacks(recording(t, b.in)))
	})
}

func TestAttributingNothingOrOutsideACallbackChangesNoName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		reactor.Attribute(b.Loop, quickRoute)
		b.SetImmediate(func() {
			reactor.Attribute(b.Loop, new(chain))
			reactor.Attribute[func()](b.Loop, nil)
			reactor.Attribute[io.Reader](b.Loop, nil)
		})
		b.run(t)
		reactor.Attribute(b.Loop, quickRoute)
		assert.Equal(t, []string{"check inspect.(*chain)"}, callbacks(recording(t, b.in)))
	})
}

type lineReader struct{ frame.BaseHandler }

func (*lineReader) OnMessage(*reactor.Conn, []byte) {}

func TestFramedMessageIsNamedAfterItsHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{})
		ln, err := b.Listen("tcp", ":0", func() reactor.Handler { return frame.Lines{}.Handler(new(lineReader)) }, nil)
		require.NoError(t, err)
		go b.Run(t.Context()) //nolint:errcheck // the recording is the outcome
		c, err := reactortest.Dial(t, "tcp", ln.Addr().String())
		require.NoError(t, err)
		_, err = io.WriteString(c, "hello\n")
		require.NoError(t, err)
		synctest.Wait()
		assert.Contains(t, callbacks(recording(t, b.in)), "poll inspect.(*lineReader).OnMessage")
	})
}
