package websocket

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/evloop/evloop/reactor"
)

// A Prepared is a message that is ready to be sent to any number of connections, on any loop.
// It never changes, and is cheap to copy. The zero value sends nothing.
type Prepared struct{ message *framed }

// Prepare checks and frames a copy of msg. It is compressed once, when the first connection needs that.
// Text that is not UTF-8 gives [ErrInvalidUTF8].
func Prepare(kind Kind, msg []byte) (Prepared, error) {
	if err := kind.check(msg); err != nil {
		return Prepared{}, err
	}
	return Prepared{newFramed(opcode(kind), msg)}, nil
}

// SendPrepared is like [Conn.Send], but a large message is held once, however many connections are behind.
// A client has to mask what it sends, and so queues a copy.
func (c *Conn) SendPrepared(msg Prepared) error {
	z := c.compression
	switch {
	case !c.open("websocket.Conn.SendPrepared"):
		return net.ErrClosed
	case msg.message == nil:
		return nil
	case z == nil:
		return c.writeWhole(msg.message.plain)
	case z.backlogSize() == 0:
		if frame, ready := msg.message.frameFor(z); ready {
			return c.writeWhole(frame)
		}
	}
	return c.addToBacklog(waitingMessage{framed: msg.message, shared: true})
}

// A framed is a message as a server sends it, plain and compressed on its own. Loops may share it.
type framed struct {
	plain    wholeFrame
	deflated [methods]deflatedFrame
}

type deflatedFrame struct {
	once  sync.Once
	frame atomic.Pointer[wholeFrame] // the plain one if that is no longer

	mu      sync.Mutex
	waiting map[*reactor.Loop][]*Conn // for that loop's job to end
}

// A wholeFrame is a header with no mask, and its payload.
type wholeFrame string

func newWholeFrame(op opcode, payload []byte) wholeFrame {
	frame := append(appendHeader(make([]byte, 0, maxHeader+len(payload)), op, len(payload)), payload...)
	return wholeFrame(unsafe.String(&frame[0], len(frame))) // nothing else has these bytes
}

func (f wholeFrame) op() opcode { return opcode(f[0] &^ finalBit) }

// payload must not be changed.
func (f wholeFrame) payload() []byte {
	return unsafe.Slice(unsafe.StringData(string(f)), len(f))[headerSize(f[1]):]
}

func newFramed(op opcode, msg []byte) *framed { return &framed{plain: newWholeFrame(op, msg)} }

// frameFor returns what to send to a connection with compression, unless making that would hold up the loop.
func (m *framed) frameFor(z *compression) (frame wholeFrame, ready bool) {
	size := len(m.plain.payload())
	method := z.methodFor(size)
	made := &m.deflated[method].frame
	switch {
	case size < smallestDeflated:
		return m.plain, true
	case made.Load() != nil:
	case size > largestDeflatedOnLoop:
		return "", false
	default:
		m.deflate(context.Background(), method)
	}
	return *made.Load(), true
}

func (m *framed) deflate(ctx context.Context, method method) {
	m.deflated[method].once.Do(func() {
		d := borrowDeflater(method)
		defer d.giveBack(method)
		frame, msg := m.plain, m.plain.payload()
		if payload, err := d.deflate(ctx, msg); err == nil && len(payload) < len(msg) {
			frame = newWholeFrame(frame.op()|compressedBit, payload)
		}
		m.deflated[method].frame.Store(&frame)
	})
}

// deflateFor has a job make the frame that c needs, and then tells c. A loop starts one job for all its connections,
// and is charged once for a message that they share. If the job cannot run, the message goes as it is.
func (m *framed) deflateFor(c *Conn, shared bool) {
	l, method := c.Loop(), c.compression.methodFor(len(m.plain.payload()))
	f := &m.deflated[method]
	if first := f.join(c); !first {
		return
	}
	charged := shared && l.Charge(len(m.plain))
	ctx := context.Background()
	if !shared {
		ctx, c.compression.backlog.cancel = context.WithCancel(ctx)
	}
	reactor.Work(ctx, l, func(ctx context.Context) (struct{}, error) {
		m.deflate(ctx, method)
		return struct{}{}, nil
	}, func(struct{}, error) {
		if charged {
			l.Charge(-len(m.plain))
		}
		f.frame.CompareAndSwap(nil, &m.plain)
		for _, c := range f.leave(l) {
			c.continueBacklog()
		}
	})
}

func (f *deflatedFrame) join(c *Conn) (first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiting == nil {
		f.waiting = map[*reactor.Loop][]*Conn{}
	}
	f.waiting[c.Loop()] = append(f.waiting[c.Loop()], c)
	return len(f.waiting[c.Loop()]) == 1
}

func (f *deflatedFrame) leave(l *reactor.Loop) []*Conn {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.waiting, l)
	return f.waiting[l]
}
