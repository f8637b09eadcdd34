package reactor_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// A role is the part that the loop takes in a session.
type role struct {
	dials   bool
	version uint16
}

func inEveryRole(t *testing.T, test func(*testing.T, *rig, role)) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, dials := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s dials=%t", tls.VersionName(version), dials), func(t *testing.T) {
				onVirtualTime(t, func(t *testing.T, r *rig) { test(t, r, role{dials, version}) })
			})
		}
	}
}

// A wire lies under the test's tls.Conn, and can change how its bytes leave.
type wire struct {
	peer
	write func([]byte) (int, error)
}

func (w *wire) Write(p []byte) (int, error) { return w.write(p) }

// secure connects p with crypto/tls, whose handshake starts when the test first uses it.
func (r *rig) secure(as role, p *probe, cfg reactor.ConnConfig) (*tls.Conn, *wire) {
	r.t.Helper()
	server, client := tlsConfigs(r.t, as.version)
	w := new(wire)
	w.write = func(p []byte) (int, error) { return w.peer.Write(p) }
	if !as.dials {
		cfg.TLS = server
		w.peer = r.pair(p, cfg)
		return tls.Client(w, client), w
	}
	remote := r.remote()
	cfg.TLS = client
	r.Dial("tcp", remote.Addr().String(), p, &reactor.DialConfig{ConnConfig: cfg})
	w.peer = r.accept(remote)
	return tls.Server(w, server), w
}

func (r *rig) shakeHands(c *tls.Conn, p *probe) {
	r.t.Helper()
	r.while(func() { assert.NoError(r.t, c.Handshake()) })
	r.until(p.saw("open"))
}

// Sending one byte at a time, and waiting for the loop after each, splits the session at every offset.
func TestTLSGivesTheSameResultSplitAtEveryByteAsInAnyLargerPieces(t *testing.T) {
	inEveryRole(t, func(t *testing.T, r *rig, as role) {
		for _, size := range []int{1, 2, 3, 5, 7, 64, 1 << 20} {
			p := echo()
			other, w := r.secure(as, p, reactor.ConnConfig{})
			w.write = func(data []byte) (int, error) {
				for rest := data; len(rest) > 0; rest = rest[min(size, len(rest)):] {
					if _, err := w.peer.Write(rest[:min(size, len(rest))]); err != nil {
						return 0, err
					}
					synctest.Wait()
				}
				return len(data), nil
			}
			r.send(other, "first")
			r.send(other, noise(300))
			r.while(func() { assert.NoError(t, other.CloseWrite()) })
			r.expectEnd(other, "first"+noise(300))
			r.mustRun()
			require.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
			require.NoError(t, p.err)
		}
	})
}

func TestRecordsThatComeWithTheLastHandshakeMessageAreAllDeliveredInSilence(t *testing.T) {
	// The side that finishes first can send them: the client in TLS 1.3, and the server in TLS 1.2.
	for _, as := range []role{{false, tls.VersionTLS13}, {true, tls.VersionTLS12}} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := &probe{onEOF: nothing}
			other, w := r.secure(as, p, reactor.ConnConfig{})
			var together []byte
			w.write = func(data []byte) (int, error) {
				const changeCipherSpec = 20
				if together == nil && !strings.Contains(string(data), string([]byte{changeCipherSpec, 3, 3, 0, 1, 1})) {
					return w.peer.Write(data)
				}
				together = append(together, data...)
				return len(data), nil
			}
			for _, text := range []string{"one ", "two ", "three"} {
				r.send(other, text)
			}
			require.NoError(t, other.CloseWrite())
			require.Empty(t, p.events)
			_ = w.SetWriteDeadline(time.Time{})
			r.send(w.peer, string(together))
			r.until(p.saw("eof"))
			assert.Equal(t, "one two three", p.consumed.String())
			assert.Equal(t, []string{"open", "data", "eof"}, p.events)
		})
	}
}

func TestPauseHoldsBackDecryptedInputAndItsEnd(t *testing.T) {
	inEveryRole(t, func(t *testing.T, r *rig, as role) {
		p := &probe{onData: oneByteThenPause}
		other, _ := r.secure(as, p, reactor.ConnConfig{})
		r.shakeHands(other, p)
		_, _ = io.WriteString(other, "a")
		_, _ = io.WriteString(other, "b")
		require.NoError(t, other.CloseWrite())
		for _, want := range []string{"a", "ab"} {
			r.requireIdle()
			require.Equal(t, want, p.consumed.String())
			require.Equal(t, []string{"open", "data"}, p.events)
			p.conn.ResumeRead()
		}
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
	})
}

func TestTLSEchoIsBoundedForAPeerThatDoesNotReadAndLosesNothing(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p, sent := echo(), noise(backlog)
		other, _ := r.secure(role{false, tls.VersionTLS13}, p, reactor.ConnConfig{})
		r.shakeHands(other, p)
		go func() {
			_, _ = io.WriteString(other, sent)
			_ = other.CloseWrite()
		}()
		r.pass(time.Hour)
		assert.LessOrEqual(t, p.conn.Queued(), 160<<10)
		r.expectEnd(other, sent)
	})
}

func TestCloseNotifyFollowsTheQueuedData(t *testing.T) {
	inEveryRole(t, func(t *testing.T, r *rig, as role) {
		p, sent := new(probe), noise(500_000)
		other, w := r.secure(as, p, reactor.ConnConfig{})
		r.shakeHands(other, p)
		for rest := sent; rest != ""; rest = rest[2500:] {
			p.write(t, rest[:2500])
		}
		require.NoError(t, p.conn.Close())
		// crypto/tls gives plain EOF for a bare FIN too, so hide that from it.
		w.peer = endless{w.peer}
		r.expectEnd(other, sent)
		require.NoError(t, other.Close())
		r.mustRun()
		assert.NoError(t, p.err)
	})
}

type endless struct{ peer }

func (e endless) Read(p []byte) (int, error) {
	if n, _ := e.peer.Read(p); n > 0 {
		return n, nil
	}
	return 0, io.ErrNoProgress
}

func TestFINWithoutCloseNotifyCanBeAnsweredButIsReported(t *testing.T) {
	inEveryRole(t, func(t *testing.T, r *rig, as role) {
		p := echo()
		other, w := r.secure(as, p, reactor.ConnConfig{})
		r.send(other, "ping")
		require.NoError(t, w.CloseWrite())
		r.expectEnd(other, "ping")
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
		assert.ErrorIs(t, p.err, io.ErrUnexpectedEOF)
	})
}

func TestBrokenRecordIsNeverAnOrderlyEnd(t *testing.T) {
	for want, spoil := range map[string]func([]byte) []byte{
		"unexpected EOF": func(record []byte) []byte { return record[:len(record)-1] },
		"bad record MAC": func(record []byte) []byte { record[len(record)-1]++; return record },
	} {
		inEveryRole(t, func(t *testing.T, r *rig, as role) {
			p := new(probe)
			other, w := r.secure(as, p, reactor.ConnConfig{})
			r.send(other, "whole")
			w.write = func(data []byte) (int, error) {
				_, err := w.peer.Write(spoil(data))
				return len(data), err
			}
			r.send(other, "broken")
			require.NoError(t, w.CloseWrite())
			r.mustRun()
			assert.Equal(t, "whole", p.consumed.String())
			assert.Equal(t, []string{"open", "data", "close"}, p.events)
			assert.ErrorContains(t, p.err, want)
		})
	}
}

func TestStartTLSKeepsEarlierWritesClearAndLaterOnesSecret(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		serverConfig, clientConfig := tlsConfigs(t, tls.VersionTLS13)
		clientConfig.ServerName = ""
		// upgradeAfter starts TLS when the line has come.
		upgradeAfter := func(line, reply, secret string, config *tls.Config) *probe {
			p := new(probe)
			p.onData = func(c *reactor.Conn, data []byte) int {
				if !strings.HasPrefix(string(data), line) {
					return 0
				}
				p.onData = nil
				p.write(t, reply)
				assert.NoError(t, c.StartTLS(config, r.step("secured")))
				assert.ErrorContains(t, c.StartTLS(config, nil), "has TLS already")
				_, secured := c.TLSState()
				assert.False(t, secured)
				p.write(t, secret)
				return len(line)
			}
			return p
		}
		server := upgradeAfter("STARTTLS\n", "OK\n", "from server", serverConfig)
		client := upgradeAfter("OK\n", "", "from client", clientConfig)
		c := r.Dial("tcp", r.listen(nil, func() reactor.Handler { return server }).Addr().String(), client, nil)
		require.ErrorContains(t, c.StartTLS(clientConfig, nil), "not open yet")
		require.ErrorContains(t, c.StartTLS(nil, nil), "nil")
		_, _ = c.WriteString("STARTTLS\n")
		r.until(server.has("STARTTLS\nfrom client"))
		r.until(client.has("OK\nfrom server"))

		assert.Equal(t, "STARTTLS\nfrom client", server.consumed.String())
		assert.Equal(t, "OK\nfrom server", client.consumed.String())
		assert.Equal(t, []string{"secured", "secured"}, r.steps)
		require.NoError(t, c.Close())
		assert.ErrorIs(t, c.StartTLS(clientConfig, nil), net.ErrClosed)
	})
}

func TestBytesAfterStartTLSAreTheHandshakeAndNeverACommand(t *testing.T) {
	for _, injected := range []string{"", "DELETE everything\n"} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			serverConfig, clientConfig := tlsConfigs(t, tls.VersionTLS13)
			p := new(probe)
			p.onData = func(c *reactor.Conn, _ []byte) int {
				p.onData = nil
				assert.NoError(t, c.StartTLS(serverConfig, nil))
				return len("STARTTLS\n")
			}
			w := &wire{peer: r.pair(p, reactor.ConnConfig{})}
			w.write = func(hello []byte) (int, error) {
				w.write = w.peer.Write
				_, err := io.WriteString(w.peer, "STARTTLS\n"+injected+string(hello))
				return len(hello), err
			}
			other := tls.Client(w, clientConfig)
			r.while(func() {
				_, _ = io.WriteString(other, "secret")
				_ = other.CloseWrite()
			})
			r.mustRun()
			if injected == "" {
				assert.Equal(t, "STARTTLS\nsecret", p.consumed.String())
				assert.NoError(t, p.err)
			} else {
				assert.Equal(t, "STARTTLS\n", p.consumed.String())
				assert.ErrorContains(t, p.err, "does not look like a TLS handshake")
			}
		})
	}
}

func TestSmallWritesOfATurnLeaveInOneSendOfFullRecords(t *testing.T) {
	r, p := onKernel(t), new(probe)
	server, client := tlsConfigs(t, tls.VersionTLS13)
	server = server.Clone()
	server.DynamicRecordSizingDisabled = true // or crypto/tls makes a session's first records small
	other := tls.Client(r.pair(p, reactor.ConnConfig{TLS: server, WriteBuffer: 1 << 20}), client)
	r.shakeHands(other, p)
	r.requireIdle()

	const record, overhead = 16 << 10, 22
	sent, sends, written := noise(3*record), r.kernel.sends, r.Stats().BytesWritten
	for i, rest := 0, sent; rest != ""; i++ {
		n := min([]int{9, 100, 9, 3000}[i%4], len(rest)) // the largest is shared, and the others are copied
		p.write(t, rest[:n])
		rest = rest[n:]
	}
	r.expect(other, sent)
	assert.Equal(t, 1, r.kernel.sends-sends)
	assert.EqualValues(t, 3*(record+overhead), r.Stats().BytesWritten-written)
}
