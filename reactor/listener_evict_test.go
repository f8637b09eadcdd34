package reactor_test

import (
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// A crowd is a listener with room for three echoing clients. One that has sent "busy" is not evictable.
type crowd struct {
	*rig
	listener *reactor.Listener
	probes   []*probe
	clients  []peer
}

func withCrowd(t *testing.T, test func(t *testing.T, c *crowd, waits bool)) {
	for _, waits := range []bool{false, true} {
		t.Run(fmt.Sprint("SurplusWaits=", waits), func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				c := &crowd{rig: r}
				c.listener = r.listen(&reactor.ListenConfig{MaxConns: 3, SurplusWaits: waits}, c.newHandler)
				for range 3 {
					c.ask(c.join(), "hello")
					r.pass(10 * time.Millisecond)
				}
				test(t, c, waits)
			})
		})
	}
}

func (c *crowd) newHandler() reactor.Handler {
	p := &probe{
		onEvict: func(conn *reactor.Conn) { _, _ = conn.WriteString("bye") },
		onData: func(conn *reactor.Conn, data []byte) int {
			conn.SetEvictable(string(data) != "busy")
			_, _ = conn.Write(data)
			return len(data)
		},
	}
	c.probes = append(c.probes, p)
	return p
}

func (c *crowd) join() peer {
	client := c.connect(c.listener.Addr())
	c.clients = append(c.clients, client)
	return client
}

func (c *crowd) ask(client peer, text string) {
	c.t.Helper()
	c.send(client, text)
	c.expect(client, text)
}

func (c *crowd) evicted() (which []int) {
	for i, p := range c.probes {
		if p.saw("evict")() {
			which = append(which, i)
		}
	}
	return which
}

func TestNewcomerTakesThePlaceOfTheLongestIdle(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd, _ bool) {
		c.ask(c.clients[0], "again")
		start := time.Now()
		c.ask(c.join(), "new")
		assert.LessOrEqual(t, time.Since(start), 1250*time.Millisecond)
		c.expectEnd(c.clients[1], "bye")
		assert.NoError(t, c.probes[1].err)
		c.pass(time.Hour)
		assert.Equal(t, []int{1}, c.evicted(), "nobody is evicted while no client waits")
	})
}

func TestEvictionSparesARequestInFlightOrOnItsWayAndAnUndeliveredReply(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd, waits bool) {
		c.ask(c.clients[0], "busy")
		c.probes[1].write(t, noise(backlog))
		c.pass(time.Minute)
		newcomer := c.join()
		_, err := io.WriteString(c.clients[2], "busy")
		require.NoError(t, err)
		c.pass(time.Minute)
		require.Empty(t, c.evicted())
		if !waits {
			c.expectEnd(newcomer, "")
			return
		}
		c.ask(c.clients[0], "done")
		c.ask(newcomer, "new")
		assert.Equal(t, []int{0}, c.evicted())
	})
}

func TestNewHandlerIsNotEvictable(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd, _ bool) {
		c.probes[0].conn.HandOver(c.probes[0])
		c.pass(time.Minute)
		c.ask(c.join(), "new")
		assert.Equal(t, []int{1}, c.evicted())
	})
}

func TestListenerThatRunsOutOfDescriptorsEvictsAnIdleClient(t *testing.T) {
	if testing.Short() {
		t.Skip("a connection must be idle for a second")
	}
	c := &crowd{rig: onKernel(t)}
	c.listener = c.listen(nil, c.newHandler)
	c.ask(c.join(), "hello")
	c.pass(time.Second)
	c.kernel.acceptErrors = []error{syscall.EMFILE}
	c.ask(c.join(), "new")
	assert.Equal(t, []int{0}, c.evicted())
}
