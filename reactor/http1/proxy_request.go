package http1

import (
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// This file is the half of a relay that takes the request to the upstream. Nothing is passed on as it
// was framed or laid out: the head is written anew from what we understood of it, and so is the body.

// prepare puts the request into the trip, but for what depends on the upstream.
// It reports whether there is still a client to answer.
func (r *relay) prepare() bool {
	x, t, req := r.x, &r.trip, (*Request)(r.w)
	r.method, r.target = req.Method(), appendOriginForm(r.target, x)
	if !r.admitPath() {
		return false
	}

	// A streamed body is held back by the upstream's answer to Expect. A whole one is here already.
	length, streamed := x.Head().Length, x.Streamed()
	t.expects = streamed && x.Head().Expects
	hasTrailers := !streamed && len(x.Trailers()) > 0
	if !streamed && !hasTrailers {
		length = int64(len(x.WholeBody()))
	}
	r.copyHeader(length < 0)
	if r.proxy.cfg.Rewrite != nil && !r.rewrite() {
		return false
	}
	if x.Head().Upgrades && x.Head().Fields.HasToken("Connection", "upgrade") {
		r.copyOffers()
	}
	t.endHead(r.method, length, x.Head().HasLength || x.Head().Length != 0, streamed || hasTrailers)
	if hasTrailers {
		r.upload(x.WholeBody(), true)
	}
	return true
}

// admitPath reports whether the upstream is sure to serve the path that was routed. If not, it answers the client.
func (r *relay) admitPath() bool {
	path, keepSlashes := pathOf(r.target), r.proxy.cfg.KeepSlashes
	if isOrdinaryPath(path) {
		return true
	}
	if err := checkPath(path, keepSlashes); err != nil {
		r.refusePath(err)
		return false
	}
	merged := mergeSlashes(r.target)
	if merged == nil || keepSlashes {
		return true
	}
	r.answerItself(http.StatusTemporaryRedirect, "the path has a double slash", message.AppendField(nil, "Location", merged))
	return false
}

func (r *relay) refusePath(why error) {
	r.x.NoteCause(why)
	r.answerItself(http.StatusBadRequest, why.Error(), nil)
}

// appendOriginForm adds the request's target to dst, without the scheme and host of a whole URL.
func appendOriginForm(dst []byte, x *exchange.Exchange) []byte {
	if len(x.Head().EscapedPath()) == 0 {
		dst = append(dst, '/')
	}
	return append(dst, x.Head().Target[x.Head().PathFrom:]...)
}

func (r *relay) copyHeader(chunked bool) {
	x, out := r.x, r.trip.out
	// A socket's path, or a port alone, is no host to the next server.
	host := (*Request)(r.w).host()
	if r.hasHost = len(host) > 0 && host[0] != '/' && host[0] != ':'; r.hasHost {
		out = append(append(append(out, "Host: "...), host...), httpwire.CRLF...)
	}
	dropped := notInRequests
	if !chunked {
		dropped |= trailerField
	}
	out, seen := appendEndToEnd(out, x.Head().Fields, dropped)
	if seen&teField != 0 && x.Head().Fields.HasToken("TE", "trailers") {
		out = append(out, "TE: trailers\r\n"...)
	}
	out = appendForwarded(out, x.Peer())
	if r.hasHost {
		out = append(append(append(out, "X-Forwarded-Host: "...), host...), httpwire.CRLF...)
	}
	r.trip.out = out
}

// copyOffers passes on the protocols that the client would switch to. h2c is not among them: it
// would carry further requests to the upstream past every route and check of the gateway.
func (r *relay) copyOffers() {
	for list, rest, ok := r.x.Head().Fields.Find("Upgrade"); ok; list, rest, ok = rest.Find("Upgrade") {
		for more := true; more; {
			var protocol []byte
			if protocol, list, more = message.CutItem(list); !message.EqualFold(protocol, "h2c") {
				r.trip.offer(protocol)
			}
		}
	}
}

// rewrite runs the hook, and reports whether there is still a client to answer.
func (r *relay) rewrite() bool {
	t, hook, req := &r.trip, r.proxy.cfg.Rewrite, (*Request)(r.w)
	out := &ProxyRequest{Method: r.method, Target: string(r.target), Header: copyFields(t.out)}
	if !r.callHook(func() { hook(out, req) }) {
		return false
	}
	if err := checkMethod(out.Method); err != nil {
		r.refuse(http.StatusInternalServerError, err)
		return false
	}
	r.method, r.target = out.Method, r.target[:0]
	if !strings.HasPrefix(out.Target, "/") && out.Target != "*" {
		r.target = append(r.target, '/')
	}
	r.target = appendTarget(r.target, out.Target)
	// Taking a prefix off "/api../x" makes a dot segment, and so does decoding "%252e%252e".
	if err := checkPath(pathOf(r.target), true); err != nil {
		r.refusePath(err)
		return false
	}

	host, _, _ := out.Header.lines.Find("Host")
	t.out = t.out[:0]
	if r.hasHost = len(host) > 0; r.hasHost {
		t.out = message.AppendField(t.out, "Host", host)
	}
	t.out, _ = appendEndToEnd(t.out, out.Header.lines, hopField|connectionField|lengthField|hostField|expectField)
	return true
}

// address writes the request line for u.
func (r *relay) address(u *upstream) {
	line := append(append(r.trip.line[:0], r.method...), ' ')
	if string(r.target) != "*" {
		line = append(line, u.base...)
	}
	if line = append(append(line, r.target...), requestVersion...); !r.hasHost {
		line = message.AppendField(line, "Host", u.host)
	}
	r.trip.line = line
}

func (r *relay) wholeBody() []byte { return r.x.WholeBody() }

// writable lets a streamed body in. Until the first time it has stayed with the client,
// so an upstream that cannot be reached costs none of it.
func (r *relay) writable() {
	if r.uploading {
		(*Request)(r.w).ResumeBody()
		return
	}
	r.uploading = true
	r.x.TakeBody(r.upload)
}

func (r *relay) upload(piece []byte, last bool) {
	t := &r.trip
	_ = t.write(piece) // If the upstream has gone, its reply or its failure is on the way.
	r.account()
	switch {
	case last:
		trailers, _ := appendEndToEnd(nil, r.x.Trailers(), notInTrailers)
		t.end(trailers)
	case t.full():
		(*Request)(r.w).PauseBody()
	}
}
