package reactor_test

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func (r *rig) requireEcho(addr net.Addr) peer {
	r.t.Helper()
	client := r.connect(addr)
	r.send(client, "ping")
	r.expect(client, "ping")
	return client
}

// inOwnProcess reports whether this is a process that runs the calling test alone.
// If not, it runs one, and fails if that does.
func inOwnProcess(t *testing.T) bool {
	t.Helper()
	sockettest.SkipOnWindows(t, "the tests that need a process of their own lower the limit on descriptors, which Windows lacks")
	const marker = "EVLOOP_TEST_IN_OWN_PROCESS"
	if os.Getenv(marker) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}

// useUpDescriptors leaves the process none. Each call of the result frees one.
func useUpDescriptors(t *testing.T) (freeOne func()) {
	t.Helper()
	plug, err := os.Open(os.DevNull)
	require.NoError(t, err)
	sockettest.LimitDescriptors(t, 64)
	var taken []*os.File
	for ; err == nil; plug, err = os.Open(os.DevNull) {
		taken = append(taken, plug)
	}
	t.Cleanup(func() {
		for _, plug := range taken {
			_ = plug.Close()
		}
	})
	return func() {
		require.NoError(t, taken[0].Close())
		taken = taken[1:]
	}
}

func TestOutOfDescriptorsTheListenerWaitsAndResumesUnaided(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	r := onKernel(t)
	ln := r.listen(nil, newEcho)
	served := r.requireEcho(ln.Addr())
	waiting := r.connect(ln.Addr())
	freeOne := useUpDescriptors(t)
	r.until(func() bool { return len(r.errs) > 0 })
	r.requireIdle()
	r.send(served, "still here")
	r.expect(served, "still here")

	freeOne()
	r.send(waiting, "at last")
	r.expect(waiting, "at last")
	errs := r.takeErrors()
	require.Len(t, errs, 1)
	assert.ErrorIs(t, errs[0], syscall.EMFILE)
}

func TestEveryShortageInAcceptIsRetriedOnATimerAndReportedOnce(t *testing.T) {
	r := onKernel(t)
	r.kernel.acceptErrors = []error{syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}
	r.requireEcho(r.listen(nil, newEcho).Addr())
	errs := r.takeErrors()
	require.Len(t, errs, 1)
	assert.ErrorIs(t, errs[0], syscall.ENFILE)
}

func TestClientThatAbortsBeforeAcceptCostsNobodyElse(t *testing.T) {
	r := onKernel(t)
	ln := r.listen(nil, newEcho)
	r.kernel.acceptErrors = []error{syscall.ECONNABORTED, syscall.EPROTO, syscall.EHOSTUNREACH}
	reset(t, r.connect(ln.Addr()))
	r.requireEcho(ln.Addr())
}

func TestClientThatThePollerRefusesCostsNobodyElse(t *testing.T) {
	r := onKernel(t)
	ln := r.listen(nil, newEcho)
	r.kernel.addError = syscall.ENOSPC
	_, err := r.readAll(r.connect(ln.Addr()))
	require.Error(t, err)
	r.kernel.addError = nil
	r.requireEcho(ln.Addr())
	assert.Len(t, r.takeErrors(), 1)
}

func TestFaultyNewHandlerCostsOneClient(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		makers := []func() reactor.Handler{
			func() reactor.Handler { panic("boom") }, func() reactor.Handler { return nil }, newEcho,
		}
		ln := r.listen(nil, func() reactor.Handler {
			next := makers[0]
			makers = makers[1:]
			return next()
		})
		for range 2 {
			_, err := r.readAll(r.connect(ln.Addr()))
			require.Error(t, err)
		}
		r.requireEcho(ln.Addr())
		assert.Len(t, r.takeErrors(), 2)
		assert.Equal(t, 1, r.Stats().Conns)
	})
}

func TestFloodOfClientsIsAcceptedInBoundedBatches(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		ln := r.listen(nil, newEcho)
		for range 300 {
			r.connect(ln.Addr())
		}
		for before := 0; before < 300; before = r.Stats().Conns {
			_, err := r.RunOnce()
			require.NoError(t, err)
			require.LessOrEqual(t, r.Stats().Conns-before, 64)
		}
		assert.Less(t, r.Stats().Iterations, uint64(15))
	})
}

func TestClientPastMaxConnsIsClosedAtOnceUntilThereIsRoom(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ln := r.listen(&reactor.ListenConfig{MaxConns: 1}, newEcho)
		first := r.requireEcho(ln.Addr())
		r.expectEnd(r.connect(ln.Addr()), "")
		assert.EqualValues(t, 1, r.Stats().Refused)
		require.NoError(t, first.Close())
		r.until(func() bool { return r.Stats().Conns == 0 })
		r.requireEcho(ln.Addr())
	})
}

func TestWildcardPortZeroServesBothFamiliesAndCanBeReboundAtOnce(t *testing.T) {
	r := onKernel(t)
	var accepted *probe
	ln, err := r.Listen("tcp", ":0", func() reactor.Handler { accepted = echo(); return accepted }, nil)
	require.NoError(t, err)
	port := ln.Addr().(*net.TCPAddr).Port
	require.NotZero(t, port)

	ips := []net.IP{net.IPv4(127, 0, 0, 1)}
	if ln.Addr().(*net.TCPAddr).IP.To4() == nil { // the system allows dual-stack sockets
		ips = append(ips, net.IPv6loopback)
	}
	for _, ip := range ips {
		client := r.requireEcho(&net.TCPAddr{IP: ip, Port: port})
		assert.Equal(t, client.LocalAddr().String(), accepted.conn.RemoteAddr().String())
		assert.Equal(t, client.RemoteAddr().String(), accepted.conn.LocalAddr().String())
		require.NoError(t, accepted.conn.Close())
		r.expectEnd(client, "")
	}
	require.NoError(t, ln.Close())
	require.ErrorIs(t, ln.Close(), net.ErrClosed)
	_, err = r.Listen("tcp", ":"+strconv.Itoa(port), newEcho, nil)
	assert.NoError(t, err)
}

func TestListenNamesWhatIsWrong(t *testing.T) {
	r := onKernel(t)
	taken := r.listen(nil, newEcho).Addr().String()
	withControl := func(control func() error) *reactor.ListenConfig {
		return &reactor.ListenConfig{Control: func(string, string, syscall.RawConn) error { return control() }}
	}
	before := openDescriptors(t)
	for _, test := range []struct {
		network, addr string
		cfg           *reactor.ListenConfig
		want          string
	}{
		{"tcp", taken, nil, taken + ": bind: address already in use"},
		{"tcp", "8080", nil, "missing port"},
		{"udp", taken, nil, "unknown network udp"},
		{"tcp", "127.0.0.1:0", &reactor.ListenConfig{ConnConfig: withTLS(&tls.Config{})}, "needs Certificates"},
		{"tcp", "127.0.0.1:0", &reactor.ListenConfig{ConnConfig: withTLS(&tls.Config{Renegotiation: tls.RenegotiateOnceAsClient})}, "renegotiation"},
		{"tcp", "127.0.0.1:0", withControl(func() error { return errors.New("vetoed") }), "vetoed"},
		{"tcp", "127.0.0.1:0", withControl(func() error { panic("boom") }), "boom"},
	} {
		_, err := r.Listen(test.network, test.addr, newEcho, test.cfg)
		require.ErrorContains(t, err, test.want)
	}
	assert.Equal(t, before, openDescriptors(t))
}

// socketPath is short enough on systems whose temporary directory is deep.
func socketPath(t *testing.T) string {
	t.Helper()
	sockettest.NeedUnixSockets(t)
	t.Chdir(t.TempDir())
	return "s.sock"
}

func TestUnixSocketServesAndRemovesOnlyItsOwnFile(t *testing.T) {
	r, path := onKernel(t), socketPath(t)
	ln, err := r.Listen("unix", path, newEcho, nil)
	require.NoError(t, err)
	dialed := new(probe)
	_, _ = r.Dial("unix", path, dialed, nil).WriteString("ping")
	r.until(dialed.has("ping"))
	assert.Equal(t, path, dialed.conn.RemoteAddr().String())
	assert.Equal(t, "unix", dialed.conn.LocalAddr().Network())

	_, err = r.Listen("unix", path, newEcho, nil)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	r.requireEcho(ln.Addr())
	require.NoError(t, ln.Close())
	assert.NoFileExists(t, path)

	ln, err = r.Listen("unix", path, newEcho, nil)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, ln.Close())
	assert.FileExists(t, path)
}

func TestUnixPathThatIsTooLongIsRefusedNotTruncated(t *testing.T) {
	r, path := onKernel(t), socketPath(t)+strings.Repeat("x", 150)
	_, err := r.Listen("unix", path, newEcho, nil)
	require.ErrorContains(t, err, "the path has 156 bytes")
	dialed := new(probe)
	r.Dial("unix", path, dialed, nil)
	r.mustRun()
	require.ErrorContains(t, dialed.err, "the path has 156 bytes")
	files, err := filepath.Glob("*")
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestSocketOptionsReachAcceptedAndDialedSockets(t *testing.T) {
	for _, tuned := range []bool{false, true} {
		r := onKernel(t)
		var cfg reactor.ConnConfig
		if tuned {
			cfg = reactor.ConnConfig{Nagle: true, KeepAlive: -time.Second, ReadBuffer: 10_000, WriteBuffer: 10_000}
		}
		accepted, dialed := new(probe), new(probe)
		r.pair(accepted, cfg)
		r.Dial("tcp", r.remote().Addr().String(), dialed, &reactor.DialConfig{ConnConfig: cfg})
		r.until(dialed.saw("open"))
		for _, p := range []*probe{accepted, dialed} {
			option := func(level, name int) int { return sockettest.Option(t, descriptorOf(t, p.conn), level, name) }
			assert.Equal(t, tuned, option(syscall.IPPROTO_TCP, syscall.TCP_NODELAY) == 0)
			assert.Equal(t, tuned, option(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE) == 0)
			if runtime.GOOS == "linux" { // others round them up to several segments
				assert.Equal(t, tuned, option(syscall.SOL_SOCKET, syscall.SO_RCVBUF) == 20_000)
				assert.Equal(t, tuned, option(syscall.SOL_SOCKET, syscall.SO_SNDBUF) == 20_000)
			}
		}
	}
}

func TestListenerThatAnotherHolderShutsDownDoesNotSpin(t *testing.T) {
	r := onKernel(t)
	original := r.remote()
	ln, err := r.AdoptListener(original, newEcho, nil)
	require.NoError(t, err)
	sockettest.SkipUnlessLinux(t, "only Linux shuts a listening socket down")
	require.NoError(t, sockettest.Shutdown(descriptorOf(t, original.(syscall.Conn))))
	r.until(func() bool { return len(r.errs) > 0 })
	before := r.Stats().Iterations
	r.pass(100 * time.Millisecond)
	assert.Less(t, r.Stats().Iterations-before, uint64(25))
	require.NoError(t, ln.Close())
	r.requireIdle()
	assert.Len(t, r.takeErrors(), 1)
}
