// Package exchange is the life of a served request: it takes the request from a stream, runs the handler, and gives
// the reply back to the stream. It has all the rules for replies, once, and knows no wire format.
//
// Only this package writes a reply's state. The public types of http1, the proxy, the adapter and the file server all
// go through the methods of [Exchange]. Everything here belongs to the loop's goroutine.
package exchange
