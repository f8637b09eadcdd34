package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// serveActivated starts evloop on a socket that the test owns, as systemd would.
func serveActivated(t *testing.T, socket *os.File, args ...string) *rig.Process {
	cmd := exec.Command("sh", append([]string{"-c", `LISTEN_FDS=1 LISTEN_PID=$$ exec "$@"`, "sh", rig.Build(t, "cmd/evloop")}, args...)...)
	cmd.ExtraFiles = []*os.File{socket}
	return rig.StartCommand(t, cmd)
}

// A servePoster sends POSTs, one at a time, and never repeats one.
type servePoster struct {
	dial      func(network, addr string) (net.Conn, error)
	addr      string
	keepAlive bool
	answered  atomic.Int64

	conn net.Conn
	in   *bufio.Reader
}

func (p *servePoster) post() (err error) {
	if p.conn == nil {
		if p.conn, err = p.dial("tcp", p.addr); err != nil {
			return err
		}
		p.in = bufio.NewReader(p.conn)
	}
	_ = p.conn.SetDeadline(time.Now().Add(rig.Patience))
	body := fmt.Sprint("order ", p.answered.Load())
	if _, err := fmt.Fprintf(p.conn, "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body); err != nil {
		return err
	}
	res, err := http.ReadResponse(p.in, nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if echo, err := io.ReadAll(res.Body); err != nil || string(echo) != body {
		return fmt.Errorf("%s, with %q for %q: %w", res.Status, echo, body, err)
	}
	if p.answered.Add(1); res.Close || !p.keepAlive {
		_ = p.conn.Close()
		p.conn = nil
	}
	return nil
}

// listenToPassOn returns a listener, and its socket for a child process. Both last until the test ends.
func listenToPassOn(t *testing.T) (net.Listener, *os.File) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	socket, err := ln.(*net.TCPListener).File()
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return ln, socket
}

// restartTenTimes runs evloop on socket and restarts it, while each of posts is called over and over and must not fail.
// The last server has ended when it returns.
func restartTenTimes(t *testing.T, scheme, addr string, socket *os.File, cert rig.Certificate, args []string, posts []func() error) {
	args = append(args, "-loops", "2")
	if scheme == "https" {
		args = append(args, "-cert", cert.CertFile, "-key", cert.KeyFile)
	}
	greeting := fmt.Sprintf("listening on %s://%s\n", scheme, addr)
	start := func() *rig.Process {
		p := serveActivated(t, socket, args...)
		p.Await(regexp.QuoteMeta(greeting))
		return p
	}
	end := func(p *rig.Process) {
		p.Signal(syscall.SIGTERM)
		require.Zero(t, p.Wait())
		require.Equal(t, greeting, p.Output())
	}
	server := start()

	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	answered := make([]atomic.Int64, len(posts))
	for i, post := range posts {
		running.Go(func() {
			for pace := time.Tick(2 * time.Millisecond); ctx.Err() == nil && assert.NoError(t, post(), "client %d", i); <-pace {
				answered[i].Add(1)
			}
		})
	}
	allGoOn := func() {
		for i := range answered {
			goal := answered[i].Load() + 3
			require.Eventually(t, func() bool { return answered[i].Load() >= goal || t.Failed() }, rig.Patience, time.Millisecond)
		}
	}
	for restart := range 10 {
		allGoOn()
		// systemd stops the old server first, and other supervisors start the new one first.
		old, overlap := server, restart%2 == 1
		if overlap {
			server = start()
		}
		end(old)
		if !overlap {
			server = start()
		}
	}
	allGoOn()
	stop()
	running.Wait()
	end(server)
}

func TestServeRestartsTenTimesWithoutFailingAPost(t *testing.T) {
	for _, scheme := range httpSchemes {
		t.Run(scheme, func(t *testing.T) {
			ln, socket := listenToPassOn(t)
			cert, dial := rig.NewCertificate(t), net.Dial
			if scheme == "https" {
				dial = (&tls.Dialer{Config: cert.Client}).Dial
			}
			var posts []func() error
			for i := range 8 {
				p := &servePoster{dial: dial, addr: ln.Addr().String(), keepAlive: i%2 == 0}
				posts = append(posts, p.post)
				t.Cleanup(func() {
					if p.conn != nil {
						_ = p.conn.Close()
					}
				})
			}
			restartTenTimes(t, scheme, ln.Addr().String(), socket, cert, []string{"serve"}, posts)
		})
	}
}

// serveSocketPath returns a path that is short enough for a Unix socket.
func serveSocketPath(t *testing.T, name string) string {
	dir, err := os.MkdirTemp("", "evloop")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, name)
}

func TestServeStartsUnderSystemdSocketActivate(t *testing.T) {
	addr, path := rig.ReserveAddr(t), serveSocketPath(t, "http")
	program := rig.Build(t, "cmd/evloop")
	server := rig.Start(t, rig.Tool(t, "systemd-socket-activate"), "-l", addr, "-l", path, program, "serve", "-loops", "3")
	server.Await("(?s)Listening on.*Listening on")

	assert.Equal(t, "Hello, World!", httpRun(t, nil, "curl", "-sS", "http://"+addr))
	assert.Equal(t, "Hello, World!", httpRun(t, nil, "curl", "-sS", "--unix-socket", path, "http://localhost"))
	server.Await(regexp.QuoteMeta("listening on http://" + addr + "\n"))
	assert.Zero(t, server.Stop())
	assert.FileExists(t, path, "the socket is systemd's")
}

func TestServeProxyTakesThePassedSocketForItsOwnAddress(t *testing.T) {
	ln, socket := listenToPassOn(t)

	proxy := serveActivated(t, socket, "proxy", "-to", "http://127.0.0.1:8080") // the default of -addr
	proxy.Await("listening on")
	assert.Zero(t, proxy.Stop())

	proxy = serveActivated(t, socket, "proxy", "-to", "http://"+ln.Addr().String())
	proxy.Await("is the proxy's own address")
	assert.Equal(t, 2, proxy.Wait())
}

func TestServeNamesAPassedSocketThatIsNoListener(t *testing.T) {
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer datagrams.Close()
	socket, err := datagrams.(*net.UDPConn).File()
	require.NoError(t, err)
	defer socket.Close()
	server := serveActivated(t, socket, "serve")
	assert.Equal(t, 1, server.Wait())
	assert.Regexp(t, "^evloop: LISTEN_FDS must count listening stream sockets.*\n$", server.Output())
}

func TestServeUnitsInTheManualAreValid(t *testing.T) {
	manual, err := os.ReadFile("../../docs/production.md")
	require.NoError(t, err)
	units := regexp.MustCompile("(?s)```ini\n# /etc/systemd/system/(\\S+)\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.Len(t, units, 2)
	dir, args := t.TempDir(), []string{"verify"}
	for _, unit := range units {
		args = append(args, filepath.Join(dir, unit[1]))
		text := strings.ReplaceAll(unit[2], "/usr/local/bin/evloop", rig.Build(t, "cmd/evloop"))
		require.NoError(t, os.WriteFile(filepath.Join(dir, unit[1]), []byte(text), 0o644))
	}
	complaints, err := exec.Command(rig.Tool(t, "systemd-analyze"), args...).CombinedOutput()
	assert.NoError(t, err)
	assert.NotContains(t, string(complaints), "evloop")
}
