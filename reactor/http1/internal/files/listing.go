package files

import (
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

const (
	listingStart = "<!doctype html>\n<meta name=\"viewport\" content=\"width=device-width\">\n<pre>\n"
	listingEnd   = "</pre>\n"
	// namesAtOnce is how many of a directory's entries are read in one call.
	namesAtOnce = 1024
)

// list returns a page that links to what dir holds.
func (d folder) list(dir entry) (*file, error) {
	names, err := d.namesIn(dir)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.TrimSuffix(a, "/"), strings.TrimSuffix(b, "/")) })
	var page strings.Builder
	page.WriteString(listingStart)
	for _, name := range names {
		fmt.Fprintf(&page, "<a href=\"%s\">%s</a>\n", relativeURL(name), html.EscapeString(name))
	}
	page.WriteString(listingEnd)

	// The copy drops the builder's spare room, which nobody would count.
	f := &file{users: 1, content: strings.Clone(page.String()), size: int64(page.Len()), contentType: "text/html; charset=utf-8", isListing: true}
	f.setDates(dir)
	return f, nil
}

// namesIn returns the names that may be listed. That of a directory ends in a slash.
func (d folder) namesIn(dir entry) (names []string, err error) {
	opened, err := d.open(dir)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	for {
		children, err := opened.ReadDir(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			switch name := child.Name(); {
			case d.hides(name), child.Type()&fs.ModeSymlink != 0 && d.leadsNowhere(path.Join(dir.path, name)):
			case child.IsDir():
				names = append(names, name+"/")
			default:
				names = append(names, name)
			}
		}
	}
}

func (d folder) leadsNowhere(link string) bool {
	_, err := d.find(link)
	return err != nil
}

// relativeURL escapes a name, so that no part of it is taken for a scheme, a query or a fragment.
func relativeURL(name string) string { return (&url.URL{Path: name}).String() }

// A slowListing writes a long listing as fast as the client takes it. Until then all of it counts as held.
type slowListing struct {
	x    *exchange.Exchange
	left string
}

func sendListing(x *exchange.Exchange, listing string) {
	l := &slowListing{x, listing}
	x.Delegate(l)
	x.Lend(len(listing))
	x.Flush()
	l.Drained()
}

// Drained implements [exchange.Delegate].
func (l *slowListing) Drained() {
	for l.x != nil && l.left != "" && !l.x.Full() {
		piece := l.left[:min(len(l.left), smallFile)]
		l.left = l.left[len(piece):]
		_, _ = l.x.Write([]byte(piece)) // A shared piece would keep the whole alive. Aborted tells of a failure.
	}
	if x := l.x; x != nil && l.left == "" {
		l.x = nil
		x.Undelegate()
		x.End()
	}
}

// Aborted implements [exchange.Delegate].
func (l *slowListing) Aborted(error) { l.x = nil }
