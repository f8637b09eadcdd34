// Package middleware has handlers that wrap another: [Compress], [CORS], [RateLimit], [Timeout] and [MaxBody].
//
// Each takes the next handler and returns a new one, so it can wrap a whole router or a single route, and any kind of
// handler: a plain one, one that waits, a proxy, files or a net/http handler. The outermost sees the request first:
//
//	mux.Handle("POST /upload", middleware.MaxBody(upload, 1<<30))
//	mux.Handle("/api/", middleware.Timeout(proxy, 10*time.Second))
//	server := http1.NewServer(loop, middleware.Compress(mux.Serve, nil), nil)
//
// Loops can share the result if they can share the next handler.
//
// They use only what package http1 exports, so yours can do as much. Wrap a function in [http1.Streaming], so that it
// runs before a body has arrived, and pass the request on with [http1.Response.Continue]. To change the reply,
// first add a [http1.Filter].
package middleware
