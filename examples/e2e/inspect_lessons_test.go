package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// A lessonStep is what the page shows at one step.
type lessonStep struct {
	Kind, Name, Story, Printed string
	Marked                     bool // a line of the code is lit
	PrintInView                bool // the line that printed last can be seen
}

// runLesson returns the page of a lesson that has ended. If the machine held up one of the starvation lesson's short
// callbacks, the page rightly blames that one, so the lesson is run again.
func runLesson(t *testing.T, name string) (url string) {
	t.Helper()
	type site struct{ Longest time.Duration }
	for range 10 {
		url = inspectorURL(startLesson(t, name, "0"))
		var recording struct{ Loops []struct{ Sites []site } }
		require.NoError(t, json.Unmarshal([]byte(inspectorGet(t, url+"recording.json")), &recording))
		heldUp := slices.ContainsFunc(recording.Loops[0].Sites, func(s site) bool { return s.Longest > 50*time.Millisecond })
		if name != "starvation" || !heldUp {
			break
		}
	}
	return url
}

// walkLesson opens a lesson on a small phone, and goes through all its steps.
func walkLesson(t *testing.T, name string) (inspectorPage, []lessonStep) {
	t.Helper()
	page := openInspector(t, runLesson(t, name))
	page.do(rig.Resize(320, 568, chromedp.EmulateMobile))
	page.await("#status", `^Step 1 of \d+$`)
	return page, valueOf[[]lessonStep](page, `(() => {
		const all = selector => [...document.querySelectorAll(selector)], text = selector => all(selector).map(e => e.textContent).join("\n");
		const [scrub] = all("#scrub"), [code] = all("#code");
		return Array.from({ length: Number(scrub.max) + 1 }, (_, i) => {
			scrub.value = i;
			scrub.dispatchEvent(new Event("input"));
			const line = all("#code .printing").at(-1)?.getBoundingClientRect(), box = code.getBoundingClientRect();
			return {
				Kind: text("#now-kind"), Name: text("#now-name"), Story: text("#story"), Printed: text("#output .printing"),
				Marked: all("#code .running, #code .printing").length > 0,
				PrintInView: !line || (line.top >= box.top - 1 && line.bottom <= box.bottom + 1),
			};
		});
	})()`)
}

func TestInspectorLessonsExplainEveryStep(t *testing.T) {
	for lesson, held := range map[string]string{
		"threshold":  `Blocked: one callback held the loop for \d`,
		"starvation": `Starvation: 20 ticks in a row held the loop for \d`,
		"queue":      "", "busy": "", "await": "",
	} {
		t.Run(lesson, func(t *testing.T) {
			page, steps := walkLesson(t, lesson)
			var stories strings.Builder
			for i, step := range steps {
				stories.WriteString(step.Story + "\n")
				isCode := step.Name != "" || step.Kind == "outside evloop"
				if isCode && !step.Marked {
					assert.Contains(t, step.Story, "not part of the lesson", "step %d marks no line: %+v", i+1, step)
					assert.Empty(t, step.Printed, "step %d marks no line", i+1)
				}
				assert.True(t, step.PrintInView, "step %d: %+v", i+1, step)
				assert.NotRegexp(t, "not (in )?a callback", step.Kind+step.Story, "step %d: %s", i+1, step.Printed)
			}
			if held != "" {
				assert.Regexp(t, held, stories.String())
				assert.Regexp(t, held, page.text("#alert"))
				assert.True(t, page.isInView("#alert"))
			}
		})
	}
}
