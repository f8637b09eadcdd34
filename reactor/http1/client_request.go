package http1

import (
	"net/http"

	"github.com/evloop/evloop/reactor"
)

// A ClientRequest is what a [Client] is to send, and how the reply is to be delivered.
// Only URL is needed. The callbacks run on the loop, and a panic in one ends the call.
type ClientRequest struct {
	Method string // GET by default
	URL    string // http, https, or h2c for HTTP/2 without TLS; a user and password in it are sent as basic authentication

	// Header is sent in the order of its names. The client adds the framing, and Host and User-Agent
	// unless they are given; an empty User-Agent is left out. Upgrade asks to switch protocols, over HTTP/1.1: see
	// [Reply.Conn]. "Expect: 100-continue" holds the body back until the server agrees, or for a second.
	Header http.Header

	// Body is the whole body. It is not copied, and must stay as it is until the call is done.
	Body []byte
	// StreamBody says that the body comes through [Call.Write] and [Call.End] instead. Its length
	// need not be known; if it is, put a Content-Length in Header.
	StreamBody bool
	// OnDrain is called when a streamed body can begin, and whenever the call stops being [Call.Full].
	OnDrain func()

	// OnInterim is given each 1xx reply but 101.
	OnInterim func(*Reply)
	// OnReply is given the reply as soon as its status and header are in.
	OnReply func(*Reply)
	// OnBody is given the reply's body piece by piece, and then [Reply.Body] stays empty.
	// The pieces are the caller's to keep. See [Call.PauseBody].
	OnBody func(piece []byte)
}

// A Reply is a server's answer. All of it is the caller's to keep.
type Reply struct {
	Status  int
	Header  Fields
	Body    []byte
	Trailer Fields

	// Conn is set after 101 Switching Protocols, and is the caller's from then on. It is paused, has no
	// idle timeout, and holds whatever followed the reply. Give it a handler with [reactor.Conn.HandOver].
	Conn *reactor.Conn
}
