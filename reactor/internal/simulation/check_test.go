package simulation_test

import (
	"time"

	"github.com/stretchr/testify/assert"
)

// check compares what the two ends of a route have seen. Each has checked its own bytes and events.
func (w *world) check(r *route) {
	t := w.t
	assert.Equal(t, r.pipes, r.pipesDone, "%s: pipes that have called done", r.name)
	w.checkDirection(r, r.client, r.echo)
	w.checkDirection(r, r.echo, r.client)
	if !w.undisturbed(r) {
		return
	}
	assert.Equal(t, r.Size, r.client.received, "%s: the size of the echo", r.name)
	assert.NoError(t, r.client.err, r.client.name)
	assert.NoError(t, r.pipeErr, r.name)
	assert.NoError(t, r.echo.err, r.echo.name)
	assert.True(t, r.echo.sawEOF, "%s: OnEOF", r.echo.name)
}

func (w *world) checkDirection(r *route, from, to *party) {
	t := w.t
	if !to.began {
		return
	}
	assert.True(t, to.finished, "%s: never closed", to.name)
	assert.LessOrEqual(t, to.received, from.written, "%s: more than was sent", to.name)
	assert.True(t, to.sawEOF || to.gaveUp || to.err != nil, "%s: closed for no reason that it was told", to.name)
	if to.received == from.written {
		return
	}
	if to.sawEOF && !w.mayEndEarly(r, to) {
		t.Errorf("%s: took %d of %d bytes for the whole stream", to.name, to.received, from.written)
	}
	if to.gaveUp || from.err != nil || r.pipeErr != nil {
		return
	}
	if to.err == nil {
		t.Errorf("%s: got %d of %d bytes, and no error says so", to.name, to.received, from.written)
	} else if to == r.client && w.patient(r) {
		t.Errorf("%s: got %d of %d bytes, though they were sent with a graceful close", to.name, to.received, from.written)
	}
}

// mayEndEarly reports whether an end of input that came before the last byte is accounted for.
func (w *world) mayEndEarly(r *route, to *party) bool {
	lastHop := r.Front
	if r.Proxied && to == r.echo {
		lastHop = r.Back
	}
	switch {
	case lastHop.TLS != 0 && to.err != nil: // a handler may answer a FIN without close_notify, and is told afterwards
		return true
	case !r.Proxied || to == r.echo:
		return false
	}
	return r.noUpstream && r.pipeErr != nil // a pipe that has nowhere to go just closes its client
}

func (w *world) shutsDown(loop int) bool { return w.Shutdown != nil && w.Shutdown.Loop == loop }

// undisturbed reports whether a route has met only faults that must cost it nothing.
func (w *world) undisturbed(r *route) bool {
	interrupted := w.shutsDown(r.EchoLoop) || r.Proxied && w.shutsDown(r.ProxyLoop) || !r.Blocking && w.shutsDown(r.ClientLoop)
	return !interrupted && w.Faults.Resets == 0 && w.Faults.AcceptErrors == 0 && (r.Ending == halfClose || r.Ending == awaitEcho)
}

// patient reports whether the client takes promptly all that it is sent, over a network that resets nothing.
func (w *world) patient(r *route) bool {
	cutOff := !r.Blocking && w.shutsDown(r.ClientLoop)
	return !cutOff && w.Faults.Resets == 0 && r.Ending != abort && r.Ending != anyhow && r.LongestPause < time.Second
}
