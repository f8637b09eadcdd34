package simulation_test

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A manner is how one client of a service behaves, and so which rule it checks.
type manner string

const (
	leaves manner = "sends, and leaves without its replies" // 1: all that arrived is handled
	stalls manner = "reads nothing for a long time"         // 2 and 3: it is timed out, and can tell
	prompt manner = "waits for all its replies"             // 3: it is never timed out
	hoards manner = "never finishes a huge message"         // 4: it is shed, and nobody else
	probes manner = "asks once beside a flood"              // 5: it waits for a few reads of the flood, not for all
)

const (
	memoryLimit = 600 << 10
	floodMark   = 'F'
	probeMark   = 'P'
	floodCost   = time.Millisecond
	floodSize   = 4 << 10
	floodLength = 96
)

// A rulesPlan is one service and its clients.
type rulesPlan struct {
	Faults   reactortest.Faults
	Protocol protocol
	TLS      bool
	Proxied  bool // through a Pipe on another loop
	Buffer   int
	Manners  []manner
}

func newRulesPlan(seed uint64) rulesPlan {
	d := newDice(seed)
	p := rulesPlan{
		Faults: reactortest.Faults{
			Seed: seed, SplitReads: pick(d, 0, 0.3), ShortWrites: pick(d, 0, 0.3), MaxDelay: pick(d, 0, time.Millisecond),
		},
		Protocol: pick(d, lines, httpPosts, webSocket), TLS: d.oneIn(6), Proxied: d.oneIn(3), Buffer: pick(d, 16<<10, 64<<10),
		Manners: []manner{pick(d, prompt, prompt, prompt, leaves, leaves, leaves, leaves, stalls, stalls, hoards, probes)},
	}
	if p.Manners[0] != probes && d.oneIn(2) {
		p.Manners = append(p.Manners, pick(d, prompt, leaves))
	}
	return p
}

// memory returns the service's limit. HTTP/2 works on all of a client's messages at once, and so needs more.
func (p rulesPlan) memory() int64 {
	if p.Protocol == http2 {
		return 6 * memoryLimit
	}
	return memoryLimit
}

// A trial is a rulesPlan, carried out.
type trial struct {
	rulesPlan
	t       *testing.T
	service *service
	addr    string
	loops   []*reactor.Loop
}

func (tr *trial) addLoop(opts ...reactor.Option) *reactor.Loop {
	l, turns := reactortest.New(tr.t, opts...), 0
	l.OnPrepare(func() {
		// The kernel has been offered everything by now, but for what this turn's pending phase wrote.
		assert.LessOrEqual(tr.t, l.Stats().Held, tr.memory()+tr.memory()/4)
		if turns++; turns == mostTurns {
			tr.t.Error("a loop is spinning")
			_ = l.Close()
		}
	})
	tr.loops = append(tr.loops, l)
	return l
}

func (tr *trial) listen(l *reactor.Loop, newHandler func() reactor.Handler, secured bool) string {
	config := reactor.ConnConfig{ReadBuffer: tr.Buffer, WriteBuffer: tr.Buffer}
	if secured {
		config.TLS = serverTLS(hop{TLS: tls.VersionTLS13})
	}
	ln, err := l.Listen("tcp", "127.0.0.1:0", newHandler, &reactor.ListenConfig{ConnConfig: config})
	require.NoError(tr.t, err)
	return ln.Addr().String()
}

type relay struct {
	reactor.BaseHandler
	to string
}

func (r relay) OnOpen(c *reactor.Conn) {
	// Longer than a handler dawdles, since a pipe cannot know what its upstream is doing.
	upstream := c.Loop().Dial("tcp", r.to, nil, &reactor.DialConfig{ConnConfig: reactor.ConnConfig{IdleTimeout: time.Hour}})
	reactor.Pipe(c, upstream, nil)
}

func (p rulesPlan) run(t *testing.T) {
	reactortest.Inject(t, p.Faults)
	tr, d := &trial{rulesPlan: p, t: t}, newDice(^p.Faults.Seed)
	tr.service = &service{loop: tr.addLoop(reactor.WithMemoryLimit(p.memory())), dice: d.fork(), seen: map[byte]int{}}
	tr.addr = tr.listen(tr.service.loop, tr.service.newHandler(p.Protocol), p.TLS && !p.Proxied)
	if upstream := tr.addr; p.Proxied {
		tr.addr = tr.listen(tr.addLoop(), func() reactor.Handler { return relay{to: upstream} }, p.TLS)
	}
	var loops, clients sync.WaitGroup
	for _, l := range tr.loops {
		loops.Go(func() { assert.NoError(t, l.Run(t.Context())) })
	}
	mustSee := make([]int, len(p.Manners))
	for i, m := range p.Manners {
		v := &visitor{trial: tr, dice: d.fork(), mark: 'a' + byte(i)}
		clients.Go(func() {
			time.Sleep(time.Duration(i) * time.Millisecond)
			mustSee[i] = v.visit(m)
		})
	}
	clients.Wait()
	time.Sleep(longEnough)
	for i, l := range tr.loops {
		stats := l.Stats()
		assert.Zero(t, stats.Conns, "connections that loop %d has left open", i)
		assert.Zero(t, stats.Held, "bytes that loop %d still holds", i)
		assert.Equal(t, i == 0 && p.Manners[0] == hoards, stats.Shed == 1, "loop %d has shed %d", i, stats.Shed)
		l.Shutdown(0)
	}
	loops.Wait()
	for i, count := range mustSee {
		assert.GreaterOrEqual(t, tr.service.seen['a'+byte(i)], count, "messages handled for the client that %s", p.Manners[i])
	}
	if t.Failed() {
		t.Logf("%+v", p)
	}
}

// A visitor is one client.
type visitor struct {
	*trial
	dice dice
	mark byte

	whole  bool // none of its bodies is streamed
	narrow bool // it leaves HTTP/2's windows as they begin
	raw    *reactortest.Conn
	*talker
}

func (v *visitor) connect() bool {
	var err error
	if v.raw, err = reactortest.Dial(v.t, "tcp", v.addr); !assert.NoError(v.t, err) {
		return false
	}
	var conn net.Conn = v.raw
	if v.TLS {
		config := clientTLS(hop{TLS: tls.VersionTLS13})
		if v.Protocol == http2 {
			config.NextProtos = []string{"h2"}
		}
		secured := tls.Client(conn, config)
		conn, err = secured, secured.Handshake()
	}
	if err == nil {
		v.talker, err = newTalker(v.Protocol, conn)
	}
	if err == nil && v.Protocol == http2 && !v.narrow {
		err = v.send(wideWindows())
	}
	return assert.NoError(v.t, err)
}

// compose returns messages and the bytes that carry them.
func (v *visitor) compose(count int, size func() int) (messages [][]byte, wire []byte) {
	for i := range count {
		msg := append([]byte{v.mark}, bytes.Repeat([]byte{'0' + byte(i%10)}, size())...)
		// A streamed body is the handler's to count, and may be paused, which would spoil the probe's timing.
		streamed := !v.whole && v.mark != floodMark && v.mark != probeMark && len(msg) < memoryLimit && v.dice.oneIn(3)
		messages, wire = append(messages, msg), append(wire, v.wrap(msg, streamed)...)
	}
	return messages, wire
}

// expect receives the replies to messages, and returns the error that came instead of one.
func (v *visitor) expect(messages [][]byte) error {
	for i, want := range messages {
		got, err := v.receive()
		if err != nil {
			return fmt.Errorf("reply %d of %d: %w", i+1, len(messages), err)
		}
		assert.True(v.t, bytes.Equal(want, got), "reply %d is not its message", i+1)
	}
	return nil
}

// visit returns how many of its messages the service must have handled.
func (v *visitor) visit(m manner) (mustSee int) {
	v.narrow = v.Protocol == http2 && m == stalls && v.dice.oneIn(2)
	if !v.connect() {
		return 0
	}
	defer v.raw.Close()
	switch m {
	case leaves:
		return v.leave()
	case stalls:
		v.stall()
	case hoards:
		v.hoard()
	case probes:
		v.probe()
	default:
		messages, wire := v.compose(v.dice.size(12), func() int { return v.dice.size(40 << 10) })
		go func() { _ = v.send(wire) }()
		assert.NoError(v.t, v.expect(messages), "a prompt client")
	}
	return 0
}

func (v *visitor) leave() (mustSee int) {
	count := v.dice.size(20)
	if v.Protocol == httpPosts {
		count = 1 // whether to serve further requests of a client that has gone is the server's choice
	}
	v.whole = v.Protocol == http2 // Its streams end with the client, and so does a body that a handler has paused.
	_, wire := v.compose(count, func() int { return v.dice.size(10 << 10 / count) })
	assert.NoError(v.t, v.send(wire))
	time.Sleep(time.Second) // the server's kernel has room for all of it
	if v.dice.oneIn(2) {
		_ = v.raw.Reset()
	}
	return count
}

func (v *visitor) stall() {
	count := 8
	if v.Proxied {
		count = 18 // the proxy and its kernel take some
	}
	messages, wire := v.compose(count, func() int { return 40 << 10 })
	go func() { _ = v.send(wire) }()
	time.Sleep(30 * time.Minute)
	err := v.expect(messages)
	assert.Error(v.t, err, "a client that took nothing was not timed out")
	assert.NotErrorIs(v.t, err, io.EOF, "a stream that was cut short ended in order")
}

func (v *visitor) hoard() {
	var wire []byte
	if v.Protocol == http2 {
		for range 2 * v.memory() / hoardedPerStream {
			wire = append(wire, v.streams.request("/", make([]byte, hoardedPerStream), false)...)
		}
	} else {
		_, wire = v.compose(1, func() int { return 1000 << 10 })
	}
	go func() { _ = v.send(wire[:len(wire)-1]) }()
	_, err := v.receive()
	switch v.Protocol {
	case lines:
		assert.ErrorIs(v.t, err, syscall.ECONNRESET)
	case http2: // A server that has output waiting gives its reason only in GOAWAY.
		assert.Regexp(v.t, "refused with 503|GOAWAY .* short of memory", err)
	case httpPosts:
		assert.ErrorIs(v.t, err, refusal(http.StatusServiceUnavailable))
	case webSocket:
		assert.ErrorIs(v.t, err, refusal(1013))
	}
}

func (v *visitor) probe() {
	flood := &visitor{trial: v.trial, dice: v.dice.fork(), mark: floodMark}
	if !flood.connect() {
		return
	}
	defer flood.raw.Close()
	flooded, wire := flood.compose(floodLength, func() int { return floodSize })
	go func() { _ = flood.send(wire) }()
	assert.NoError(v.t, flood.expect(flooded[:1]))
	var answered atomic.Bool
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		assert.NoError(v.t, flood.expect(flooded[1:]), "the flood")
		assert.True(v.t, answered.Load(), "a light client had to wait for the whole flood")
	}()
	v.mark = probeMark
	messages, wire := v.compose(1, func() int { return 1 })
	assert.NoError(v.t, cmp.Or(v.send(wire), v.expect(messages)))
	answered.Store(true)
	<-finished
}

func TestEverySeedKeepsTheFiveRules(t *testing.T) {
	for i := range *seeds {
		p := newRulesPlan(*firstSeed + i)
		t.Run(fmt.Sprint(p.Faults.Seed), func(t *testing.T) { synctest.Test(t, p.run) })
	}
}

func TestEverySeedKeepsTheFiveRulesOverHTTP2(t *testing.T) {
	for i := range (*seeds + 2) / 3 { // as many as each of the other protocols gets
		p := newRulesPlan(*firstSeed + i)
		p.Protocol = http2
		t.Run(fmt.Sprint(p.Faults.Seed), func(t *testing.T) { synctest.Test(t, p.run) })
	}
}
