package lesson

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInspectorHasTheRunBesideItsCodeUntilInterrupted(t *testing.T) {
	output, shown := inspected(t, "Phases")
	assert.Equal(t, oneTurn, output)
	for i, text := range output {
		assert.Contains(t, shown[i], `log("`+text[:len("prepare  the")])
	}
}

func TestInspectorLabelsEachRunOfALesson(t *testing.T) {
	output, _ := inspected(t, "starvation")
	require.Len(t, output, 11)
	assert.Equal(t, []string{"With NextTick:", "With SetImmediate:"}, []string{output[0], output[4]})
}

// inspected returns what the page has of a lesson: each line of output, and the line of code that it marks, if any.
func inspected(t *testing.T, name string) (texts, marked []string) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows a process cannot send itself an interrupt")
	}
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- Main([]string{name, "-inspect", "127.0.0.1:0"}, stdout, &stderr)
	}()
	url, found := "", false
	for lines := bufio.NewScanner(printed); !found && lines.Scan(); {
		url, found = strings.CutPrefix(lines.Text(), "inspector on ")
	}
	require.True(t, found, stderr.String())

	reply, err := http.Get(url + "recording.json")
	require.NoError(t, err)
	defer reply.Body.Close()
	var recording struct {
		Lesson struct {
			Code      string
			FirstLine int
			Output    []struct {
				Text string
				Line int
			}
		}
	}
	require.NoError(t, json.NewDecoder(reply.Body).Decode(&recording))

	shown := strings.Split(recording.Lesson.Code, "\n")
	for _, output := range recording.Lesson.Output {
		line := ""
		if output.Line != 0 {
			line = shown[output.Line-recording.Lesson.FirstLine]
		}
		texts, marked = append(texts, output.Text), append(marked, line)
	}

	require.Empty(t, status, "the command ended before it was interrupted")
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	require.NoError(t, self.Signal(os.Interrupt))
	assert.Zero(t, <-status)
	assert.Empty(t, stderr.String())
	return texts, marked
}
