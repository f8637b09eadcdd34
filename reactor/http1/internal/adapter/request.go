package adapter

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/httpstats"
)

// incoming is a copy of all that the loop knows of a request, for the handler's goroutine to build on.
type incoming struct {
	head          message.Head
	pattern       string
	pathValues    []field
	local, remote net.Addr
	tls           *tls.ConnectionState
	connValue     any
}

func incomingOf(x *exchange.Exchange) incoming {
	conn := x.Conn()
	in := incoming{head: *x.Head(), pattern: x.Pattern(), local: conn.LocalAddr(), remote: conn.RemoteAddr(), connValue: conn.Value()}
	in.head.MoveTo(make([]byte, 0, in.head.Size()))
	if state, ok := conn.TLSState(); ok {
		in.tls = new(state)
	}
	if x.FromTrustedProxy() && x.ClientIP() != x.Peer().Addr {
		in.remote = net.TCPAddrFromAddrPort(netip.AddrPortFrom(x.ClientIP(), 0))
	}
	for name, escaped := range x.PathValues() {
		in.pathValues = append(in.pathValues, field{name, string(message.AppendUnescaped(nil, escaped))})
	}
	return in
}

type connValueKey struct{}

// ConnValue returns what the connection's value was when the request of ctx was given to its handler.
func ConnValue(ctx context.Context) any { return ctx.Value(connValueKey{}) }

// standInServer tells handlers that they may panic with http.ErrAbortHandler.
// Without one, httputil.ReverseProxy passes a broken reply on as complete.
var standInServer = new(http.Server)

// build returns the request as net/http's server would give it to a handler, but for its body.
func (in *incoming) build(ctx context.Context, exempt *atomic.Bool) (*http.Request, error) {
	h, target := &in.head, string(in.head.Target)
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, err
	}
	req := &http.Request{
		Method: string(h.Method), URL: u, RequestURI: target, Host: string(h.Authority()), Pattern: in.pattern,
		Proto: h.Proto.String(), Header: requestHeader(h.Fields), ContentLength: h.Length, Body: http.NoBody,
		RemoteAddr: in.remote.String(), TLS: in.tls,
	}
	req.ProtoMajor, req.ProtoMinor, _ = http.ParseHTTPVersion(req.Proto)
	req.Close = h.Fields.HasToken("Connection", "close") || h.Proto == message.HTTP10 && !h.Fields.HasToken("Connection", "keep-alive")
	chunked := h.Length == message.UnknownLength && h.Proto != message.HTTP2
	if chunked {
		req.TransferEncoding = []string{"chunked"}
	}
	if chunked || h.Proto == message.HTTP2 {
		req.Trailer, err = takeAnnouncedTrailers(req.Header)
		if err != nil {
			return nil, err
		}
	}
	for _, value := range in.pathValues {
		req.SetPathValue(value.name, value.value)
	}

	ctx = context.WithValue(httpstats.WithExemption(ctx, exempt), http.LocalAddrContextKey, in.local)
	if in.connValue != nil {
		ctx = context.WithValue(ctx, connValueKey{}, in.connValue)
	}
	return req.WithContext(context.WithValue(ctx, http.ServerContextKey, standInServer)), nil
}

// requestHeader returns fields without those that a Request has elsewhere.
func requestHeader(fields message.Fields) http.Header {
	header := make(http.Header)
	for name, value := range fields.All() {
		header.Add(name, value)
	}
	delete(header, "Host")
	delete(header, "Transfer-Encoding")
	if header.Get("Pragma") == "no-cache" && header["Cache-Control"] == nil {
		header.Set("Cache-Control", "no-cache") // That is what an HTTP/1.0 client means by it.
	}
	return header
}

// takeAnnouncedTrailers removes the Trailer header, and returns the names that it lists, without values yet.
func takeAnnouncedTrailers(header http.Header) (trailers http.Header, _ error) {
	for name := range strings.SplitSeq(strings.Join(header["Trailer"], ","), ",") {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		switch name {
		case "":
		case "Transfer-Encoding", "Trailer", "Content-Length":
			return nil, fmt.Errorf("%s cannot be a trailer", name)
		default:
			if trailers == nil {
				trailers = make(http.Header)
			}
			trailers[name] = nil
		}
	}
	delete(header, "Trailer")
	return trailers, nil
}
