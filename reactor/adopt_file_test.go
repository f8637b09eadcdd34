package reactor_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// withFiles returns a rig on the loop's own driver, since a spy has no files.
func withFiles(t *testing.T) *rig {
	if runtime.GOOS == "windows" {
		t.Skip("Windows reports the readiness of sockets alone")
	}
	r := &rig{t: t, kernel: new(spy), timeout: patience}
	var err error
	r.Loop, err = reactor.New(r.options(nil)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func (r *rig) adoptPath(path string, flag int, h reactor.Handler) *reactor.Conn {
	r.t.Helper()
	f, err := os.OpenFile(path, flag, 0o600)
	require.NoError(r.t, err)
	defer f.Close()
	c, err := r.AdoptFile(f, h, nil)
	require.NoError(r.t, err)
	return c
}

func TestRegularFileIsWrittenAndReadAsAConnection(t *testing.T) {
	r, path := withFiles(t), filepath.Join(t.TempDir(), "file")
	for _, flag := range []int{os.O_WRONLY, os.O_RDWR} {
		writer, reader := new(probe), new(probe)
		writer.onOpen = func(c *reactor.Conn) {
			writer.write(t, noise(backlog))
			assert.NoError(t, c.Close())
		}
		assert.Equal(t, path, r.adoptPath(path, flag|os.O_CREATE|os.O_TRUNC, writer).RemoteAddr().String())
		r.mustRun()
		assert.NoError(t, writer.err)

		r.adoptPath(path, os.O_RDONLY, reader)
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "eof", "close"}, reader.events)
		assert.NoError(t, reader.err)
		requireSame(t, noise(backlog), reader.consumed.String())
	}
}

func TestReadingAFileThatIsOpenBothWaysDoesNotMoveItsWrites(t *testing.T) {
	r, path := withFiles(t), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, make([]byte, backlog/2), 0o600))
	c := r.adoptPath(path, os.O_RDWR, nil)
	_, _ = c.WriteString(noise(backlog))
	require.NoError(t, c.Close())
	r.mustRun()
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	requireSame(t, noise(backlog), string(written))
}

func TestNullDeviceEndsAtOnceAndClosesByItself(t *testing.T) {
	r, p := withFiles(t), &probe{onEOF: nothing}
	r.adoptPath(os.DevNull, os.O_RDONLY, p)
	r.mustRun()
	assert.Equal(t, []string{"open", "eof", "close"}, p.events)
	assert.NoError(t, p.err)
}

func TestFilesGoThroughPipeAndSendFile(t *testing.T) {
	r, dir := withFiles(t), t.TempDir()
	original, first, second := filepath.Join(dir, "original"), filepath.Join(dir, "first"), filepath.Join(dir, "second")
	require.NoError(t, os.WriteFile(original, []byte(noise(backlog)), 0o600))
	f, err := os.Open(original)
	require.NoError(t, err)
	defer f.Close()
	var outcomes []error
	done := func(err error) { outcomes = append(outcomes, err) }

	// From the file to a socket, and from its other end to a file.
	ln := r.listen(nil, func() reactor.Handler {
		return &probe{onOpen: func(c *reactor.Conn) { reactor.Pipe(c, r.adoptPath(first, os.O_WRONLY|os.O_CREATE, nil), done) }}
	})
	ln.Unref()
	reactor.Pipe(r.adoptPath(original, os.O_RDONLY, nil), r.Dial("tcp", ln.Addr().String(), nil, nil), done)
	sink := r.adoptPath(second, os.O_WRONLY|os.O_CREATE, nil)
	_, _ = sink.WriteString(noise(backlog)[:4]) // A socket would take these in one packet with the file.
	require.NoError(t, sink.SendFile(f, 4, backlog-4, done))
	require.NoError(t, sink.CloseWrite())
	r.mustRun()

	assert.Equal(t, []error{nil, nil, nil}, outcomes)
	for _, path := range []string{first, second} {
		copied, err := os.ReadFile(path)
		require.NoError(t, err)
		requireSame(t, noise(backlog), string(copied))
	}
}

func TestFileThatCannotBeAdoptedSaysWhy(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	onVirtualTime(t, func(t *testing.T, r *rig) {
		_, err := r.AdoptFile(dir, nil, nil)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	})

	r := withFiles(t)
	_, err = r.AdoptFile(dir, nil, nil)
	assert.ErrorIs(t, err, syscall.EISDIR)
	assert.ErrorContains(t, err, dir.Name())
	require.NoError(t, dir.Close())
	_, err = r.AdoptFile(dir, nil, nil)
	assert.ErrorIs(t, err, os.ErrClosed)
	_, err = r.AdoptFile(nil, nil, nil)
	assert.ErrorIs(t, err, os.ErrInvalid)
	require.NoError(t, r.Close())
	_, err = r.AdoptFile(os.Stdin, nil, nil)
	assert.ErrorIs(t, err, reactor.ErrClosed)
}

func TestRegularFileThatIsAnOutputStaysOpenUntilItIsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		flag             int
		old, early, want string
	}{
		"new":      {os.O_RDWR | os.O_TRUNC, "", "", "late"},
		"appended": {os.O_RDWR | os.O_APPEND, "old ", "", "old late"},
		"written":  {os.O_RDWR, "old ", "new ", "new late"},
	} {
		t.Run(name, func(t *testing.T) {
			r, p, path := withFiles(t), new(probe), filepath.Join(t.TempDir(), "file")
			require.NoError(t, os.WriteFile(path, []byte(c.old), 0o600))
			conn := r.adoptPath(path, c.flag, p)
			_, _ = conn.WriteString(c.early)
			r.SetTimeout(20*time.Millisecond, func() {
				assert.NotContains(t, p.events, "eof")
				_, err := conn.WriteString("late")
				assert.NoError(t, err)
				assert.NoError(t, conn.CloseWrite())
			})
			r.mustRun()
			assert.NoError(t, p.err)
			written, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, c.want, string(written))
		})
	}
}

func TestRegularFileThatIsOpenBothWaysAndOnlyReadComesToItsEnd(t *testing.T) {
	r, p, path := withFiles(t), new(probe), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte("content"), 0o600))
	r.adoptPath(path, os.O_RDWR, p)
	r.mustRun()
	assert.Equal(t, []string{"open", "data", "eof", "close"}, p.events)
}
