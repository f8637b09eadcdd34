package main

import (
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

// stickyKey returns the ProxyConfig.Key that a -sticky describes, or nil.
func stickyKey(text string) func(*http1.Request) string {
	kind, name, _ := strings.Cut(text, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
	switch {
	case kind == "ip" && name == "":
		return func(r *http1.Request) string { return string(r.ClientIP().AsSlice()) }
	case !token.MatchString(name):
	case kind == "header":
		return func(r *http1.Request) string { return r.Header(name) }
	case kind == "cookie":
		return func(r *http1.Request) string { return cookieValue(r, name) }
	}
	return nil
}

func cookieValue(r *http1.Request, name string) string {
	lender := http.Request{Header: http.Header{}} // Its Cookie method passes over other cookies that are malformed.
	for field, value := range r.Headers() {
		if strings.EqualFold(field, "Cookie") {
			lender.Header.Add("Cookie", value)
		}
	}
	cookie, err := lender.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}
