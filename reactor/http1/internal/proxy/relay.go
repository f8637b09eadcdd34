package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

const (
	// MaxLosses is how many upstreams may die with one request. It could be what kills them.
	MaxLosses = 3
	// maxSpareRelays and maxSpareRelaySize bound what a proxy keeps for later requests.
	maxSpareRelays    = 1 << 10
	maxSpareRelaySize = 8 << 10
)

var errNoUpstream = errors.New("http1: the proxy has no upstream")

// A relay is one request passing through a proxy: the delegate of its exchange, and the receiver of its trip.
// This file has its life, request.go the way to the upstream, and reply.go the way back.
//
// Whatever touches the client's stream can end the exchange, and so release the relay, before it returns.
// After that x is nil.
type relay struct {
	proxy  *Proxy
	x      *exchange.Exchange
	trip   client.Trip
	choice choice

	out    outgoing
	preset exchange.Draft                // what the handler had said of the reply before the proxy got it
	taker  func(piece []byte, last bool) // upload, bound once so that a request does not allocate it
	hold   *reactor.Timer                // runs while the start of a reply is held back

	losses    int
	uploading bool // a streamed body has been asked for
	grpc      bool
	mayTrail  bool // the reply has a length that would keep trailers from this client, and it is held for their sake
}

// A relayPool has the memory that a proxy's requests use in turn.
type relayPool struct {
	spare []*relay
	lines []byte // where the header or the trailers of each reply are put together
}

// Serve passes the request of x on, and in time ends its reply.
func (p *Proxy) Serve(x *exchange.Exchange) {
	if !x.Blank() {
		panic("http1: the proxy was given a reply that has already begun")
	}
	if !x.AdmitStream() {
		return
	}
	// The client's next request waits, so that a pipeline cannot take more of the pool than one connection.
	x.Reserve()
	x.SetVerbatim()
	r := p.newRelay()
	r.x = x
	x.SaveDraft(&r.preset)
	x.Delegate(r)
	if r.prepare() && r.beginChoice() {
		r.tryNext()
	}
}

func (p *Proxy) newRelay() (r *relay) {
	if last := len(p.relays.spare) - 1; last >= 0 {
		r, p.relays.spare = p.relays.spare[last], p.relays.spare[:last]
		return r
	}
	r = &relay{proxy: p}
	r.trip.To, r.taker = r, r.upload
	return r
}

// release cancels the trip, and keeps the relay for a later request. It returns the exchange, for one last call.
func (r *relay) release() *exchange.Exchange {
	p, x := r.proxy, r.x
	r.trip.Clear()
	r.stopHolding()
	r.choice.lease.Release()
	x.Undelegate()
	r.x, r.choice, r.losses, r.uploading, r.grpc = nil, choice{}, 0, false, false
	if len(p.relays.spare) < maxSpareRelays && r.size() <= maxSpareRelaySize {
		p.relays.spare = append(p.relays.spare, r)
	}
	return x
}

// Aborted is for a client that has gone, or whose body has broken off, and for a reply that the user has ended.
// The upstream's stream is reset.
func (r *relay) Aborted(error) { r.release() }

func (r *relay) size() int { return r.out.size() + r.trip.Size() }

// account brings the client's account up to date with our copy of its request.
func (r *relay) account() { r.x.Lend(int(unsafe.Sizeof(*r)) + r.size()) }

// callHook runs user code, and reports whether there is still a client to answer.
func (r *relay) callHook(fn func(*exchange.Handle)) bool {
	x := r.x
	x.Call(func() { fn(x.Handle()) })
	return r.x == x
}

// tryNext gives the request to an upstream that has not had it.
func (r *relay) tryNext() {
	u := r.pick()
	if u == nil {
		r.refuse(http.StatusServiceUnavailable, errNoUpstream)
		return
	}
	r.x.SetUpstream(u.name)
	if u.at.H2C || u.at.Secure {
		r.x.ConfirmCall()
	}
	r.address(u)
	r.account()
	if err := u.origin.Send(&r.trip); err != nil {
		r.OnFailure(err, client.Unsent)
	}
}

// mayRepeat reports whether another upstream could still take over, if this one died now.
func (r *relay) mayRepeat() bool {
	return r.hasFallback() && r.trip.Repeatable() && r.losses+1 < MaxLosses && !r.x.Begun()
}

// OnFailure gives the request to another upstream if that is safe, and otherwise tells the client.
func (r *relay) OnFailure(cause error, reached client.Progress) {
	err := fmt.Errorf("upstream %s: %w", r.choice.upstream().name, cause)
	again := false
	switch {
	case stream.EndedByUs(cause) && r.x.Conn().Closed(): // The loop has cut both sides off, and no reply can leave.
		r.x.HangUp(cause)
		return
	case stream.EndedByUs(cause):
	case reached == client.Unsent:
		again = r.hasFallback()
	case r.grpc && client.WasReset(cause):
		// That is how a gRPC server ends a call whose deadline has passed, so it is an answer and no failure.
		// The client's stream is reset with the same code.
		r.release().HangUp(err)
		return
	case client.WasLost(cause):
		again = r.mayRepeat()
		r.losses++
	default:
		again = r.mayRedoTrial()
	}
	r.stopHolding()
	r.failed(cause, reached)
	if hook := r.proxy.cfg.OnError; hook != nil {
		stillThere := r.callHook(func(h *exchange.Handle) { hook(h, err) })
		if !stillThere {
			return
		}
	}
	if !again {
		r.refuse(statusOf(cause), err)
		return
	}
	r.takeBack()
	r.tryNext()
}

func statusOf(err error) int {
	var timeout net.Error
	switch {
	case errors.Is(err, client.ErrBusy) || stream.EndedByUs(err):
		return http.StatusServiceUnavailable
	case errors.As(err, &timeout) && timeout.Timeout():
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}
