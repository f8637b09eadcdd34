package code

import (
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// OneTurn takes the loop once round, with a message waiting on a socket.
func OneTurn(l *reactor.Loop, log Log) error {
	client, err := connect(l, &server{log: log}) // both ends are ours
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Write([]byte("hello")); err != nil {
		return err
	}
	idle := l.OnIdle(func() { log("idle     the idle hook runs") })
	defer idle.Stop()
	prepare := l.OnPrepare(func() { log("prepare  the poll is next") })
	defer prepare.Stop()

	_, err = l.RunOnce()
	return err
}

type server struct {
	reactor.BaseHandler
	log Log
}

func (s *server) OnOpen(*reactor.Conn) {
	s.log("pending  the connection is open")
}

func (s *server) OnData(c *reactor.Conn, data []byte) int {
	l, log := c.Loop(), s.log
	log("poll     the socket has %q", data)

	// These are asked for in the opposite order to the one they run in.
	l.SetTimeout(0, func() { log("timers   the 0 ms timer fires") })
	c.Abort(nil)
	l.SetImmediate(func() {
		log("check    the immediate runs")
		l.NextTick(func() { log("         + its tick") })
	})
	promise.Then(promise.Resolved(l, "promise"),
		func(value string) (string, error) {
			log("         + its %s", value)
			return value, nil
		})
	l.NextTick(func() { log("         + its tick") })
	return len(data)
}

func (s *server) OnClose(*reactor.Conn, error) {
	s.log("close    the connection has closed")
}
