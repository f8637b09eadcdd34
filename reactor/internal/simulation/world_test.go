package simulation_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

const (
	// longEnough is for every route to finish by itself.
	longEnough = 6 * time.Hour
	// mostTurns is far more than any plan needs, and is reached only by a loop that spins.
	mostTurns = 200_000

	deadIP = "2001:db8::dead"
)

// noise is where payloads are cut from.
var noise = sync.OnceValue(func() []byte {
	bytes := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes)
	return bytes
})

// A trace is what one goroutine has seen, and when.
type trace struct {
	start time.Time
	lines []string
}

func (tr *trace) add(line string) {
	tr.lines = append(tr.lines, time.Since(tr.start).String()+" "+line)
}

// A world is a plan, carried out.
type world struct {
	plan
	t      *testing.T
	dice   dice
	loops  []*reactor.Loop
	traces []*trace // of the loops, and then of the blocking clients
	routes []*route
	busy   sync.WaitGroup
}

type route struct {
	routePlan
	name         string
	client, echo *party

	pipes, pipesDone int
	pipeErr          error
	noUpstream       bool // the pipe's dial or handshake failed
}

type address struct{ network, addr string }

// newWorld must be called in a bubble. The traces have the events of the routes, or else every callback too.
func newWorld(t *testing.T, p plan, everyCallback bool) *world {
	w := &world{plan: p, t: t, dice: newDice(^p.Faults.Seed)}
	reactortest.Inject(t, w.Faults)
	reactortest.Blackhole(t, deadIP)
	for range w.Loops {
		w.addLoop(everyCallback)
	}
	for i, r := range w.Routes {
		w.addRoute(&route{routePlan: r, name: fmt.Sprint("route-", i)})
	}
	return w
}

// simulate runs the world to its end, and checks the outcome.
func (w *world) simulate() {
	w.run()
	for _, r := range w.routes {
		w.check(r)
	}
	if w.t.Failed() {
		w.t.Logf("shutdown: %+v\nroutes: %+v\n%s", w.Shutdown, w.Routes, w.history())
	}
}

func (w *world) newTrace() *trace {
	w.traces = append(w.traces, &trace{start: time.Now()})
	return w.traces[len(w.traces)-1]
}

func (w *world) history() string {
	var all strings.Builder
	for i, tr := range w.traces {
		fmt.Fprintf(&all, "goroutine %d:\n\t%s\n", i, strings.Join(tr.lines, "\n\t"))
	}
	return all.String()
}

func (w *world) addLoop(everyCallback bool) {
	var opts []reactor.Option
	if tr := w.newTrace(); everyCallback {
		opts = append(opts, tracer{tr}.option)
	}
	l := reactortest.New(w.t, opts...)
	turns := 0
	l.OnPrepare(func() {
		if turns++; turns == mostTurns {
			w.t.Error("a loop is spinning")
			_ = l.Close()
		}
	})
	w.loops = append(w.loops, l)
}

func (w *world) addRoute(r *route) {
	w.routes = append(w.routes, r)
	payload := noise()[w.dice.IntN(len(noise())-r.Size):][:r.Size]
	r.client = &party{t: w.t, name: r.name + " client", dice: w.dice.fork(), trace: w.traces[r.ClientLoop], payload: payload}
	r.echo = &party{t: w.t, name: r.name + " echo", dice: w.dice.fork(), trace: w.traces[r.EchoLoop], payload: payload}

	var to address
	if r.Proxied {
		to = w.addProxy(r, w.addEcho(r, r.Back))
	} else {
		to = w.addEcho(r, r.Front)
	}
	if r.Blocking {
		r.client.trace = w.newTrace()
		w.busy.Go(func() {
			time.Sleep(r.Start)
			r.client.runBlocking(r, to)
		})
		return
	}
	cl := &client{handler: handler{party: r.client, longestPause: r.LongestPause}, ending: r.Ending}
	if r.Front.StartTLS {
		cl.startTLS = clientTLS(r.Front)
	}
	l := w.loops[r.ClientLoop]
	l.SetTimeout(r.Start, func() {
		if r.Ending == anyhow {
			(&restless{handler: cl.handler}).dial(l, r, to)
			return
		}
		cl.dial(l, r, to)
	})
}

func (w *world) addEcho(r *route, h hop) address {
	return w.listen(w.loops[r.EchoLoop], r.name+"-echo", h, func() reactor.Handler {
		assert.False(w.t, r.echo.began, "%s: one dial has made two connections", r.name)
		r.echo.began = true
		e := &echo{handler: handler{party: r.echo, longestPause: r.LongestPause}, mayHoldBack: r.Ending != awaitEcho}
		if h.StartTLS {
			e.startTLS = serverTLS(h)
		}
		if r.Ending == anyhow {
			return &restless{handler: e.handler}
		}
		return e
	})
}

// A proxy pipes its client to the echo.
type proxy struct {
	reactor.BaseHandler
	route    *route
	trace    *trace
	upstream address
}

func (p *proxy) OnOpen(c *reactor.Conn) {
	r := p.route
	r.pipes++
	p.trace.add(r.name + " pipe begins")
	upstream := c.Loop().Dial(p.upstream.network, p.upstream.addr, nil, &reactor.DialConfig{ConnConfig: r.Back.config(clientTLS(r.Back))})
	reactor.Pipe(c, upstream, func(err error) {
		p.trace.add(fmt.Sprint(r.name, " pipe ends with ", err))
		r.pipesDone++
		r.pipeErr = err
		op, _ := errors.AsType[*net.OpError](err)
		_, secured := upstream.TLSState()
		r.noUpstream = op != nil && op.Op == "dial" || r.Back.TLS != 0 && !secured
	})
}

// OnClose is reached only by a client that never opened.
func (p *proxy) OnClose(_ *reactor.Conn, err error) {
	p.trace.add(fmt.Sprint(p.route.name, " proxy OnClose ", err))
	p.route.pipeErr = err
}

func (w *world) addProxy(r *route, upstream address) address {
	p := &proxy{route: r, trace: w.traces[r.ProxyLoop], upstream: upstream}
	return w.listen(w.loops[r.ProxyLoop], r.name+"-proxy", r.Front, func() reactor.Handler { return p })
}

// listen returns the address to dial.
func (w *world) listen(l *reactor.Loop, name string, h hop, newHandler func() reactor.Handler) address {
	at := address{"tcp", "10.0.0.1:0"}
	if h.Address == unixPath {
		at = address{"unix", name}
	}
	ln, err := l.Listen(at.network, at.addr, newHandler, &reactor.ListenConfig{ConnConfig: h.config(serverTLS(h))})
	require.NoError(w.t, err)
	at.addr = ln.Addr().String()
	switch h.Address {
	case hostName:
		reactortest.SetHost(w.t, name, "10.0.0.2", "10.0.0.1") // the first refuses
	case deadAddress:
		reactortest.SetHost(w.t, name, deadIP, "10.0.0.1")
	default:
		return at
	}
	return address{"tcp", strings.Replace(at.addr, "10.0.0.1", name, 1)}
}

func (w *world) run() {
	if s := w.Shutdown; s != nil {
		l := w.loops[s.Loop]
		l.SetTimeout(s.At, func() {
			w.traces[s.Loop].add("Shutdown")
			l.Shutdown(s.Grace)
		})
	}
	for i, l := range w.loops {
		l.Hold()
		w.busy.Go(func() {
			err := l.Run(w.t.Context())
			w.traces[i].add(fmt.Sprint("Run returns ", err))
			if s := w.Shutdown; err != nil && (s == nil || s.Loop != i || s.Grace > time.Minute) {
				w.t.Errorf("loop %d had time to finish, and returned: %v", i, err)
			}
		})
	}
	time.Sleep(longEnough)
	for i, l := range w.loops {
		stats := l.Stats()
		assert.Zero(w.t, stats.Conns, "connections that loop %d has left open", i)
		assert.Zero(w.t, stats.Queued, "bytes that loop %d has left queued", i)
		assert.Zero(w.t, stats.Held, "bytes that loop %d still holds", i)
		l.Shutdown(0)
	}
	w.busy.Wait()
}
