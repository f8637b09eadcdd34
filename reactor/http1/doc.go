// Package http1 is an HTTP/1.1 server on a [reactor.Loop].
//
// Give a [Handler] to [NewServer], and the server's NewHandler method to
// [reactor.Loop.Listen]; TLS is a setting of the listener. The handler runs on the
// loop once a request has arrived, and its reply is sent when it returns.
//
// A reply that has to wait calls [Response.Defer], and later [Response.End]. A
// stream calls [Response.Flush], writes until [Response.Full], and goes on in
// [Response.OnDrain]. [Response.OnAbort] tells either that its client has gone.
// A large upload is taken piece by piece with [Config.StreamBody] and
// [Request.OnBody]. [Response.Upgrade] hands the connection to another protocol.
//
// There is no router. [Adapt] runs any [net/http.Handler] off the loop, and with
// it any router or middleware. [Config.HTTP2] hands HTTP/2 connections to net/http,
// and [Config.OnDone] hears how each exchange ended.
//
// Requests are held to RFC 9110 and RFC 9112. One that is malformed, ambiguous,
// or past a limit of [Config] gets an error status with the reason, and nothing
// after it on its connection is taken for a request.
package http1
