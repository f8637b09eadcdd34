package rig

import (
	"context"
	"fmt"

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
		_, err = chromedp.TapXY(at.X, at.Y)(ctx, tab)
		return err
	})
}
