// Package docs_test keeps the manual true: its Go compiles, its tests pass, and its links lead somewhere.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = ".."
	module = "github.com/evloop/evloop"
)

var (
	fenced       = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inlineCode   = regexp.MustCompile("`[^`\n]*`")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchors = regexp.MustCompile(`[^\w\- ]`)
)

// pages returns the text of every Markdown file in the project, by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			var text []byte
			text, err = os.ReadFile(path)
			texts[path] = string(text)
		}
		return err
	}))
	require.Contains(t, texts, filepath.Join(root, "README.md"))
	return texts
}

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksWithinTheProjectResolve(t *testing.T) {
	all, checked := pages(t), 0
	for path, page := range all {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(page, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			checked++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s links to %s", path, match[1]) && anchor != "" {
				assert.Contains(t, anchors(all[target]), anchor, "%s links to %s", path, match[1])
			}
		}
	}
	assert.Positive(t, checked)
}

// Each Go block is a whole file, and becomes a package of a module that depends on this one.
// One that begins with the line "// main_test.go" joins the block before it.
func TestGoBlocksCompileAndTheirTestsPass(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		return string(text)
	}
	project, err := filepath.Abs(root)
	require.NoError(t, err)
	write("go.sum", read("go.sum"))
	write("go.mod", strings.Replace(read("go.mod"), module, "snippets", 1)+
		fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, project))

	blocks := 0
	for path, page := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			if block[1] != "go" {
				continue
			}
			name := "block.go"
			if strings.Contains(block[2], "\nfunc Test") {
				name = "block_test.go"
			}
			if !strings.HasPrefix(block[2], "// main_test.go\n") {
				blocks++
			}
			write(filepath.Join(fmt.Sprint(strings.TrimSuffix(filepath.Base(path), ".md"), blocks), name), block[2])
		}
	}
	require.Positive(t, blocks)

	test := exec.CommandContext(t.Context(), "go", "test", "./...")
	test.Dir = dir
	out, err := test.CombinedOutput()
	require.NoError(t, err, "%s", out)
}
