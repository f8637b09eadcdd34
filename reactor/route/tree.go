package route

import (
	"bytes"
	"net/http"
)

// A host holds the routes that name one host, or those that name none.
type host struct {
	anyMethod node
	methods   map[string]*node
	rivals    rivals
}

// A node stands for the start of a path, and leads on by the next segment.
type node struct {
	literals map[string]*node
	wildcard *node

	here, atSlash, below *route // for a path that ends here, that has only a slash more, and that has anything more
}

// childOf returns the value of key, and makes that or the map if need be.
func childOf[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = make(map[K]*V)
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

func (h *host) add(r *route) {
	h.rivals.add(&r.pattern)
	n := &h.anyMethod
	if r.shape.method != "" {
		n = childOf(&h.methods, r.shape.method)
	}
	for i, kind := range r.shape.kinds {
		switch kind {
		case rest:
			n.below = r
			return
		case end:
			n.atSlash = r
			return
		case literal:
			n = childOf(&n.literals, r.literals[i])
		case wildcard:
			if n.wildcard == nil {
				n.wildcard = new(node)
			}
			n = n.wildcard
		}
	}
	n.here = r
}

// match is [node.match] for a method. h may be nil.
func (h *host) match(method, path []byte, addSlash bool) (found *route, exact bool) {
	if h == nil {
		return nil, false
	}
	found, exact = h.methods[string(method)].match(path, addSlash)
	if found == nil && string(method) == http.MethodHead {
		found, exact = h.methods[http.MethodGet].match(path, addSlash)
	}
	if found == nil {
		found, exact = h.anyMethod.match(path, addSlash)
	}
	return found, exact
}

// match returns the best route for a clean path, or with addSlash for that path with a slash added. exact says that
// no part of the path was left to a {name...} or a last slash. n may be nil.
//
// It tries the more specific ways first. As no two routes conflict, the first that it finds is the best.
func (n *node) match(path []byte, addSlash bool) (found *route, exact bool) {
	switch {
	case n == nil:
		return nil, false
	case len(path) == 0 && !addSlash:
		return n.here, n.here != nil
	case len(path) <= 1 && n.atSlash != nil:
		return n.atSlash, true
	case len(path) <= 1:
		return n.below, n.below != nil
	}
	segment, left := cutSegment(path)
	found, exact = n.literalChild(segment).match(left, addSlash)
	if found == nil {
		found, exact = n.wildcard.match(left, addSlash)
	}
	if found == nil {
		return n.below, false
	}
	return found, exact
}

func (n *node) literalChild(segment []byte) *node {
	if len(n.literals) > 0 && bytes.IndexByte(segment, '%') >= 0 {
		var room [256]byte
		return n.literals[string(appendUnescaped(room[:0], segment))]
	}
	return n.literals[string(segment)]
}

// methodsFor returns the methods that have a route for path, or would be redirected to one. h may be nil.
func (h *host) methodsFor(path []byte, lacksSlash bool) (methods []string) {
	if h == nil {
		return nil
	}
	for method, n := range h.methods {
		found, _ := n.match(path, false)
		if found == nil && lacksSlash {
			found, _ = n.match(path, true)
		}
		switch {
		case found != nil && method == http.MethodGet:
			methods = append(methods, method, http.MethodHead)
		case found != nil:
			methods = append(methods, method)
		}
	}
	return methods
}
