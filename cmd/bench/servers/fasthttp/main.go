// Fasthttp is the HTTP peer on github.com/valyala/fasthttp.
package main

import (
	"github.com/valyala/fasthttp"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

func hello(ctx *fasthttp.RequestCtx) {
	if path := string(ctx.Path()); path != "/" && path != "/plaintext" {
		ctx.NotFound()
		return
	}
	ctx.SetContentType(peer.PlainText)
	ctx.SetBodyString(peer.Hello)
}

func main() {
	// The other servers send no Server header either.
	server := fasthttp.Server{Handler: hello, NoDefaultServerHeader: true}
	peer.Main(server.Serve)
}
