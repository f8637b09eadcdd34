package fields

import (
	"slices"
	"strings"
)

// Whoever can put fields on a connection, and see how long its blocks are, can test guesses at what is in its
// table (RFC 7541, section 7.1). So secrets stay out of the table.

// isHarmless reports whether a request's field may enter the table. A client's connection may carry the requests
// of many people, as a proxy's does, so any field that is not known to be harmless stays out.
func isHarmless(name string) bool {
	switch name {
	case "accept", "accept-encoding", "accept-language", "cache-control", "content-encoding", "content-type", "dnt",
		"grpc-accept-encoding", "grpc-encoding", "pragma", "priority", "upgrade-insecure-requests", "user-agent", "via",
		"x-forwarded-host", "x-forwarded-proto":
		return true
	}
	return strings.HasPrefix(name, "sec-fetch-") || strings.HasPrefix(name, "sec-ch-")
}

var secretWords = []string{"auth", "cookie", "credential", "csrf", "key", "location", "password", "secret", "session", "token"}

// looksSecret reports whether a reply's field must stay out of the table.
func looksSecret(name string) bool {
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}
