package rig

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// twoFrames resolves when the page has been drawn, and so has had its resize and media events.
const twoFrames = `new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(() => resolve())))`

// Resize gives the open page a screen of that size, and waits until the page has been drawn on it.
// [chromedp.EmulateViewport] alone can return before the page knows of the change.
func Resize(width, height int64, options ...chromedp.EmulateViewportOption) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		if _, err := chromedp.EmulateViewport(width, height, options...)(ctx, tab); err != nil {
			return err
		}
		size := fmt.Sprintf("(width: %dpx) and (height: %dpx)", width, height)
		if _, err := poll[bool](`size => matchMedia(size).matches`, size)(ctx, tab); err != nil {
			return fmt.Errorf("waiting for %s: %w", size, err)
		}
		_, err := chromedp.Evaluate[chromedp.Void](twoFrames, chromedp.EvalAwaitPromise)(ctx, tab)
		return err
	})
}

// Tap touches the first element that selector matches, which must not be moving.
func Tap(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		at, err := Middle(selector)(ctx, tab)
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", selector, err)
		}
		_, err = TapAt(at)(ctx, tab)
		return err
	})
}

// TapAt touches the screen and lets go. The browser times the touch itself: [chromedp.TapXY] waits for the page
// between the two, which on a busy machine makes a long press.
func TapAt(at Point) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, input.SynthesizeTapGesture, input.SynthesizeTapGestureParams{
			X: at.X, Y: at.Y, Duration: new(int64(0)), GestureSourceType: input.GestureSourceTypeTouch,
		})
		return err
	})
}
