package e2e

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/inspect"
)

type inspectorPage struct {
	t   *testing.T
	tab context.Context
}

// openInspector fails the test, at its end, if anything has appeared in the browser's console.
func openInspector(t *testing.T, url string) inspectorPage {
	t.Helper()
	p := inspectorPage{t, rig.Tab(t)}
	console := chromedp.Console(p.tab)
	t.Cleanup(func() {
		const last = "end of the test"
		p.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("console.log(%q)", last)))
		for message, err := range console {
			require.NoError(t, err)
			if message.Text == last {
				return
			}
			if !strings.Contains(message.Text, "net::ERR_") { // a program that a test has stopped
				t.Errorf("console: %s", message)
			}
		}
	})
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return p
}

func (p inspectorPage) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.tab, steps...))
}

// text joins the texts of the elements that match selector and are shown.
func (p inspectorPage) text(selector string) string {
	p.t.Helper()
	text, err := p.tryText(selector)
	assert.NoError(p.t, err)
	return text
}

// tryText fails while the page is loading again.
func (p inspectorPage) tryText(selector string) (string, error) {
	return chromedp.Run(p.tab, chromedp.Evaluate[string](fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("\n")`, selector)))
}

func (p inspectorPage) await(selector, pattern string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		text, err := p.tryText(selector)
		assert.NoError(t, err)
		assert.Regexp(t, pattern, text)
	}, rig.Patience, 50*time.Millisecond, selector)
}

func (p inspectorPage) fitsAPhone() {
	p.t.Helper()
	p.do(rig.Resize(360, 740))
	width, err := chromedp.Run(p.tab, chromedp.Evaluate[int]("document.documentElement.scrollWidth"))
	require.NoError(p.t, err)
	assert.LessOrEqual(p.t, width, 360)
}

func TestInspectorPageShowsLiveFiguresAndReplays(t *testing.T) {
	addr, url := inspectedServer(t)
	page := openInspector(t, url)
	page.await("#status", "^Live$")
	page.await("#ring .lit, #now-kind", "^poll\nasleep$")
	page.await("#alive li", "^1 listener$")

	rig.Start(t, rig.Tool(t, "wrk"), "-t1", "-c32", "-d90s", "http://"+addr+"/delay?ms=5")
	page.await("#connections", "^32$")
	page.await("#count-sockets", "^33$")
	page.await("#count-timers", "^[1-9]")
	page.await("#bytes", `^[1-9].* [kM]B/s$`)
	page.await("#lag", "^[1-9].* [µm]s$")
	page.await("#utilisation", "^[1-9][0-9]*%$")
	page.await("#slowest", `main\.\S*delay`)
	page.await("#turns-note", "^[0-9]+ turns?, ")

	page.do(chromedp.KeyEvent("p"))
	page.await("#status", "^Step ")
	paused, calls := page.text("#status"), page.text("#slowest")
	require.Eventually(t, func() bool { return page.text("#slowest") != calls }, rig.Patience, 50*time.Millisecond, "the loop must run on")
	assert.Equal(t, paused, page.text("#status"))
	assert.Equal(t, "pending", page.text("#ring .lit"))
	page.do(chromedp.KeyEvent(kb.ArrowRight))
	assert.NotEqual(t, paused, page.text("#status"))
	page.do(chromedp.KeyEvent(kb.ArrowLeft))
	assert.Equal(t, paused, page.text("#status"))
	page.do(rig.Click("#play"))
	require.Eventually(t, func() bool { return page.text("#status") != paused }, rig.Patience, 50*time.Millisecond, "the replay must move")
	page.fitsAPhone()
	page.do(rig.Click("#pause"))
	page.await("#status", "^Live$")
}

func TestInspectorPageStepsThroughThePhasesLesson(t *testing.T) {
	lesson := rig.Start(t, rig.Build(t, "cmd/evloop"), "lesson", "phases", "-inspect", "0")
	page := openInspector(t, inspectorURL(lesson))
	page.await("#status", `^Step 1 of \d+$`)

	var ran []string
	for before := ""; before != page.text("#status"); page.do(chromedp.KeyEvent(kb.ArrowRight)) {
		before = page.text("#status")
		if page.text("#now-name") == "" {
			continue
		}
		kind := page.text("#now-kind")
		ran = append(ran, page.text("#ring .lit")+" "+kind)
		printed := strings.Fields(page.text("#output .printing"))
		require.NotEmpty(t, printed, kind)
		assert.Contains(t, page.text("#code .printing"), printed[0], "the lit line is the one that printed")
		if kind == "OnData" {
			assert.Regexp(t, `(?s)^func [^\n]* OnData\(.*\n}$`, page.text("#code .running"))
			assert.Equal(t, "1\n1\n1\n1", page.text("#queues output"))
		}
	}
	assert.Equal(t, []string{
		"pending OnOpen", "idle hook", "prepare hook", "poll OnData", "poll tick", "poll microtask",
		"check immediate", "check tick", "close OnClose", "timers timeout",
	}, ran)
	page.fitsAPhone()
}

// inspectedLoops makes n loops in this process, and runs the last one, which begins with first.
func inspectedLoops(t *testing.T, n int, cfg inspect.Config, first func(*reactor.Loop)) (url string) {
	t.Helper()
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	in, err := inspect.Listen("0", &cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, in.Close()) })
	var l *reactor.Loop
	for range n {
		made, err := reactor.New(in.Option())
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, made.Close()) })
		l = made
	}
	first(l)
	ended := make(chan error)
	go func() { ended <- l.Run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return in.URL()
}

func waitOnTheLoop(ctx context.Context) { <-ctx.Done() }

func TestInspectorPageNamesTheFunctionThatALoopIsStuckIn(t *testing.T) {
	stuck, release := context.WithCancel(t.Context())
	defer release()
	page := openInspector(t, inspectedLoops(t, 2, inspect.Config{}, func(l *reactor.Loop) {
		l.SetImmediate(func() { waitOnTheLoop(stuck) })
	}))
	page.await("#alert", "^Loop 1 is stuck")
	page.do(rig.Click("#loops .stuck"))
	page.await("#alert", `^Blocked by e2e\.TestInspectorPageNames.* \(immediate\), in e2e\.waitOnTheLoop at inspect_page_test\.go:`)
	assert.Equal(t, "check", page.text("#ring .lit"))
	page.do(rig.Click("#stalls summary"))
	page.await("#stalls pre", `e2e\.waitOnTheLoop\(`)
	page.fitsAPhone()

	release()
	page.await("#alert", "^$")
	page.await("#stalls summary", "in all")
}

func TestInspectorPageNamesStarvation(t *testing.T) {
	page := openInspector(t, inspectedLoops(t, 1, inspect.Config{MetricsOnly: true}, func(l *reactor.Loop) {
		var again func()
		again = func() {
			if t.Context().Err() == nil {
				l.NextTick(again)
			}
		}
		l.NextTick(again)
	}))
	page.await("#alert", `^Starvation: ticks keep queueing more, such as e2e\.TestInspectorPageNamesStarvation`)
	page.await("#timeline", "Recording is off")
}

func TestInspectorPageShowsMarkupAsText(t *testing.T) {
	const markup = `<b id="made">&amp;</b>`
	in, err := inspect.Listen("0", &inspect.Config{Lesson: &inspect.Lesson{Title: markup, Code: "x // " + markup}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, in.Close()) })
	in.Print(markup)

	page := openInspector(t, in.URL())
	page.await("#status", "^Step 1 of 1$")
	assert.Equal(t, markup+"\nx // "+markup+"\n"+markup, page.text("#title, #code, #output"))
	assert.Empty(t, page.text("#made"))
}
