package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/inspect"
)

// valueOf evaluates a JavaScript expression in the page.
func valueOf[T any](p inspectorPage, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.tab, chromedp.Evaluate[T](expression))
	require.NoError(p.t, err)
	return value
}

// isInView reports whether all of an element is in the window.
func (p inspectorPage) isInView(selector string) bool {
	p.t.Helper()
	return valueOf[bool](p, fmt.Sprintf(`(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight + 1)(
		document.querySelector(%q).getBoundingClientRect())`, selector))
}

// A stuckLog takes no line until its context ends.
type stuckLog struct{ context.Context }

func (l stuckLog) Write(line []byte) (int, error) {
	<-l.Done()
	return len(line), nil
}

func waitSomewhereElse(ctx context.Context) { <-ctx.Done() }

// The watchdog is held up in its first warning, so it never looks again. The page has to look for itself.
func TestInspectorPageNamesWhereAStuckCallbackIsNow(t *testing.T) {
	first, moveOn := context.WithCancel(t.Context())
	cfg := inspect.Config{Logger: slog.New(slog.NewTextHandler(stuckLog{t.Context()}, nil))}
	page := openInspector(t, inspectedLoops(t, 1, cfg, func(l *reactor.Loop) {
		l.SetImmediate(func() {
			waitOnTheLoop(first)
			waitSomewhereElse(t.Context())
		})
	}))
	page.await("#alert", `in e2e\.waitOnTheLoop`)
	moveOn()
	page.await("#alert", `in e2e\.waitSomewhereElse`)
}

func TestInspectorPageDoesNotCountAStuckImmediateAsQueued(t *testing.T) {
	page := openInspector(t, inspectedLoops(t, 1, inspect.Config{}, func(l *reactor.Loop) {
		l.SetImmediate(func() { waitOnTheLoop(t.Context()) })
	}))
	page.await("#alert", "^Blocked")
	page.do(rig.Click("#pause"))
	page.await("#story", "It had not returned")
	assert.Equal(t, "0", page.text("#count-immediates"))
}

func TestInspectorPageDropsTheRecordingOfALoopThatIsNoLongerChosen(t *testing.T) {
	page := openInspector(t, inspectedLoops(t, 2, inspect.Config{}, func(l *reactor.Loop) { l.SetImmediate(func() {}) }))
	page.await("#status", "^Live$")
	page.do(rig.Click(`#loops [value="1"]`))
	page.await(`#loops [aria-pressed="true"]`, "^Loop 1")
	// The recording is held back until deliver is called. The page has dealt with it when the title changes.
	page.evaluate(`const online = fetch, released = new Promise(resolve => { window.deliver = resolve });
		void (fetch = async url => {
			if (!url.startsWith("recording")) return online(url);
			const recording = await (await online(url)).json();
			await released;
			setTimeout(() => { document.getElementById("title").textContent = "delivered" });
			return { ok: true, json: () => recording };
		})`)
	page.do(rig.Click("#pause"), rig.Click(`#loops [value="0"]`))
	page.await(`#loops [aria-pressed="true"]`, "^Loop 0")
	page.evaluate(`deliver()`)
	page.await("#title", "^delivered$")
	assert.Equal(t, "Live", page.text("#status"))
}

func TestInspectorNoticeStaysInViewOnAScrolledPage(t *testing.T) {
	addr := rig.ReserveAddr(t)
	program, _ := rig.Serve(t, "cmd/evloop", "serve", "-inspect", addr)
	page := openInspector(t, inspectorURL(program))
	page.do(rig.Resize(390, 664))
	page.await("#status", "^Live$")
	page.do(chromedp.KeyEvent("p"))
	page.await("#status", "^Step ")
	page.evaluate(`void scrollTo(0, 600)`)

	program.Signal(os.Kill)
	program.Wait()
	page.await("#notice", "^The program is not answering")
	assert.True(t, page.isInView("#notice"), "that the program has gone")
	rig.Serve(t, "cmd/evloop", "serve", "-inspect", addr)
	page.await("#notice", "This is the new one")
	assert.True(t, page.isInView("#notice"), "that it was restarted")
}

func TestInspectorAlertMovesNothingAndIsInView(t *testing.T) {
	var loop *reactor.Loop
	page := openInspector(t, inspectedLoops(t, 1, inspect.Config{}, func(l *reactor.Loop) {
		loop = l
		context.AfterFunc(t.Context(), l.Hold())
	}))
	page.await("#status", "^Live$")
	const top = `document.getElementById("loop").offsetTop`
	before := valueOf[int](page, top)
	require.NoError(t, loop.Post(func() { waitOnTheLoop(t.Context()) }))
	page.await("#alert", "^Blocked")
	assert.Equal(t, before, valueOf[int](page, top))
	assert.True(t, page.isInView("#alert"), "at the top")
	page.evaluate(`void scrollTo(0, 10000)`)
	assert.True(t, page.isInView("#alert"), "at the bottom")
}
