package route

import (
	"errors"
	"fmt"
	"go/token"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The kinds of a pattern's segments.
const (
	literal  = 'l'
	wildcard = 'w' // any one segment
	rest     = 'r' // all that is left, which may be only a last slash
	end      = 'e' // {$}: a last slash, and nothing after it
)

// A pattern is what Handle was given, taken apart.
type pattern struct {
	text     string
	host     string
	shape    shape
	literals []string // one for each segment, decoded; empty unless the segment is a literal
}

// A shape is a pattern without its host and the text of its literals.
type shape struct {
	method string // empty for any
	kinds  string // one for each segment
}

func parsePattern(text string) (pattern, error) {
	p, target := pattern{text: text}, text
	if blank := strings.IndexAny(text, " \t"); blank >= 0 {
		p.shape.method, target = text[:blank], strings.TrimLeft(text[blank:], " \t")
	}
	host, path, hasPath := strings.Cut(target, "/")
	switch method := p.shape.method; {
	case strings.ContainsFunc(method, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }):
		return p, fmt.Errorf("%q is not a method", method)
	case !hasPath || strings.Contains(host, "{"):
		return p, errors.New("its path must begin with a slash")
	case method != "" && method != http.MethodConnect && len(clean([]byte("/"+path))) <= len(path):
		return p, errors.New("its path is not clean, so no request can match it")
	}
	p.host = string(appendHostName(nil, []byte(host)))
	return p, p.parsePath(strings.Split(path, "/"))
}

func (p *pattern) parsePath(segments []string) error {
	var names []string
	for i, segment := range segments {
		isLast := i == len(segments)-1
		kind, text, err := parseSegment(segment, isLast)
		switch {
		case err != nil:
			return err
		case (kind == rest || kind == end) && !isLast:
			return fmt.Errorf("%s must come last", segment)
		case kind != literal && slices.Contains(names, text):
			return fmt.Errorf("two wildcards are named %s", text)
		case kind != literal:
			names, text = append(names, text), ""
		}
		p.shape.kinds += string(kind)
		p.literals = append(p.literals, text)
	}
	return nil
}

// parseSegment returns a segment's kind, and its decoded text or the name of its wildcard.
func parseSegment(segment string, isLast bool) (kind byte, text string, err error) {
	switch {
	case segment == "" && isLast:
		return rest, "", nil
	case segment == "{$}":
		return end, "", nil
	case !strings.Contains(segment, "{"):
		if decoded, err := url.PathUnescape(segment); err == nil {
			segment = decoded
		}
		return literal, segment, nil
	case segment[0] != '{' || segment[len(segment)-1] != '}':
		return 0, "", fmt.Errorf("a wildcard must be a whole segment, unlike %s", segment)
	}
	name, takesRest := strings.CutSuffix(segment[1:len(segment)-1], "...")
	switch {
	case !token.IsIdentifier(name) && !token.IsKeyword(name):
		return 0, "", fmt.Errorf("the name in %s must be a Go identifier", segment)
	case takesRest:
		return rest, name, nil
	}
	return wildcard, name, nil
}
