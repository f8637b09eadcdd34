package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

type chatPage struct {
	t   *testing.T
	ctx context.Context
}

func openChat(t *testing.T, s chatServer, room string) chatPage {
	p := chatPage{t, rig.Tab(t)}
	p.do(chromedp.EmulateViewport(1280, 720), chromedp.Navigate("http://"+s.http+"/#"+url.PathEscape(room)))
	p.await(`document.querySelector("#who button") && document.activeElement.id === "line"`)
	return p
}

func (p chatPage) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

// enter types a line wherever the focus is.
func (p chatPage) enter(line string) { p.do(chromedp.KeyEvent(line + kb.Enter)) }

func (p chatPage) await(condition string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		holds, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return holds
	}, rig.Patience, 20*time.Millisecond, condition)
}

// shows waits until the visible elements that a selector matches have exactly these texts.
func (p chatPage) shows(selector string, texts ...string) {
	p.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[[]string](script))
		assert.NoError(t, err)
		assert.Equal(t, strings.Join(texts, "\n"), strings.Join(got, "\n"), selector)
	}, rig.Patience, 20*time.Millisecond)
}

// tabTo presses Tab until the focus is on an element that the selector matches.
func (p chatPage) tabTo(selector string) {
	p.t.Helper()
	for range 20 {
		p.do(chromedp.KeyEvent(kb.Tab))
		there, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector)))
		require.NoError(p.t, err)
		if there {
			return
		}
	}
	require.FailNow(p.t, "Tab does not reach "+selector)
}

func TestChatPageTalksToATerminalByKeyboard(t *testing.T) {
	server := startChat(t)
	fox := server.enter("fox", "den")
	fox.say("earlier", "/who")
	fox.awaitNotice("1 member")

	page := openChat(t, server, "")
	page.shows("#rooms .label", "lobby", "den")
	page.tabTo(`#rooms [value="den"]`)
	page.enter("")
	page.shows("#log .text", "earlier")
	page.tabTo("#name")
	page.enter("otter")
	page.shows("#who .label", "fox", "otter")
	page.enter("héllo")
	fox.hear("otter: héllo")
	fox.say("/me waves")
	page.shows("#log .text", "earlier", "héllo", "fox waves")

	page.tabTo(`#who [value="fox"]`)
	page.enter("")
	page.enter("psst")
	fox.hear("otter (to fox): psst")
	page.shows("#log .private .text", "psst")
	page.do(chromedp.KeyEvent(kb.Escape))

	page.reload()
	page.shows("#log .text", "earlier", "héllo", "fox waves", "psst")
	page.shows("#who .label", "fox", "otter")
	page.tabTo("#new-room")
	page.enter("attic")
	page.shows("#room", "attic")
	page.shows("#log .text", "psst")

	page.enter("/quit")
	page.shows("#offline-text", "You are not in the chat.")
	page.tabTo("#rejoin")
	page.enter("")
	page.shows("#offline-text")
}

func TestChatPageShowsMarkupAsText(t *testing.T) {
	const script, image, spaced = "<script>alert(1)</script>", "<img/src=x/onerror=alert(1)>", `<img src=x onerror="alert(1)">`
	server := startChat(t)
	page := openChat(t, server, script)
	for _, c := range []struct{ name, room string }{{image, script}, {script, image}} {
		page.enter("/join " + c.room)
		page.shows("#room", c.room)
		member := server.enter(c.name, c.room)
		member.say(script, spaced, "/me "+image)
		page.shows("#log .text", script, spaced, c.name+" "+image)
		page.shows("#log .author", c.name, c.name, c.name)
		page.shows("#who li:first-child .label", c.name)
		page.shows("#rooms [aria-current=true] .label", c.room)
		page.await(fmt.Sprintf(`document.querySelector("#log").textContent.includes(%q)`, c.name+" joined #"+c.room))
		page.await(`document.scripts.length === 1 && document.images.length === 1`)
	}
	page.enter("/nick <img onerror>")
	page.shows("#log .refusal", `"<img onerror>" cannot be a name: it has a space`)

	page.await(`(() => { try { document.createElement("p").innerHTML = "<b>"; } catch { return true; } })()`)
	page.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
}

func TestChatPageReconnectsByItself(t *testing.T) {
	t.Parallel()
	server := startChat(t, "-http", rig.ReserveAddr(t))
	page := openChat(t, server, "den")
	page.enter("/nick otter")
	page.enter("before")
	page.shows("#log .text", "before")

	// A server that does not answer is what a dead network looks like.
	server.Freeze()
	page.enter("/who")
	page.shows("#log .unsent", "This may not have been sent: /who Edit Discard")
	server.Signal(syscall.SIGCONT)
	page.shows("#offline-text")
	page.shows("#who .label", "otter")
	page.shows("#log .text", "before")

	server.Signal(os.Kill)
	server.Wait()
	page.shows("#offline-text", "Not connected. Trying again…")
	page.enter("a draft")
	fox := startChat(t, "-http", server.http).enter("fox", "den")
	page.shows("#who .label", "fox", "otter")
	page.enter("")
	fox.hear("otter: a draft")
	page.shows("#log .text", "before", "a draft")
}

func TestChatPageOnAPhone(t *testing.T) {
	const atEnd = `(log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2)(document.querySelector("#log"))`
	server := startChat(t)
	page := openChat(t, server, "lobby")
	page.do(rig.Resize(320, 568, chromedp.EmulateMobile))
	wide := strings.Repeat("W", 32)
	member := server.enter(wide, wide)
	member.say(strings.Repeat("x", 4000))

	page.shows("#rooms .label")
	page.do(rig.Click("[aria-controls=rooms-panel]"))
	page.shows("#rooms .label", "lobby", wide)
	page.do(rig.Click("#rooms li:last-child button"))
	page.shows("#room", wide)
	page.shows("#rooms .label")
	page.await(atEnd)
	page.await(`innerWidth === 320 && ["html", "#log"].every(s => document.querySelector(s).scrollWidth <= 320)`)

	// Someone who is reading back stays where they are.
	page.tabTo("#log")
	page.do(chromedp.KeyEvent(kb.Home))
	page.await(`document.querySelector("#log").scrollTop === 0`)
	member.say("news")
	page.shows("#latest", "New messages ↓")
	page.do(rig.Click("#latest"))
	page.await(atEnd)

	for scheme, background := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(21, 25, 28)"} {
		_, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(t, err)
		page.await(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor === %q`, background))
	}
}
