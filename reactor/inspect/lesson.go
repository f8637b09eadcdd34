package inspect

import (
	"path"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

const keptPrints = 1000

// A Lesson is the source code of a short program, for teaching. The page shows it beside a replay of the
// program's loops, and highlights the lines of each callback as it runs.
type Lesson struct {
	// Title is shown at the top of the page.
	Title string
	// File is the name of the file that Code was compiled from; its directory is ignored.
	File string
	// Code is the text to show. It must be consecutive lines of that file.
	Code string
	// FirstLine is the number in File of Code's first line. Zero means 1.
	FirstLine int
}

type printed struct {
	At   time.Duration `json:"at"`
	Text string        `json:"text"`
	Line int           `json:"line"`
	// Counts are as an event's, but only what waits outside is known.
	Counts [7]uint64 `json:"counts"`
}

// Print adds a line to the output of the [Lesson]. The replay shows it at this point of the run, and
// highlights the line of the lesson's code that printed it. The latest 1,000 lines are kept.
// Print does nothing if there is no lesson, or if in is nil.
func (in *Inspector) Print(text string) {
	if in == nil || in.config.Lesson == nil {
		return
	}
	p := printed{Text: text, Line: in.config.Lesson.callingLine()}
	var waiting seam.Counts
	for _, t := range in.tracers() {
		stats := t.loop.Stats()
		waiting.Timers += stats.Timers
		waiting.Conns += stats.Conns + stats.Listeners + stats.Watchers
		waiting.Jobs += stats.Jobs
	}
	p.Counts = packGauges(&waiting).unpack()

	in.mu.Lock()
	defer in.mu.Unlock()
	p.At = time.Since(in.epoch)
	in.printed = append(in.printed[max(len(in.printed)+1-keptPrints, 0):], p)
}

func (in *Inspector) output() []printed {
	in.mu.Lock()
	defer in.mu.Unlock()
	return append([]printed{}, in.printed...)
}

func (l *Lesson) firstLine() int { return max(l.FirstLine, 1) }

func (l *Lesson) shows(file string, line int) bool {
	return path.Base(file) == path.Base(l.File) &&
		line >= l.firstLine() && line <= l.firstLine()+strings.Count(strings.TrimRight(l.Code, "\n"), "\n")
}

// callingLine returns the innermost line of the lesson that is on the stack, or 0.
func (l *Lesson) callingLine() int {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, libraryPath+".(*Loop).") {
			break // beyond lies the call of Run, which is not where a callback's print came from
		}
		if l.shows(frame.File, frame.Line) {
			return frame.Line
		}
	}
	return 0
}

// methodName matches "pkg.T.Method" and "pkg.(*T).Method".
var methodName = regexp.MustCompile(`\.\(?\*?(\w+)\)?\.(\w+)$`)

// lineOf returns the line at which the function of s begins, or 0 if the lesson does not show it.
func (l *Lesson) lineOf(s *site) int {
	if file, line := s.position(); line != 0 {
		if l.shows(file, line) {
			return line
		}
		return 0
	}
	if name := methodName.FindStringSubmatch(s.name()); name != nil {
		declaration := regexp.MustCompile(`func \((\w+ )?\*?` + name[1] + `\) ` + name[2] + `\(`)
		if at := declaration.FindStringIndex(l.Code); at != nil {
			return l.firstLine() + strings.Count(l.Code[:at[0]], "\n")
		}
	}
	return 0
}
