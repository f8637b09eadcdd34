package rig

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
)

// A Point is a place in a page's viewport.
type Point struct{ X, Y float64 }

// poll waits until a JavaScript function gives a value that is not null or false.
func poll[T any](function string, args ...any) chromedp.Action[T] {
	return chromedp.PollFunction[T](function, chromedp.WithPollingArgs(args...),
		chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(Patience))
}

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
func Middle(selector string) chromedp.Action[Point] { return poll[Point](middleScript, selector) }

// guardScript keeps the page from seeing a click that misses its element, and notes whether one has hit.
const guardScript = `{
	const guard = window.clickGuard = { hit: false, done: new AbortController() };
	for (const type of ["mousedown", "mouseup", "click"]) addEventListener(type, event => {
		if (guard.hit) return;
		if (document.querySelector(%q)?.contains(event.target)) return void (guard.hit = type === "click");
		event.preventDefault();
		event.stopImmediatePropagation();
	}, { capture: true, signal: guard.done.signal });
}`

// Click clicks the first element that selector matches, once. If the page moves or replaces the element just before
// the click, that click has no effect, and another is aimed. [chromedp.Click] would fail, or click something else.
func Click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
			hit, err := tryClick(ctx, tab, selector)
			if err != nil {
				return fmt.Errorf("clicking %s: %w", selector, err)
			}
			if hit {
				return nil
			}
		}
		return fmt.Errorf("no click reached %s", selector)
	})
}

func tryClick(ctx context.Context, tab *chromedp.Target, selector string) (hit bool, err error) {
	at, err := Middle(selector)(ctx, tab)
	if err != nil {
		return false, err
	}
	if _, err := chromedp.Evaluate[chromedp.Void](fmt.Sprintf(guardScript, selector))(ctx, tab); err != nil {
		return false, err
	}
	if _, err := chromedp.MouseClickXY(at.X, at.Y)(ctx, tab); err != nil {
		return false, err
	}
	return chromedp.Evaluate[bool](`clickGuard.done.abort(), clickGuard.hit`)(ctx, tab)
}
