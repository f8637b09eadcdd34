package daemon

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestMemoryFlagTakesWholeBytes(t *testing.T) {
	for text, want := range map[string]int64{"1": 1, "010": 10, "8589934592": 8 << 30, "0": 0, "-5": 0, "256MiB": 0, "": 0} {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		bytes := MemoryFlag(flags)
		if err := flags.Parse([]string{"-max-memory", " " + text + " "}); want == 0 {
			assert.ErrorContains(t, err, "at least 1, with no unit", text)
		} else {
			assert.NoError(t, err)
			assert.Equal(t, want, *bytes)
		}
	}
}

func awaitHeapLimit(t *testing.T, suits func(limit int64) bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		runtime.GC()
		return suits(debug.SetMemoryLimit(-1))
	}, 20*time.Second, time.Millisecond)
}

func TestCollectorsLimitStaysAboveTheMemoryInUse(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	loop, err := reactor.New(Start(ctx, 16<<20, 1))
	require.NoError(t, err)
	defer loop.Close()
	awaitHeapLimit(t, func(limit int64) bool { return limit == 26<<20 })

	data := make([]byte, 100<<20)
	awaitHeapLimit(t, func(limit int64) bool { return limit > 180<<20 && limit < 250<<20 })
	runtime.KeepAlive(data)
	awaitHeapLimit(t, func(limit int64) bool { return limit == 26<<20 })

	stop()
	awaitHeapLimit(t, func(limit int64) bool { return limit == math.MaxInt64 })
	assert.Positive(t, heapLimit(math.MaxInt64, 1<<30, 0), "it must not overflow")
	assert.Equal(t, heapLimit(256<<20, 0, 0), heapLimit(256<<20, 300<<20, 50<<20), "fresh garbage must not raise the limit")
}

func TestClientsLeaveAReserveOfDescriptors(t *testing.T) {
	assert.Equal(t, 883, clientsWithin(1024, 1, 1))
	assert.Equal(t, 108, clientsWithin(1024, 2, 4))
	assert.Equal(t, 524025, clientsWithin(1<<20, 2, 1))
	assert.Equal(t, 1, clientsWithin(16, 2, 8))
	assert.Equal(t, MaxClients(1, 1)/2, MaxClients(2, 0))
}

// writePair writes a new certificate and its key, and returns the certificate.
func writePair(t *testing.T, certFile, keyFile string) []byte {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	cert, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return cert
}

func TestHangupReloadsAGoodCertificateAndKeepsTheOldForABadOne(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	_, err := TLSConfig(t.Context(), certFile, keyFile)
	require.ErrorIs(t, err, os.ErrNotExist)

	first := writePair(t, certFile, keyFile)
	config, err := TLSConfig(t.Context(), certFile, keyFile)
	require.NoError(t, err)
	served := func() []byte {
		pair, err := config.GetCertificate(nil)
		require.NoError(t, err)
		return pair.Certificate[0]
	}
	logged, logWriter := io.Pipe()
	defer log.SetOutput(log.Writer())
	log.SetOutput(logWriter)
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	hangUp := func() string {
		require.NoError(t, self.Signal(syscall.SIGHUP))
		line, err := bufio.NewReader(logged).ReadString('\n')
		require.NoError(t, err)
		return line
	}

	second := writePair(t, certFile, keyFile)
	assert.Equal(t, first, served())
	assert.Contains(t, hangUp(), "reloaded")
	assert.Equal(t, second, served())

	writePair(t, certFile, filepath.Join(dir, "elsewhere"))
	assert.Regexp(t, "ERROR.*the old one stays.*does not match", hangUp())
	assert.Equal(t, second, served())

	leaf, key := newPEM(t)
	require.NoError(t, os.WriteFile(certFile, []byte(leaf+leaf[:len(leaf)/2]), 0o600))
	require.NoError(t, os.WriteFile(keyFile, []byte(key), 0o600))
	assert.Regexp(t, "ERROR.*the old one stays.*cut short", hangUp())
	assert.Equal(t, second, served())
}

func TestHangupDoesNotEndAStartedProcess(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	if os.Getenv("HANG_UP") == "" { // In this process, the other tests may have subscribed to the signal.
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "HANG_UP=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	Start(t.Context(), 0, 1)
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	later := make(chan os.Signal, 1)
	signal.Notify(later, syscall.SIGTERM)
	require.NoError(t, self.Signal(syscall.SIGHUP))
	require.NoError(t, self.Signal(syscall.SIGTERM))
	<-later
}

func TestLoopsShareTheMemoryLimit(t *testing.T) {
	for _, tc := range []struct {
		total        int64
		loops, share int
	}{{100 << 20, 1, 100 << 20}, {100 << 20, 4, 25 << 20}, {0, 2, 256 << 20}, {0, 32, 64 << 20}} {
		t.Setenv("GOMEMLIMIT", "off")
		loop, err := reactor.New(Start(t.Context(), tc.total, tc.loops))
		require.NoError(t, err)
		assert.True(t, loop.Charge(tc.share), tc)
		assert.False(t, loop.Charge(1), tc)
		require.NoError(t, loop.Close())
	}
}
