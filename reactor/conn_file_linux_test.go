package reactor_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor"
)

func skipUnlessUnsentIsTold(t *testing.T, c *reactor.Conn) {
	raw, err := c.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) {
		_, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD)
	}))
	if err != nil {
		t.Skip("this kernel or its emulator does not say when a socket's queue has left:", err)
	}
}

// The socket's queue could take all of this file, and after sendfile would change with it.
func TestFileThatChangesUnderASlowPeerDoesNotArriveWhole(t *testing.T) {
	const size = 600 << 10
	for name, change := range map[string]func(*os.File) error{
		"cut":         func(f *os.File) error { return f.Truncate(size - 100<<10 - 5) },
		"overwritten": func(f *os.File) error { _, err := f.WriteAt([]byte("new"), size-100<<10); return err },
	} {
		t.Run(name, func(t *testing.T) {
			r, p, f := onKernel(t), new(probe), fileWith(t, noise(size))
			require.NoError(t, os.Chtimes(f.Name(), time.Time{}, time.Unix(1e9, 0)))
			client := r.pair(p, reactor.ConnConfig{WriteBuffer: 2 << 20})
			skipUnlessUnsentIsTold(t, p.conn)
			require.NoError(t, p.conn.SendFile(f, 0, size, nil))
			require.NoError(t, p.conn.Close())
			r.pass(20 * time.Millisecond)
			require.NoError(t, change(f))
			got, err := r.readAll(client)
			require.ErrorIs(t, err, syscall.ECONNRESET)
			assert.Less(t, len(got), size)
			r.until(p.saw("close"))
			assert.True(t, errors.Is(p.err, reactor.ErrFileChanged) || errors.Is(p.err, io.ErrUnexpectedEOF), p.err)
		})
	}
}
