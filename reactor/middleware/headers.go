package middleware

import (
	"iter"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

// itemsOf yields the items of a comma-separated header, from all of its lines.
func itemsOf(headers iter.Seq2[string, string], name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for found, list := range headers {
			if !strings.EqualFold(found, name) {
				continue
			}
			for item := range strings.SplitSeq(list, ",") {
				item = strings.TrimSpace(item)
				if item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

func lists(header http1.Fields, name, token string) bool {
	return containsFold(slices.Collect(itemsOf(header.All(), name)), token)
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}

// addVary tells caches that the reply depends on a header of the request, unless it says so already.
func addVary(header *http1.Fields, name string) {
	if !lists(*header, "Vary", name) && !lists(*header, "Vary", "*") {
		header.Add("Vary", name)
	}
}

// answer ends a reply with one line of text.
func answer(w *http1.Response, status int, line string) {
	w.SetStatus(status)
	w.SetHeader("Content-Type", "text/plain; charset=utf-8")
	w.SetHeader("Cache-Control", "no-store")
	_, _ = w.WriteString(line + "\n") // It fails only if the client has gone.
	w.End()
}
