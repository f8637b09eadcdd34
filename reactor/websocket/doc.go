// Package websocket is a server and a client of the WebSocket protocol (RFC 6455), on the event loop.
//
// An [http1.Handler] calls [Upgrade], or a client [Dial], and from then on the connection's events go to a [Handler].
// It gets whole messages: fragments are joined, text is checked to be UTF-8, pings are answered, a
// silent peer is pinged and then dropped, and a peer that breaks the protocol is told why and closed.
// Pages from another origin are refused unless [Config.AllowOrigin] lets them in.
//
// [Conn.Send] never blocks. While a peer is behind, its connection is [Conn.Full] and a server stops
// reading from it, so a handler that only replies has bounded memory. For a broadcast, [Prepare] frames a
// message once. [Config.Compress] turns on permessage-deflate (RFC 7692).
//
// Everything here belongs to the loop's goroutine, except Prepare and what it returns.
package websocket
