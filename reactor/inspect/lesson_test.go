package inspect

import (
	_ "embed"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/promise"
)

//go:embed lesson_test.go
var thisFile string

type pupil struct{ in *Inspector }

func (p *pupil) answer() { // the method
	p.in.Print("from a method")
}

func TestLessonFindsTheLinesOfCallbacksAndPrints(t *testing.T) {
	const skipped = 5
	lines := strings.Split(thisFile, "\n")
	lesson := &Lesson{File: "dir/lesson_test.go", Code: strings.Join(lines[skipped:], "\n"), FirstLine: skipped + 1}
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{Lesson: lesson})
		b.SetTimeout(ms, func() { // the closure
			b.in.Print("from a closure")
		})
		b.SetImmediate((&pupil{b.in}).answer)
		b.SetImmediate(nothing)
		promise.Resolved(b.Loop, 0).Finally(func() { b.in.Print("from a promise") }) // the reaction
		b.in.Print("before the run")
		b.run(t)

		view := getJSON[replayView](t, b.in, "/recording.json")
		var located, texts []string
		for _, s := range view.Loops[0].Sites {
			if s.Line != 0 {
				_, comment, _ := strings.Cut(lines[s.Line-1], "// ")
				located = append(located, comment)
			}
		}
		assert.Equal(t, []string{"the reaction", "the method", "the closure"}, located)
		for _, p := range view.Lesson.Output {
			texts = append(texts, p.Text)
			assert.Contains(t, lines[p.Line-1], `Print("`+p.Text)
		}
		require.Equal(t, []string{"before the run", "from a promise", "from a method", "from a closure"}, texts)
		assert.Equal(t, [7]uint64{4: 1}, view.Lesson.Output[0].Counts, "one timer was waiting")
	})
}

func TestPrintKeepsTheLatestAndOnlyForALesson(t *testing.T) {
	plain, teaching := New(nil), New(&Config{Lesson: &Lesson{}})
	for i := range 1500 {
		plain.Print("x")
		teaching.Print(strings.Repeat("x", i))
	}
	assert.Empty(t, plain.output())
	require.Len(t, teaching.output(), 1000)
	assert.Len(t, teaching.output()[0].Text, 500)
}
