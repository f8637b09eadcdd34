package http1

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

func TestTimeouts(t *testing.T) {
	trickle := func(piece string) func(*client) {
		return func(c *client) {
			go func() {
				for range 50 {
					time.Sleep(700 * time.Millisecond)
					_, _ = io.WriteString(c, piece)
				}
			}()
		}
	}
	sized := requestText("PUT", "/", "Content-Length: 999999")
	for name, c := range map[string]struct {
		start string
		then  func(*client)
		after time.Duration
		want  *message.Refusal
	}{
		"no request":       {"", func(*client) {}, 10 * time.Second, message.ErrSlowHeader},
		"trickled header":  {getHead + "X: ", trickle("a"), 10 * time.Second, message.ErrSlowHeader},
		"empty lines":      {"\r\n\r\n", trickle("\r\n"), 10 * time.Second, message.ErrSlowHeader},
		"stalled body":     {sized, func(*client) {}, 30 * time.Second, message.ErrSlowBody},
		"trickled body":    {sized, trickle("a"), 30 * time.Second, message.ErrSlowBody},
		"body that lapses": {sized, trickle(pattern(2000)), 65 * time.Second, message.ErrSlowBody},
		"trickled trailer": {chunkedHead + "0\r\nX: ", trickle("a"), 30 * time.Second, message.ErrSlowBody},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				start, client := time.Now(), s.serve(s.routes, nil).dial().send(c.start)
				c.then(client)
				client.refused(c.want)
				assert.Equal(t, c.after, time.Since(start))
				pass(time.Minute)
				assert.Zero(t, s.openConns())
			})
		})
	}
}

func TestIdleConnectionClosesWithoutAReply(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial()
		for _, idle := range []time.Duration{0, 20 * time.Second, 74 * time.Second, 31 * time.Second} {
			pass(idle)
			c.send(post("/", "a"), "\r\n").ok("/a")
		}
		start := time.Now()
		assert.Empty(t, c.rest())
		assert.Equal(t, 75*time.Second, time.Since(start))
	})
}

func TestSlowHandlerIsNotAnIdleClient(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/ms/3600000"))
		c.ok("/ms/3600000")
		start := time.Now()
		assert.Empty(t, c.rest())
		assert.Equal(t, 75*time.Second, time.Since(start))
	})
}

func TestTimeoutsCanBeTurnedOff(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, body := s.serve(s.routes, &Config{HeaderTimeout: -1, BodyTimeout: -1, WriteTimeout: -1, IdleTimeout: -1}).dial(), pattern(1<<20)
		request := post("/", body)
		for _, part := range []string{request[:5], request[5:100], request[100:], ""} {
			pass(time.Hour)
			c.send(part)
		}
		c.ok("/" + body)
		pass(time.Hour)
		c.silent()
	})
}

func TestStalledWriteIsAborted(t *testing.T) {
	for _, idle := range []time.Duration{time.Minute, time.Second} {
		simulate(t, func(t *testing.T, s *rig) {
			s.serve(s.routes, &Config{WriteTimeout: 20 * time.Second, IdleTimeout: idle}).dial().send(get("/hold"))
			pass(time.Hour)
			s.onLoop(func() { _, _ = s.held[0].WriteString(pattern(1 << 20)) })
			pass(19 * time.Second)
			s.onLoop(func() { assert.Empty(t, s.aborts) })
			pass(22 * time.Second)
			require.Len(t, s.aborts, 1)
			assert.ErrorIs(t, s.aborts[0], ErrClientGone)
			assert.ErrorIs(t, s.aborts[0], os.ErrDeadlineExceeded)
			assert.Zero(t, s.openConns())
		})
	}
}

func TestWhatArrivedInTimeIsServedAfterAStall(t *testing.T) {
	request := post("/", "ab")
	for _, sentBefore := range []int{0, 5, len(request) - 1} {
		simulate(t, func(t *testing.T, s *rig) {
			s.serve(s.routes, nil)
			unused, used := s.dial(), s.dial()
			used.send(get("/")).ok("/")
			unused.send(request[:sentBefore])
			used.send(request[:sentBefore])
			s.onLoop(func() { time.Sleep(time.Hour) })
			unused.send(request[sentBefore:])
			used.send(request[sentBefore:])
			unused.ok("/ab")
			used.ok("/ab")
		})
	}
}
