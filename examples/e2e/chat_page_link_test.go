package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

func TestChatPageShowsALineAsPendingAndClearsTheDoubtIfItArrived(t *testing.T) {
	c := startPrivateChat(t)
	c.link.LoseDownloads()
	c.otter.enter("secret")
	c.otter.press(kb.Escape)
	c.otter.enter("public")
	c.fox.hear("otter (to fox): secret", "otter: public")
	c.link.LoseUploads()
	c.otter.enter("lost")
	c.otter.shows("#log .pending", "Sending to fox: secret", "Sending: public", "Sending: lost")

	c.otter.reconnect(c.link)
	c.otter.shows("#log .pending, #log .unsent", "This may not have been sent: lost Edit Discard")
	c.otter.shows("#log .said .text", "public")
	c.otter.shows("#log .private .text", "secret")
}

func TestChatPageKeepsTryingAFullServer(t *testing.T) {
	server := startChat(t, "-max-members", "1")
	fox := server.enter("fox", "den")
	page := chatPage{t, rig.Tab(t)}
	page.do(chromedp.Navigate("http://" + server.http))
	page.shows("#offline-text", "Not connected, as the server is full: its limit is 1 member. Trying again…")
	fox.say("/quit")
	page.isCalled(`guest\d+`)
	page.shows("#offline-text, #log .refusal")
}

func TestChatPageKeepsTheSlashesOfPastedText(t *testing.T) {
	otter, _, fox := openChatOverLink(t)
	for _, text := range []string{"// a comment", "//go:embed page", "/// three", "/usr/bin/go is old"} {
		otter.paste(text)
		otter.enter("")
		fox.hear("otter: " + text)
	}
}

func TestChatPageHasRoomForAFingerOnEveryControl(t *testing.T) {
	c := startPrivateChat(t)
	c.otter.enter("secret")
	c.otter.shows("#log .private .text", "secret")
	c.otter.press("a draft" + kb.Escape)
	for _, width := range []int64{320, 1024} {
		c.otter.do(rig.Resize(width, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))
		c.otter.await(`(() => {
			const hidden = [...document.querySelectorAll("[hidden]")], panels = [...document.querySelectorAll("dialog")];
			hidden.forEach(e => e.hidden = false);
			panels.forEach(e => e.show());
			const boxes = [...document.querySelectorAll("button, input")].filter(e => e.checkVisibility()).map(e => e.getBoundingClientRect());
			panels.forEach(e => e.close());
			return boxes.length > 15 && boxes.every(box => box.width >= 44 && box.height >= 44);
		})()`)
	}
}

func TestChatPageWorksThroughTheProxyWithTLS(t *testing.T) {
	server, cert := startChat(t), rig.NewCertificate(t)
	fox := server.enter("fox", "den")
	link := rig.NewLink(t, server.http)
	_, addr := rig.Serve(t, "cmd/evloop", "proxy", "-to", "http://"+link.Addr, "-cert", cert.CertFile, "-key", cert.KeyFile)
	otter := chatPage{t, rig.Browser(t, chromedp.IgnoreCertErrors)}
	otter.do(chromedp.EmulateViewport(1280, 720), chromedp.Navigate("https://"+addr+"/#den"))
	otter.isCalled(`guest\d+`)
	otter.enter("/nick otter")
	otter.enter("héllo")
	fox.hear("otter: héllo")
	fox.say("/msg otter psst")
	otter.shows("#who .label", "fox", "otter")
	otter.click("#log .private .author")

	otter.reconnect(link)
	otter.reload()
	otter.enter("secret")
	fox.hear("fox (to otter): psst", "otter (to fox): secret")
	otter.shows("#log .text", "héllo", "psst", "secret")

	otter.enter("/quit")
	otter.shows("#offline-text", "You are not in the chat.")
	otter.shows("#log .pending, #log .unsent")
}
