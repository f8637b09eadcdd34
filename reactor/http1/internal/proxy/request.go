package proxy

import (
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/routing"
)

// This file is the half of a relay that takes the request to the upstream. Nothing is passed on as it
// was framed or laid out: the head is written anew from what we understood of it, and so is the body.

// A Request is what [Config.Rewrite] may change. Its header includes Host.
type Request struct {
	Method, Target string
	Header         message.Fields
}

// outgoing has the bytes that the head of a relay's trip refers to.
type outgoing struct {
	method, target []byte
	host           []byte // empty if the upstream's own is to be sent
	fields         message.Fields
	based          []byte // the target behind the upstream's base path
}

func (o *outgoing) size() int {
	return cap(o.method) + cap(o.target) + cap(o.host) + cap(o.fields) + cap(o.based)
}

// prepare puts the request into the trip, but for what depends on the upstream.
// It reports whether there is still a client to answer.
func (r *relay) prepare() bool {
	x, in, out := r.x, r.x.Head(), &r.out
	out.method, out.target = append(out.method[:0], in.Method...), appendOriginForm(out.target[:0], in)
	if !r.admitPath() {
		return false
	}
	r.copyHeader()
	if r.proxy.cfg.Rewrite != nil && !r.rewrite() {
		return false
	}
	if in.Upgrades && in.Fields.HasToken("Connection", "upgrade") {
		r.copyOffers()
	}

	r.trip.For = x.Conn()
	h := &r.trip.Head
	h.Method, h.Fields, h.Length, h.HasLength = out.method, out.fields, in.Length, in.HasLength
	switch {
	case x.Streamed():
		h.Expects = in.Expects // The upstream's answer to that holds the body back.
		r.trip.Prepare(true)
	case len(x.Trailers()) > 0:
		h.Trailers = true
		r.trip.Prepare(true)
		r.upload(x.WholeBody(), true)
	default:
		h.Length, h.HasLength, h.Trailers = int64(len(x.WholeBody())), in.HasLength || in.Length != 0, false
		r.trip.Prepare(false)
	}
	return true
}

// appendOriginForm adds a request's target to dst, without the scheme and host of a whole URL.
func appendOriginForm(dst []byte, in *message.Head) []byte {
	if len(in.EscapedPath()) == 0 {
		dst = append(dst, '/')
	}
	return append(dst, in.Target[in.PathFrom:]...)
}

// admitPath reports whether the upstream is sure to serve the path that was routed. If not, it answers the client.
func (r *relay) admitPath() bool {
	path, keepSlashes := r.x.Head().EscapedPath(), r.proxy.cfg.KeepSlashes
	if isOrdinaryPath(path) {
		return true
	}
	if err := checkPath(path, keepSlashes); err != nil {
		r.refusePath(err)
		return false
	}
	if r.x.Value(routing.Ambiguous{}) != nil {
		r.refusePath(errAmbiguous)
		return false
	}
	merged := mergeSlashes(r.out.target)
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

func (r *relay) copyHeader() {
	x, in, out := r.x, r.x.Head(), &r.out
	// In HTTP/2, trailers can follow a body that has a length.
	mayTrail := len(x.Trailers()) > 0 || x.Streamed() && (in.Length < 0 || in.Proto == message.HTTP2)
	dropped := notInRequests
	if !mayTrail {
		dropped |= trailerField
	}
	fields, seen := appendEndToEnd(out.fields[:0], in.Fields, dropped)
	host := in.Host
	if host == nil {
		host = seen.host(in.Fields)
	}
	out.host = out.host[:0]
	// A socket's path, or a port alone, is no host to the next server.
	if len(host) > 0 && host[0] != '/' && host[0] != ':' {
		out.host = append(out.host, host...)
	}
	if seen.has(teField) && in.Fields.HasToken("TE", "trailers") {
		fields = append(fields, "TE: trailers\r\n"...)
	}
	var believed message.Fields
	if seen.has(forwardedField) && x.FromTrustedProxy() {
		believed = in.Fields
	}
	out.fields = appendForwarded(fields, believed, x.Peer(), out.host)
	r.trip.Head.Trailers = mayTrail && seen.has(trailerField)
	r.grpc = seen.has(typeField) && in.IsGRPC()
}

// copyOffers passes on the protocols that the client would switch to. h2c is not among them: it
// would carry further requests to the upstream past every route and check of the gateway.
func (r *relay) copyOffers() {
	var offers []byte
	for list, rest, ok := r.x.Head().Fields.Find("Upgrade"); ok; list, rest, ok = rest.Find("Upgrade") {
		for more := true; more; {
			var protocol []byte
			protocol, list, more = message.CutItem(list)
			if !message.EqualFold(protocol, "h2c") {
				offers = client.AppendOffer(offers, protocol)
			}
		}
	}
	r.out.fields, r.trip.Head.Upgrades = client.AppendUpgrade(r.out.fields, offers), len(offers) > 0
}

// rewrite runs the hook, and reports whether there is still a client to answer.
func (r *relay) rewrite() bool {
	out := &r.out
	req := Request{Method: string(out.method), Target: string(out.target)}
	req.Header = make(message.Fields, 0, len("Host: \r\n")+len(out.host)+len(out.fields))
	if len(out.host) > 0 {
		req.Header = message.AppendField(req.Header, "Host", out.host)
	}
	req.Header = append(req.Header, out.fields...)
	stillThere := r.callHook(func(h *exchange.Handle) { req = r.proxy.cfg.Rewrite(req, h) })
	if !stillThere {
		return false
	}
	if err := client.CheckMethod(req.Method); err != nil {
		r.refuse(http.StatusInternalServerError, err)
		return false
	}
	out.method, out.target = append(out.method[:0], req.Method...), out.target[:0]
	if !strings.HasPrefix(req.Target, "/") && (req.Target != "*" || req.Method != http.MethodOptions) {
		out.target = append(out.target, '/')
	}
	out.target = client.AppendTarget(out.target, req.Target)
	// Taking a prefix off "/api../x" makes a dot segment, and so does decoding "%252e%252e".
	if err := checkPath(pathOf(out.target), true); err != nil {
		r.refusePath(err)
		return false
	}
	host, _, _ := req.Header.Find("Host")
	out.host = append(out.host[:0], host...)
	out.fields, _ = appendEndToEnd(out.fields[:0], req.Header, hopField|connectionField|lengthField|hostField|expectField)
	return true
}

// address completes the request's head for u.
func (r *relay) address(u *upstream) {
	h, out := &r.trip.Head, &r.out
	h.Target, h.Host = out.target, out.host
	if u.base != "" && string(out.target) != "*" {
		out.based = append(append(out.based[:0], u.base...), out.target...)
		h.Target = out.based
	}
	if len(out.host) == 0 {
		h.Host = u.host
	}
}

// WholeBody implements [client.Receiver].
func (r *relay) WholeBody() []byte { return r.x.WholeBody() }

// OnWritable lets a streamed body in. Until the first time it has stayed with the client,
// so an upstream that cannot be reached costs none of it.
func (r *relay) OnWritable() {
	if r.uploading {
		r.x.PauseBody(false)
		return
	}
	r.uploading = true
	r.x.TakeBody(r.taker)
}

func (r *relay) upload(piece []byte, last bool) {
	if last {
		trailers, _ := appendEndToEnd(nil, r.x.Trailers(), notInTrailers)
		r.trip.End(piece, message.AppendTrailers(nil, trailers))
		r.account()
		return
	}
	r.trip.Write(piece)
	r.account()
	if r.trip.Full() {
		r.x.PauseBody(true)
	}
}
