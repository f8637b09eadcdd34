package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A stage stands in for a loop: the test runs what is posted.
type stage struct {
	*Disk
	posts chan func()
}

// allInMemory is a kernel that has every byte of a file at hand.
type allInMemory struct {
	seam.Bulk
	file *os.File
}

func (b allInMemory) ReadCached(_ syscall.RawConn, p []byte, offset int64) int {
	n, _ := b.file.ReadAt(p, offset)
	return n
}

func newStage(bulk seam.Bulk) stage {
	posts := make(chan func(), 10)
	post := func(fn func()) { posts <- fn }
	return stage{New(Host{
		Bulk: bulk, Spawn: func(fn func()) { go fn() }, Post: post, NextTick: post, Hold: func() func() { return func() {} },
	}), posts}
}

var (
	content = strings.Repeat("0123456789abcdefg", 10_000)
	written = time.Unix(1e9, 0)
)

func newFile(t *testing.T) *os.File {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	require.NoError(t, os.Chtimes(name, written, written))
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func warmAndCold(t *testing.T, test func(*testing.T, stage, *os.File)) {
	t.Run("warm", func(t *testing.T) { f := newFile(t); test(t, newStage(allInMemory{file: f}), f) })
	t.Run("cold", func(t *testing.T) { test(t, newStage(nil), newFile(t)) })
}

// read returns the next bytes of r, up to most.
func (s stage) read(r *Range, most int) (string, error) {
	var got []byte
	for p := make([]byte, 5000); len(got) < most; {
		n, err := r.Read(p[:min(len(p), most-len(got))])
		got = append(got, p[:n]...)
		if err != nil {
			return string(got), err
		}
		if n == 0 {
			(<-s.posts)()
		}
	}
	return string(got), nil
}

func TestRangeGivesItsBytesAndThenEOF(t *testing.T) {
	warmAndCold(t, func(t *testing.T, s stage, f *os.File) {
		waits := 0
		r := s.Open(f, 7, 150_000, func() { waits++ })
		got, err := s.read(r, len(content))
		assert.Equal(t, io.EOF, err)
		assert.True(t, got == content[7:150_007])
		assert.Zero(t, r.Left())
		assert.Equal(t, s.host.Bulk == nil, waits > 0)
		assert.Equal(t, s.host.Bulk == nil, r.Held() > 0)
	})
}

func TestRangeFailsBeforeItsLastByteOnlyIfItsBytesMayHaveChanged(t *testing.T) {
	size := int64(len(content))
	write := func(f *os.File, text string, at int64) error { _, err := f.WriteAt([]byte(text), at); return err }
	for name, c := range map[string]struct {
		change   func(*os.File) error
		want     error
		unixOnly bool
	}{
		"cut":         {func(f *os.File) error { return f.Truncate(size - 1) }, io.ErrUnexpectedEOF, false},
		"overwritten": {func(f *os.File) error { return write(f, "x", 100_000) }, ErrChanged, false},
		"longer":      {func(f *os.File) error { return write(f, "x"+content, 0) }, ErrChanged, false},
		"old date": {func(f *os.File) error {
			return errors.Join(write(f, "x", 100_000), os.Chtimes(f.Name(), written, written))
		}, ErrChanged, true},
		"appended to": {func(f *os.File) error { return write(f, "more", size) }, io.EOF, false},
		"chmod":       {func(f *os.File) error { return f.Chmod(0o400) }, io.EOF, true},
		"renamed":     {func(f *os.File) error { return os.Rename(f.Name(), f.Name()+".old") }, io.EOF, true},
		"removed":     {func(f *os.File) error { return os.Remove(f.Name()) }, io.EOF, true},
	} {
		if c.unixOnly && runtime.GOOS == "windows" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			warmAndCold(t, func(t *testing.T, s stage, f *os.File) {
				r := s.Open(f, 0, size, func() {})
				_, err := s.read(r, 10)
				require.NoError(t, err)
				for r.version.Untouched(f) { // The clock of file times may be coarse.
					require.NoError(t, c.change(f))
					if errors.Is(c.want, io.EOF) {
						break
					}
				}
				_, err = s.read(r, len(content))
				require.ErrorIs(t, err, c.want)
				assert.Equal(t, errors.Is(c.want, io.EOF), r.Left() == 0)
			})
		})
	}
}

func TestPinnedVersionCountsFromBeforeTheRange(t *testing.T) {
	warmAndCold(t, func(t *testing.T, s stage, f *os.File) {
		info, err := f.Stat()
		require.NoError(t, err)
		version, err := VersionOf(f, info)
		require.NoError(t, err)
		s.Pin(f, version)
		_, err = f.WriteAt([]byte("new"), 0)
		require.NoError(t, err)
		got, err := s.read(s.Open(f, 0, 3, func() {}), 3)
		require.ErrorIs(t, err, ErrChanged)
		assert.Empty(t, got)

		s.Unpin(f)
		got, err = s.read(s.Open(f, 0, 3, func() {}), 3)
		require.NoError(t, err)
		assert.Equal(t, "new", got)
	})
}

func TestCloseWaitsOnlyForAWorkerThatHasBegun(t *testing.T) {
	s, f, done := newStage(nil), newFile(t), 0
	open := func() *Range {
		r := s.Open(f, 0, 3, func() { t.Error("ready followed Close") })
		_, err := r.Read(make([]byte, 3))
		require.NoError(t, err)
		return r
	}
	r := open()
	result := <-s.posts
	r.Close(func() { done++ })
	assert.Empty(t, s.posts)
	result()
	assert.Equal(t, 1, done)

	for range maxWorkers {
		s.workers <- struct{}{}
	}
	r = open()
	r.Close(func() { done++ })
	assert.Equal(t, 1, done, "done ran inside the call")
	(<-s.posts)()
	assert.Equal(t, 2, done)
	_, err := r.Read(make([]byte, 3))
	assert.ErrorIs(t, err, os.ErrClosed)
}

func TestRangeOfAClosedFileFails(t *testing.T) {
	warmAndCold(t, func(t *testing.T, s stage, f *os.File) {
		require.NoError(t, f.Close())
		_, err := s.read(s.Open(f, 0, 3, func() {}), 3)
		assert.Error(t, err)
	})
}
