// Package http1 is an HTTP server, client and reverse proxy on a [reactor.Loop]. Despite its name it speaks both
// HTTP/1 and HTTP/2, and a program sees no difference: the same handler, limits and log serve every client.
//
// # Serving
//
// Give a [Handler] to [NewServer], and the server's NewHandler method to [reactor.Loop.Listen]. TLS is a setting of
// the listener. The handler runs on the loop once a request has arrived, and its reply is sent when it returns.
//
// A handler must not block. To wait for something, write it with [Async]. Or, with callbacks, call [Response.Defer]
// and later [Response.End]. A stream calls [Response.Flush], writes until [Response.Full], and goes on when the client
// has caught up. A handler made by [Streaming] takes a large upload piece by piece.
//
// These make handlers for you: [Files] serves a folder, [NewProxy] passes requests on to other servers, and [Adapt]
// runs any [net/http.Handler], such as a gRPC server, off the loop.
//
// # Combining handlers
//
// Package route picks a handler by the request's method and path, and package middleware has compression, CORS and
// limits. To write middleware of your own, use [Response.Continue] to pass a request on, [Request.SetValue] to tell
// later handlers about it, [Response.Filter] to change the reply, and [Response.OnDone] to learn how it ended.
//
// # Calling
//
// A [Client] makes requests without blocking, and keeps their connections for the next.
//
// # Bad requests
//
// Requests are held to RFC 9110, RFC 9112 and RFC 9113. One that is malformed, ambiguous, or past a limit of [Config]
// reaches no handler, and costs no other client anything.
package http1
