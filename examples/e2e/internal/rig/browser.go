package rig

import (
	"cmp"
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// browserLifetime ends a test that waits for something which a page never shows.
const browserLifetime = 2 * time.Minute

// Browser starts headless Chromium, which can reach 127.0.0.1 and localhost alone, and returns the context
// of its first tab; [chromedp.NewContext] opens more. The variable CHROMIUM names another binary.
func Browser(t testing.TB, extra ...chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), browserLifetime)
	t.Cleanup(cancel)
	ctx, stop := launch(ctx, t, extra...)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")), "starting Chromium")
	return ctx
}

// shared is the browser of all tabs. Main stops it.
var shared struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error // of starting it
}

// Tab is a quicker [Browser]: a tab, with storage of its own, in a browser that all tests share.
func Tab(t testing.TB) context.Context {
	t.Helper()
	shared.once.Do(func() {
		shared.ctx, shared.stop = launch(context.Background(), t)
		shared.err = chromedp.Do(shared.ctx)
	})
	require.NotNil(t, shared.ctx, "an earlier test found no Chromium")
	require.NoError(t, shared.err, "starting Chromium")
	ctx, cancel := chromedp.NewContext(shared.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, browserLifetime)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")), "opening a tab")
	return ctx
}

func launch(ctx context.Context, t testing.TB, extra ...chromedp.ExecAllocatorOption) (_ context.Context, stop func()) {
	t.Helper()
	// chromedp gives it an empty profile, and turns the sandbox off only for root, who cannot have one.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(Tool(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium"))),
		chromedp.WSURLReadTimeout(2*Patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, append(options, extra...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	return ctx, func() {
		closeTab()
		stopProcess()
	}
}

func stopSharedBrowser() {
	if shared.stop != nil {
		shared.stop()
	}
}
