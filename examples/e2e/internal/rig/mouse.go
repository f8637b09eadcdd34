package rig

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
)

// A Point is a place in a page's viewport.
type Point struct{ X, Y float64 }

// middleScript gives null until the element is shown, and nothing covers its middle.
const middleScript = `selector => {
	const element = document.querySelector(selector);
	if (!element?.checkVisibility()) return null;
	element.scrollIntoViewIfNeeded();
	const [box] = element.getClientRects();
	const x = box.x + box.width / 2, y = box.y + box.height / 2;
	return element.contains(document.elementFromPoint(x, y)) ? { x, y } : null;
}`

// Middle waits until the first element that selector matches can be clicked, and returns where.
func Middle(selector string) chromedp.Action[Point] {
	return chromedp.PollFunction[Point](middleScript, chromedp.WithPollingArgs(selector),
		chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(Patience))
}

// Click clicks where the first element that selector matches is, as a user does. [chromedp.Click] holds on
// to the element between its steps, and so fails if the page draws it again just then.
func Click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		at, err := Middle(selector)(ctx, tab)
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", selector, err)
		}
		_, err = chromedp.MouseClickXY(at.X, at.Y)(ctx, tab)
		return err
	})
}
