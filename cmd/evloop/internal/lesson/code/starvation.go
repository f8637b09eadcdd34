package code

import (
	"context"
	"errors"
	"time"

	"github.com/evloop/evloop/reactor"
)

// Steps is the length of the chain.
const Steps = 20

// A Reader notes how far the chain had got when its socket was read.
type Reader struct {
	reactor.BaseHandler
	log          Log
	step, AtStep int
	sent         time.Time
	Waited       time.Duration
}

// OnData runs in the poll phase.
func (r *Reader) OnData(c *reactor.Conn, data []byte) int {
	r.AtStep, r.Waited = r.step, time.Since(r.sent)
	r.log("the socket is read, after step %d", r.step)
	c.Abort(nil)
	return len(data)
}

// Chain runs a job in steps, each of which queues the next with later.
// The lesson runs it with l.NextTick, and then with l.SetImmediate.
func Chain(
	ctx context.Context, l *reactor.Loop, log Log, later func(func()),
) (*Reader, error) {
	r := &Reader{log: log}
	client, err := connect(l, r) // both ends are ours
	if err != nil {
		return nil, err
	}
	defer client.Close()

	var step func()
	step = func() {
		if r.step++; r.step == 1 {
			log("step 1 sends a message to the socket")
			r.sent = time.Now()
			_, err = client.Write([]byte("hello"))
		}
		time.Sleep(5 * time.Millisecond) // stands for a slice of the job
		if r.step < Steps {
			later(step)
		} else {
			log("step %d ends the chain", r.step)
		}
	}
	later(step)
	runErr := l.Run(ctx)
	return r, errors.Join(err, runErr)
}

type emitter struct{ onReady func() }

func (e *emitter) emit() {
	if e.onReady != nil {
		e.onReady()
	}
}

func newHasty() *emitter {
	e := &emitter{}
	e.emit() // now, before the caller has e
	return e
}

func newPatient(l *reactor.Loop) *emitter {
	e := &emitter{}
	l.NextTick(func() { e.emit() }) // when the caller has finished
	return e
}

// Emit attaches a handler to each.
func Emit(ctx context.Context, l *reactor.Loop, log Log) error {
	hasty, patient := newHasty(), newPatient(l)
	hasty.onReady = func() { log("hasty is ready") }
	patient.onReady = func() { log("patient is ready") }
	log("both handlers are attached")
	return l.Run(ctx)
}
