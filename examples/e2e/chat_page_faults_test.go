package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// openChatOverLink returns otter, who is in #den on a link that can fail, and fox, who is there on a terminal.
func openChatOverLink(t *testing.T) (otter chatPage, link *rig.Link, fox chatMember) {
	otter, link, fox, _ = openChatOverLinkTo(t)
	return otter, link, fox
}

// openChatOverLinkTo returns the server too.
func openChatOverLinkTo(t *testing.T) (otter chatPage, link *rig.Link, fox chatMember, server chatServer) {
	server = startChat(t)
	fox, link = server.enter("fox", "den"), rig.NewLink(t, server.http)
	server.http = link.Addr
	otter = openChat(t, server, "den")
	otter.enter("/nick otter")
	otter.shows("#who .label", "fox", "otter")
	return otter, link, fox, server
}

func (p chatPage) holds(field, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q).value === %q", field, text))
}

func (p chatPage) isCalled(name string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`document.querySelector("#line").placeholder.match(/ as %s$/)`, name))
}

// comeOnline tells the page that the network has changed, as the browser would.
func (p chatPage) comeOnline() {
	p.do(chromedp.Evaluate[chromedp.Void](`void dispatchEvent(new Event("online"))`))
}

func TestChatPageMarksALineThatWasLostWhileOthersArrived(t *testing.T) {
	otter, link, fox := openChatOverLink(t)
	otter.enter("\u200f")
	otter.enter("arrives")
	fox.hear("otter: arrives")
	link.LoseUploads()
	otter.enter("lost")
	otter.enter("lost too")
	fox.say("meanwhile")
	otter.shows("#log .text", "arrives", "meanwhile")
	link.Cut()
	otter.shows("#log .unsent bdi", "lost", "lost too")

	otter.shows("#offline-text")
	otter.do(rig.Click("#log .unsent button"))
	otter.enter("")
	fox.hear("otter: lost")
}

func TestChatPageKeepsALineThatMeetsTheServersEnd(t *testing.T) {
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		server := startChat(t)
		page := openChat(t, server, "")
		server.Freeze()
		page.enter("last words")
		page.holds("#line", "")
		server.Signal(end)
		_ = syscall.Kill(server.Pid(), syscall.SIGCONT) // it may have gone
		page.shows("#offline-text", "Not connected. Trying again…")
		page.await(`[...document.querySelectorAll("#log .text, #log .unsent bdi")].some(e => e.textContent === "last words")`)
	}
}

func TestChatPageKeepsWhatIsRefused(t *testing.T) {
	page := openChat(t, startChat(t), "")
	page.enter("/mgs fox hello")
	page.holds("#line", "/mgs fox hello")
	page.enter("/msg nobody hello")
	page.holds("#line", "/msg nobody hello")
	page.shows("#log .unsent bdi", "/mgs fox hello", "/msg nobody hello")

	for field, typed := range map[string]string{"#new-room": "book club", "#name": "red fox"} {
		page.tabTo(field)
		page.enter(typed)
		page.await(fmt.Sprintf(`document.querySelector("#log").textContent.includes('"%s" cannot be a name')`, typed))
		page.holds(field, typed)
	}
	page.tabTo("#new-room")
	page.enter("books")
	page.shows("#room", "books")
	page.holds("#new-room", "")

	// However many of these are too fast, each is either said or kept.
	page = openChat(t, startChat(t, "-rate", "1"), "")
	page.do(chromedp.Evaluate[chromedp.Void](`for (const text of ["1", "2", "3"]) { line.value = text; compose.requestSubmit(); }`))
	page.shows("#log .text, #log .unsent bdi", "1", "2", "3")
	page.holds("#line", "2")
}

func TestChatPagePanelsOnAPhoneCoverWhatIsBehindThem(t *testing.T) {
	server := startChat(t)
	page := openChat(t, server, "")
	page.do(rig.Resize(375, 667, chromedp.EmulateMobile, chromedp.EmulateTouch), chromedp.KeyEvent("half a line"))
	openRooms := func() {
		page.do(rig.Tap("[aria-controls=rooms-panel]"))
		page.shows("#rooms .label", "lobby")
	}
	openRooms()
	for range 8 {
		page.do(chromedp.KeyEvent(kb.Tab))
		page.await(`!document.activeElement.closest("main")`)
	}
	send, err := chromedp.Run(page.ctx, chromedp.Evaluate[rig.Point](
		`(({ right, bottom }) => ({ X: right - 10, Y: bottom - 10 }))(send.getBoundingClientRect())`))
	require.NoError(t, err)
	page.do(chromedp.TapXY(send.X, send.Y))
	page.shows("#rooms .label")

	page.do(rig.Tap("#rename"))
	page.await(`document.activeElement.id === "name"`)
	page.enter("otter")
	page.shows("#own-name", "otter")
	page.holds("#line", "half a line")

	openRooms()
	page.do(rig.Resize(932, 430, chromedp.EmulateMobile, chromedp.EmulateTouch))
	page.await(`!document.querySelector(":modal")`)
	page.do(rig.Tap("#send"))
	page.shows("#log .text", "half a line")
}

func TestChatTabsKeepTheirOwnNames(t *testing.T) {
	first, link, fox := openChatOverLink(t)
	tab, closeTab := chromedp.NewContext(first.ctx)
	defer closeTab()
	second := chatPage{t, tab}
	second.do(chromedp.Navigate("http://" + link.Addr))
	second.isCalled(`guest\d+`)
	second.await(`document.querySelector("#rooms button")`) // which follows any error
	second.shows("#log .refusal")
	second.do(chromedp.Focus("#line"))
	second.enter("/nick stoat")
	second.isCalled("stoat")
	closeTab()

	first.reload()
	first.isCalled("otter")

	// A copy of a tab starts with the tab's storage.
	first.do(chromedp.Evaluate[chromedp.Void](`void (window.copy = open(location.href))`))
	first.await(`copy.document.querySelector("#own-name").textContent.startsWith("guest")`)
	first.await(`copy.document.querySelector("#rooms button") && !copy.document.querySelector(".refusal")`)
	first.do(chromedp.Evaluate[chromedp.Void](`copy.close()`))

	link.Die()
	first.enter("lost")
	first.press("a draft")
	first.reload()
	first.isCalled("otter")
	first.shows("#log .unsent bdi", "lost")
	first.enter("")
	fox.hear("otter: a draft")
}

func TestChatPageGetsPrivateLinesThatItsDeadLinkLost(t *testing.T) {
	t.Parallel()
	otter, link, fox := openChatOverLink(t)
	fox.say("/msg otter before")
	otter.shows("#log .private .text", "before")
	link.Die()
	fox.say("/msg otter during")
	fox.hear("fox (to otter): before", "fox (to otter): during")
	otter.tabTo("#name")
	otter.do(chromedp.KeyEvent("sto"))
	otter.comeOnline()
	otter.shows("#log .private .text", "before", "during")
	otter.holds("#name", "sto")

	link.Die()
	fox.say("/msg otter too late")
	fox.hear("fox (to otter): too late")
	link.IgnoreNew(true)
	link.Cut()
	for !strings.HasSuffix(fox.readLine("the returned line"), "may not have arrived: too late") {
		continue
	}
}

func TestChatPageGivesUpAnAttemptThatIsNotAnswered(t *testing.T) {
	t.Parallel()
	otter, link, _ := openChatOverLink(t)
	hang := func() {
		attempts := link.Accepted()
		link.IgnoreNew(true)
		link.Cut()
		require.Eventually(t, func() bool { return link.Accepted() > attempts }, rig.Patience, 10*time.Millisecond)
		link.IgnoreNew(false)
		otter.shows("#offline-text", "Not connected. Trying again…")
	}
	hang()
	otter.shows("#offline-text")

	hang()
	// With its timers gone, only the button can help.
	otter.do(chromedp.Evaluate[chromedp.Void](`for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id)`), rig.Click("#rejoin"))
	otter.shows("#offline-text")
}

func TestChatPageStaysPrivateUntilThatIsEnded(t *testing.T) {
	otter, _, fox := openChatOverLink(t)
	otter.do(rig.Click(`#who [value="fox"]`))
	for _, line := range []string{"one", "two", "/me three", "//four"} {
		otter.enter(line)
	}
	fox.hear("otter (to fox): one", "otter (to fox): two", "otter (to fox): /me three", "otter (to fox): //four")

	fox.say("/nick wolf")
	otter.shows("#recipient-name", "wolf")
	otter.enter("five")
	fox.hear("otter (to wolf): five")
	otter.do(chromedp.KeyEvent(kb.Escape))
	otter.shows("#recipient")
	otter.enter("to all")
	fox.hear("otter: to all")
}

func TestChatPageMarksTheLinesThatItMissed(t *testing.T) {
	otter, _, fox := openChatOverLink(t)
	var said []string
	stayAwayFor := func(lines int) {
		otter.enter("/join attic")
		otter.shows("#room", "attic")
		for range lines {
			said = append(said, strconv.Itoa(len(said)))
			fox.say(said[len(said)-1])
		}
		fox.say("/who")
		fox.awaitNotice("1 member")
		otter.enter("/join den")
	}
	stayAwayFor(100)
	otter.shows("#log .text, #log .gap", said...)
	stayAwayFor(100)
	otter.shows("#log .text, #log .gap", said...)
	stayAwayFor(150)
	said[249] = "Lines said while you were away are missing here"
	otter.shows("#log .text, #log .gap", append(said[:200], said[249:]...)...)
}

func TestChatPageTakesAPasteOfMarkupAndSetsArabicFromTheRight(t *testing.T) {
	otter, link, fox := openChatOverLink(t)
	connections := link.Accepted()
	fox.say(strings.Repeat(strings.Repeat("<", 4096)+"\n", 64) + strings.Repeat("مرحبا بالعالم ", 20) + "سلام")
	otter.await(`document.querySelectorAll("#log .text").length === 65`)
	otter.await(`(text => {
		const range = new Range();
		range.selectNodeContents(text);
		const rows = range.getClientRects();
		return rows.length > 1 && Math.abs(rows[rows.length - 1].right - text.getBoundingClientRect().right) < 1;
	})([...document.querySelectorAll("#log .text")].at(-1))`)
	require.Equal(t, connections, link.Accepted())
}
