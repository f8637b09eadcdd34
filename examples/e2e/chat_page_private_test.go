package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// A privateChat has otter on the page, writing to fox in private. wren is in the room too, and must hear nothing.
type privateChat struct {
	server    chatServer
	link      *rig.Link
	otter     chatPage
	fox, wren chatMember
}

func startPrivateChat(t *testing.T) privateChat {
	otter, link, fox, server := openChatOverLinkTo(t)
	wren := server.enter("wren", "den")
	otter.shows("#who .label", "fox", "otter", "wren")
	otter.click(`#who [value="fox"]`)
	otter.shows("#recipient-name", "fox")
	return privateChat{server, link, otter, fox, wren}
}

// requireNoLeak has otter speak to the room, which must be the first that m hears.
func (c privateChat) requireNoLeak(m chatMember) {
	m.t.Helper()
	c.otter.press(kb.Escape)
	c.otter.enter("to all")
	m.hear("otter: to all")
}

func (p chatPage) click(selector string) { p.t.Helper(); p.do(rig.Click(selector)) }

func (p chatPage) press(keys string) { p.t.Helper(); p.do(chromedp.KeyEvent(keys)) }

func (p chatPage) paste(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(p.t, err)
}

func (p chatPage) reload() {
	p.t.Helper()
	p.do(chromedp.Reload())
	p.await(`document.querySelector("#who button") && document.activeElement.id === "line"`)
}

// reconnect cuts the link, and waits until the page is back on a new one.
func (p chatPage) reconnect(link *rig.Link) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#who").replaceChildren()`))
	link.Cut()
	p.await(`document.querySelector("#who button")`)
}

func TestChatPageShowsAPrivateLineOnceIfOnlyItsAnswerIsLost(t *testing.T) {
	c := startPrivateChat(t)
	// The socket that sends the next line drops every answer.
	c.otter.do(chromedp.Evaluate[chromedp.Void](`{
		const send = WebSocket.prototype.send;
		WebSocket.prototype.send = function (line) {
			const receive = this.onmessage;
			this.onmessage = (message) => JSON.parse(message.data).kind === "answer" || receive(message);
			send.call(this, line);
		};
	}`))
	c.otter.enter("secret")
	c.otter.shows("#log .private .text", "secret")
	c.otter.reload()
	c.otter.shows("#log .private .text", "secret")
	c.otter.shows("#log .unsent")
}

func TestChatPageEditKeepsALostLinePrivate(t *testing.T) {
	for _, reload := range []bool{false, true} {
		t.Run(fmt.Sprint("reload=", reload), func(t *testing.T) {
			c := startPrivateChat(t)
			c.link.LoseUploads()
			c.otter.enter("secret")
			c.otter.press(kb.Escape)
			c.otter.reconnect(c.link)
			if reload {
				c.otter.reload()
			}
			c.otter.click("#log .unsent button")
			c.otter.enter("")
			c.otter.enter("another")
			c.fox.hear("otter (to fox): secret", "otter (to fox): another")
			c.requireNoLeak(c.wren)
		})
	}
}

func TestChatPageNeverHandsAPrivateDraftToAnotherAudience(t *testing.T) {
	for name, leave := range map[string]func(chatPage){
		"Escape":           func(p chatPage) { p.press(kb.Escape) },
		"Back to the room": func(p chatPage) { p.click("#end-private") },
		"another member":   func(p chatPage) { p.click(`#who [value="wren"]`) },
	} {
		t.Run(name, func(t *testing.T) {
			c := startPrivateChat(t)
			c.otter.press("secret")
			leave(c.otter)
			c.otter.enter("")
			c.requireNoLeak(c.wren)
			c.otter.reload()
			c.otter.shows("#log .unsent", "Not sent to fox: secret Edit Discard")
			c.otter.click("#log .unsent button")
			c.otter.enter("")
			c.fox.hear("otter: to all", "otter (to fox): secret")
		})
	}
}

func TestChatPageUndoDoesNotBringDeletedPrivateTextToTheRoom(t *testing.T) {
	c := startPrivateChat(t)
	c.otter.press("secret")
	c.otter.do(chromedp.Evaluate[chromedp.Void](`line.select()`))
	c.otter.press(kb.Backspace + kb.Escape)
	c.otter.do(chromedp.Evaluate[chromedp.Void](`void document.execCommand("undo")`))
	c.otter.enter("")
	c.requireNoLeak(c.wren)
}

func TestChatPageKeepsPastedBackspacesFromErasingTheRecipient(t *testing.T) {
	c := startPrivateChat(t)
	for range 4 {
		c.otter.paste("\b\b\b\b\x7f\x7f\x7f\x7f")
	}
	c.otter.enter("secret")
	c.fox.hear("otter (to fox): secret")
	c.requireNoLeak(c.wren)
}

func TestChatPageDraftsKeepTheirAudienceInAnotherRoom(t *testing.T) {
	c := startPrivateChat(t)
	moth := c.server.enter("moth", "lobby")
	c.otter.press("secret")
	c.otter.click(`#rooms [value="lobby"]`)
	c.otter.shows("#room", "lobby")
	c.otter.reload()
	c.otter.enter("")
	c.fox.hear("otter (to fox): secret")

	c.otter.press(kb.Escape + "for the lobby")
	c.otter.click(`#rooms [value="den"]`)
	c.otter.shows("#room", "den")
	c.otter.enter("")
	c.requireNoLeak(c.wren)
	c.otter.shows("#log .unsent")
	c.otter.enter("/join lobby")
	c.otter.click("#log .unsent button")
	c.otter.enter("")
	moth.hear("otter: for the lobby")
}

func TestChatPageWritesToAMemberAndNotToAName(t *testing.T) {
	c := startPrivateChat(t)
	c.link.LoseUploads()
	c.otter.press(kb.Escape)
	c.otter.enter("/msg Fox secret")
	c.otter.reconnect(c.link)
	c.fox.say("/nick wolf")
	c.fox.awaitNotice("you are now wolf")
	newFox := c.server.enter("fox", "den")
	c.otter.shows("#who .label", "fox", "otter", "wolf", "wren")

	c.otter.click("#log .unsent button")
	c.otter.shows("#recipient-name", "wolf")
	c.otter.enter("")
	c.fox.hear("otter (to wolf): secret")

	c.fox.say("/quit")
	newFox.awaitNotice("wolf left")
	newFox.say("/nick wolf")
	newFox.awaitNotice("you are now wolf")
	c.otter.enter("too late")
	c.otter.shows("#log .refusal", "the member whom that line is for has left the chat")
	c.requireNoLeak(newFox)
	c.otter.shows("#log .unsent bdi", "too late")
}

func TestChatPageIsTheSameRecipientAfterAReloadAndARestart(t *testing.T) {
	server := startChat(t, "-http", rig.ReserveAddr(t))
	otter, stoat := openChat(t, server, "den"), openChat(t, server, "den")
	stoat.enter("/nick stoat")
	otter.click(`#who [value="stoat"]`)
	stoat.reload()
	server.Signal(os.Kill)
	server.Wait()
	startChat(t, "-http", server.http).enter("fox", "den")
	stoat.await(`document.querySelector('#who [value="fox"]')`)
	otter.await(`document.querySelector('#who [value="fox"]')`)
	otter.enter("secret")
	stoat.shows("#log .private .text", "secret")
}

func TestChatPageKeepsPrivateLinesInEveryRoomAndRepliesToThem(t *testing.T) {
	otter, _, fox, server := openChatOverLinkTo(t)
	moth := server.enter("moth", "attic")
	fox.say("before")
	otter.shows("#log .text", "before")
	moth.say("/msg otter psst", "/nick owl")
	otter.shows("#log .text", "before", "psst")
	fox.say("after")
	otter.enter("/nonsense")
	otter.shows("#log .unsent bdi", "/nonsense")

	otter.reload()
	otter.shows("#log .text, #log .unsent bdi", "before", "psst", "after", "/nonsense")
	otter.click("#log .unsent button:last-child")
	otter.shows("#log .unsent")
	otter.click(`#rooms [value="lobby"]`)
	otter.shows("#log .text", "psst")
	otter.shows("#conversations .label", "moth")

	otter.click("#log .private .author")
	otter.enter("one")
	otter.press(kb.Escape)
	otter.click("#conversations button")
	otter.enter("two")
	moth.hear("moth (to otter): psst", "otter (to owl): one", "otter (to owl): two")
	otter.shows("#conversations .label", "owl")
}

func TestChatPageKeepsAClickOnAnEntryThatChangesUnderIt(t *testing.T) {
	otter, _, fox, _ := openChatOverLinkTo(t)
	fox.say("/msg otter psst")
	otter.shows("#conversations .label", "fox")
	at, err := chromedp.Run(otter.ctx, rig.Middle("#conversations button"))
	require.NoError(t, err)

	otter.do(chromedp.MouseEvent(chromedp.MousePressed, at.X, at.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	fox.say("/nick vixen")
	otter.shows("#conversations .label", "vixen")
	otter.do(chromedp.MouseEvent(chromedp.MouseReleased, at.X, at.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	otter.shows("#recipient-name", "vixen")
}
