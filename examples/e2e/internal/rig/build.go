// Package rig builds evloop's programs, and runs them and the tools that test them.
// Whatever it starts for a test ends with that test.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// root is the main module, seen from the directory of the tests.
const root = "../.."

var builds struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Main runs the tests, and removes the programs that they built.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "evloop-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	defer stopSharedBrowser()
	builds.dir, builds.paths = dir, map[string]string{}
	return m.Run()
}

// Build returns the path of a program of the main module, such as "cmd/evloop". It is built once in a run.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, root, "./"+pkg)
}

// BuildOwn is Build for a program of the tests' own module, such as "./internal/subject", or a tool of its go.mod.
func BuildOwn(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, ".", pkg)
}

func build(t testing.TB, module, pkg string) string {
	t.Helper()
	builds.Lock()
	defer builds.Unlock()
	require.NotEmpty(t, builds.dir, "TestMain must call rig.Main")
	if builds.paths[pkg] == "" {
		path := filepath.Join(builds.dir, pkg)
		out, err := exec.Command("go", "build", "-C", module, "-o", path, pkg).CombinedOutput()
		require.NoError(t, err, "building %s:\n%s", pkg, out)
		builds.paths[pkg] = path
	}
	return builds.paths[pkg]
}

// Tool returns the path of an installed program. A test that needs a missing one fails.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	require.NoError(t, err, "this test needs %s on PATH", name)
	return path
}
