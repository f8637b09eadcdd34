package http1

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

const (
	// maxLosses is how many upstreams may die with one request. It could be what kills them.
	maxLosses = 3
	// maxSpareRelays and maxSpareRelaySize bound what a proxy keeps for later requests.
	maxSpareRelays    = 1 << 10
	maxSpareRelaySize = 8 << 10
)

// A relay is one request passing through a proxy: the delegate of its exchange, and the receiver
// of its trip. This file has its life, proxy_request.go the way up, and proxy_reply.go the way down.
//
// Whatever touches the client's connection can end the exchange, and so release the relay, before it
// returns. After that x is nil.
type relay struct {
	proxy *proxy
	w     *Response
	x     *exchange.Exchange
	trip  trip

	method    string
	target    []byte
	hasHost   bool // the trip has a Host of its own
	uploading bool // a streamed body has been asked for

	upstream *upstream   // the one that has the request now
	tried    []*upstream // those that have failed
	losses   int

	preset exchange.Draft // what the handler had said of the reply before the proxy got it
	hold   *reactor.Timer // runs while the start of a reply is held back
}

func (p *proxy) newRelay(w *Response, x *exchange.Exchange) (r *relay) {
	if last := len(p.spare) - 1; last >= 0 {
		r, p.spare = p.spare[last], p.spare[:last]
	} else {
		r = &relay{proxy: p}
	}
	r.w, r.x, r.trip.to = w, x, r
	x.SaveDraft(&r.preset)
	return r
}

// release drops the exchange and the trip. It returns the Response, for the last word.
func (r *relay) release() *Response {
	p, w, t := r.proxy, r.w, &r.trip
	t.cancel()
	r.stopHolding()
	r.leaveUpstream()
	r.x.Undelegate()
	*r = relay{proxy: p, preset: r.preset, target: r.target[:0], trip: trip{line: t.line[:0], out: t.out[:0]}}
	if len(p.spare) < maxSpareRelays && r.size() <= maxSpareRelaySize {
		p.spare = append(p.spare, r)
	}
	return w
}

func (r *relay) size() int { return cap(r.target) + cap(r.trip.line) + cap(r.trip.out) }

// account brings the client's account up to date with our copy of its request.
func (r *relay) account() { r.x.Lend(r.size()) }

// callHook runs user code, and reports whether there is still a client to answer.
func (r *relay) callHook(fn func()) bool {
	x := r.x
	x.Call(fn)
	return r.x == x
}

// tryNext gives the request to an upstream that has not had it. There must be one.
func (r *relay) tryNext() {
	p := r.proxy
	u := p.upstreams.pick(r.tried)
	if !u.restUntil.IsZero() {
		u.rest(p.client.cfg.Dial.Timeout + restTime) // One request is enough to find out whether it is back.
	}
	r.upstream = u
	r.x.SetUpstream(u.name)
	u.inFlight++
	r.address(u)
	r.account()
	if err := u.origin.send(&r.trip); err != nil {
		r.failed(err, unsent)
	}
}

func (r *relay) leaveUpstream() {
	if r.upstream != nil {
		r.upstream.inFlight--
		r.upstream = nil
	}
}

// mayRepeat reports whether another upstream could still take over, if this one died now.
func (r *relay) mayRepeat() bool {
	return r.hasFallback() && r.trip.repeatable() && r.losses+1 < maxLosses && !r.x.Begun()
}

func (r *relay) hasFallback() bool { return len(r.tried)+1 < len(r.proxy.upstreams.all) }

func (r *relay) failed(cause error, reached progress) {
	u, again := r.upstream, false
	switch {
	case endedByUs(cause) && r.x.Conn().Closed(): // The loop has cut both sides off, and no reply can leave.
		r.x.HangUp(cause)
		return
	case endedByUs(cause):
	case reached == unsent:
		if again = r.hasFallback(); !errors.Is(cause, ErrClientBusy) {
			u.rest(restTime)
		}
	case wasLost(cause):
		if again = r.mayRepeat(); reached == sentOnNew {
			u.rest(restTime)
		}
		r.losses++
	}
	r.stopHolding()
	r.leaveUpstream()
	err := fmt.Errorf("upstream %s: %w", u.name, cause)
	if hook, req := r.proxy.cfg.OnError, (*Request)(r.w); hook != nil && !r.callHook(func() { hook(req, err) }) {
		return
	}
	if !again {
		r.refuse(statusOf(cause), err)
		return
	}
	r.takeBack()
	r.tried = append(r.tried, u)
	r.tryNext()
}

func statusOf(err error) int {
	var timeout net.Error
	switch {
	case errors.Is(err, ErrClientBusy) || endedByUs(err):
		return http.StatusServiceUnavailable
	case errors.As(err, &timeout) && timeout.Timeout():
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}

// Aborted is for a client that has gone, or whose body has broken off, and for a reply that the user
// has ended. The upstream gets a reset.
func (r *relay) Aborted(error) { r.release() }
