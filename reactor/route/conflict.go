package route

import (
	"net/http"
	"strconv"
)

// rivals finds a pattern that conflicts with a new one, without looking at each.
//
// Two patterns conflict if some request matches both, and neither is more specific. Their shapes alone decide which
// is more specific. Whether a request matches both then depends only on the segments where both have a literal.
// So it takes one look-up for each shape, and even a large program has few shapes.
type rivals struct{ families map[shape]*family }

// A family is the patterns of one shape.
type family struct {
	members []*pattern
	// views has, for the kinds of each shape that the family has been compared with, its members by their [keyOf].
	views map[string]map[string]*pattern
}

func (r *rivals) add(p *pattern) {
	f := childOf(&r.families, p.shape)
	f.members = append(f.members, p)
	for kinds, view := range f.views {
		view[keyOf(p, kinds)] = p
	}
}

// find returns a pattern that conflicts with p, or nil. Of several, it chooses the same each time.
func (r *rivals) find(p *pattern) (rival *pattern) {
	for other, f := range r.families {
		if !p.shape.mayConflict(other) {
			continue
		}
		found := f.view(p.shape.kinds)[keyOf(p, other.kinds)]
		if found != nil && (rival == nil || found.text < rival.text) {
			rival = found
		}
	}
	return rival
}

func (f *family) view(kinds string) map[string]*pattern {
	if f.views[kinds] == nil {
		view := make(map[string]*pattern, len(f.members))
		for _, p := range f.members {
			view[keyOf(p, kinds)] = p
		}
		if f.views == nil {
			f.views = make(map[string]map[string]*pattern)
		}
		f.views[kinds] = view
	}
	return f.views[kinds]
}

// keyOf joins the literals of p at the places where kinds has a literal too.
func keyOf(p *pattern, kinds string) string {
	var key []byte
	for i := range min(len(kinds), len(p.literals)) {
		if kinds[i] == literal && p.shape.kinds[i] == literal {
			key = strconv.AppendQuote(key, p.literals[i])
		}
	}
	return string(key)
}

// mayConflict reports whether patterns of the two shapes conflict if their literals agree.
func (a shape) mayConflict(b shape) bool {
	aIsWider, bIsWider := coversMore(a.method, b.method), coversMore(b.method, a.method)
	if a.method != b.method && !aIsWider && !bIsWider {
		return false
	}
	for i := 0; i < len(a.kinds) || i < len(b.kinds); i++ {
		if i == len(a.kinds) || i == len(b.kinds) {
			return false // One needs a longer path than the other allows.
		}
		switch x, y := a.kinds[i], b.kinds[i]; {
		case x == y:
		case x == rest:
			return bIsWider
		case y == rest:
			return aIsWider
		case x == end || y == end:
			return false
		case x == wildcard:
			aIsWider = true
		default:
			bIsWider = true
		}
	}
	return aIsWider == bIsWider // Each matches what the other does not, or they match the same.
}

// coversMore reports whether a pattern's method matches all that another's does, and more.
func coversMore(method, other string) bool {
	return method == "" && other != "" || method == http.MethodGet && other == http.MethodHead
}
