package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"github.com/evloop/evloop/reactor/http1/internal/balance"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// This file has a relay's dealings with the balancer.

// A choice is one request's search for an upstream, and its use of the one that has it now.
type choice struct {
	request balance.Request[*upstream]
	lease   balance.Lease[*upstream]
}

func (c *choice) upstream() *upstream { return c.lease.Upstream().Server }

// beginChoice reports whether the proxy takes the request. If not, the client has been answered.
func (r *relay) beginChoice() bool {
	p := r.proxy
	if p.closed {
		r.refuse(http.StatusServiceUnavailable, errClosed)
		return false
	}
	if p.cfg.Key == nil {
		return true
	}
	var key string
	stillThere := r.callHook(func(h *exchange.Handle) { key = p.cfg.Key(h) })
	if stillThere {
		r.choice.request.Key = key
	}
	return stillThere
}

// pick gives the request to an upstream that has not had it, or returns nil if there is none.
func (r *relay) pick() *upstream {
	if !r.hasFallback() {
		return nil
	}
	c := &r.choice
	c.request.Repeatable = r.trip.Repeatable() && r.trip.Head.Length == 0
	c.lease = r.proxy.upstreams.Pick(&c.request)
	return c.upstream()
}

// hasFallback reports whether another upstream could be picked.
func (r *relay) hasFallback() bool { return r.proxy.upstreams.HasNext(&r.choice.request) }

// mayRedoTrial reports whether the request is an upstream's trial, and can go to one that works if it fails.
// Its client then does not pay for our finding out.
func (r *relay) mayRedoTrial() bool {
	return r.choice.lease.IsTrial() && r.trip.Repeatable() && !r.x.Begun() && r.proxy.upstreams.HasNextUp(&r.choice.request)
}

// A statusError is a reply whose status is a failure of the upstream.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("it answered %d", int(e)) }

// answered takes the status of the upstream's reply, and reports whether that is the reply to pass on.
func (r *relay) answered(status int) bool {
	c := &r.choice
	if !balance.IsRefusal(status) {
		c.lease.Answered(status)
		return true
	}
	redo := r.mayRedoTrial()
	c.upstream().noteFailure(statusError(status))
	c.lease.Answered(status)
	if redo {
		r.trip.Cancel()
		c.lease.Release()
		r.tryNext()
	}
	return !redo
}

// failed takes the failure of the upstream's trip, and leaves the upstream.
func (r *relay) failed(cause error, reached client.Progress) {
	c := &r.choice
	fault, counts := faultOf(cause, reached)
	// An event stream may simply have had nothing to say.
	if counts && (fault != balance.Silent || !r.x.IsEventStream()) {
		c.upstream().noteFailure(cause)
		c.lease.Failed(fault)
	}
	c.lease.Release()
}

// faultOf returns what a failure says about the upstream, if anything.
func faultOf(cause error, reached client.Progress) (_ balance.Fault, counts bool) {
	switch {
	case isOurs(cause):
		return 0, false
	case reached == client.Unsent:
		return balance.Unreachable, true
	case errors.Is(cause, stream.ErrSilent):
		return balance.Silent, true
	case errors.Is(cause, stream.ErrBadReply), reached == client.SentOnNew && !client.WasReset(cause):
		return balance.Broken, true
	}
	return balance.Lost, true
}

// isOurs reports whether a failure is due to a limit or a decision of this process.
func isOurs(err error) bool {
	return stream.EndedByUs(err) || errors.Is(err, client.ErrBusy) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
