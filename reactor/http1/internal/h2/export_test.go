package h2

import "github.com/evloop/evloop/reactor/http1/internal/stream"

// SkipTo has a link behave as if it had used every stream number up to id.
func SkipTo(l stream.Link, id uint32) { l.(*link).lastID = id }
