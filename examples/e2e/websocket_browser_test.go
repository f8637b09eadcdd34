package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// wsScript has a short text and a long one echoed, closes, and tells what it saw.
const wsScript = `new Promise(resolve => {
	const sent = ["héllo", "😀".repeat(300000)], seen = [];
	const ws = new WebSocket(%q);
	ws.onopen = () => sent.forEach(text => ws.send(text));
	ws.onmessage = e => {
		if (seen.push(e.data === sent[seen.length] ? "echo" : "other") === sent.length) ws.close(4001, "done");
	};
	ws.onclose = e => resolve([...seen, ws.extensions.split(";")[0], e.code, e.reason, e.wasClean].join());
})`

func TestWebSocketInChromium(t *testing.T) {
	browser := rig.Browser(t, chromedp.IgnoreCertErrors)
	onBothWSSchemes(t, func(t *testing.T, s wsServer) {
		for page, want := range map[string]string{
			s.origin: "echo,echo,permessage-deflate,4001,done,true",
			strings.Replace(s.origin, "127.0.0.1", "localhost", 1): ",1006,,false",
		} {
			require.NoError(t, chromedp.Do(browser, chromedp.Navigate(page)))
			got, err := chromedp.Run(browser, chromedp.Evaluate[string](fmt.Sprintf(wsScript, s.url()), chromedp.EvalAwaitPromise))
			require.NoError(t, err)
			assert.Equal(t, want, got, "from %s", page)
		}
	})
}
