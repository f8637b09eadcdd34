package e2e

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/promise"
)

// tail gives h the file at path, until the connection is closed.
func tail(l *reactor.Loop, path string, h reactor.Handler) (*reactor.Conn, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	// The directory, because rotation replaces the file.
	if err := watcher.Add(filepath.Dir(path)); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	defer r.Close()
	c, err := l.AdoptFile(r, h, nil)
	if err != nil {
		return nil, errors.Join(err, w.Close(), watcher.Close())
	}
	c.AfterClose(func() { go watcher.Close() })
	go func() {
		err := follow(watcher, path, w)
		_ = l.Post(func() { c.Abort(err); w.Close() })
	}()
	return c, nil
}

func follow(watcher *fsnotify.Watcher, path string, w io.Writer) error {
	var f *os.File // nil until there is such a file
	defer func() { f.Close() }()
	for open := true; open; {
		named, statErr := os.Stat(path)
		current, _ := f.Stat()
		if current != nil {
			if at, _ := f.Seek(0, io.SeekCurrent); current.Size() < at { // truncated
				_, _ = f.Seek(0, io.SeekStart)
			}
			if _, err := io.Copy(w, f); err != nil {
				return err
			}
		}
		if statErr == nil && !os.SameFile(named, current) { // created, or rotated
			f.Close()
			if f, statErr = os.Open(path); statErr == nil {
				continue
			}
		}
		if statErr != nil && !errors.Is(statErr, os.ErrNotExist) {
			return statErr
		}
		select { // any news is a reason to look, even that some was lost
		case _, open = <-watcher.Events:
		case _, open = <-watcher.Errors:
		}
	}
	return nil
}

func TestTailIsTheRecipeOfTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/tasks.md")
	require.NoError(t, err)
	source, err := os.ReadFile("tail_test.go")
	require.NoError(t, err)
	_, recipe, _ := strings.Cut(string(manual), "```golang\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	assert.Contains(t, recipe, "func follow(")
	assert.Contains(t, string(source), recipe)
}

func TestTailFollowsAFileThroughCreationRotationAndTruncation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	add := func(text string) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		require.NoError(t, err)
		defer f.Close()
		_, err = f.WriteString(text)
		require.NoError(t, err)
	}
	l, err := reactor.New(reactor.WithErrorHandler(func(err error) { t.Error(err) }))
	require.NoError(t, err)
	defer l.Close()

	var lines []string
	_, err = tail(l, path, promise.Handler(t.Context(), func(task *promise.Task, s *promise.Stream) error {
		for _, step := range []func(){
			func() { add("created\napp") },
			func() { add("ended\n") },
			func() {
				add("the old file's last\n")
				require.NoError(t, os.Rename(path, path+".1"))
				add("the new file's first\n")
			},
			func() {},
			func() { require.NoError(t, os.WriteFile(path, []byte("truncated\n"), 0o600)) },
		} {
			step()
			line, err := promise.Await(task, promise.Timeout(s.ReadLine(), 30*time.Second))
			if err != nil {
				return err
			}
			lines = append(lines, line)
		}
		return nil
	}))
	require.NoError(t, err)
	require.NoError(t, l.Run(t.Context()))
	assert.Equal(t, []string{"created", "appended", "the old file's last", "the new file's first", "truncated"}, lines)
}
