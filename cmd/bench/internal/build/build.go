// Package build compiles the programs that are measured.
package build

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/evloop/evloop"

// A Builder puts programs into one directory. It must be used from within the
// benchmark's module.
type Builder struct {
	root, dir string
	library   string           // the source of evloop, which is root unless the Builder comes from At
	built     map[string]error // the outcome for each product
}

// New returns a Builder that writes to dir.
func New(dir string) (*Builder, error) {
	root, err := run(".", "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return nil, fmt.Errorf("run this from cmd/bench: %w", err)
	}
	return &Builder{root: root, library: root, dir: dir, built: map[string]error{}}, os.MkdirAll(dir, 0o755)
}

// Source returns the full path of a file of the benchmark's module.
func (b *Builder) Source(name string) string { return filepath.Join(b.root, "cmd", "bench", name) }

// LibrarySource returns the full path of a file of the main module.
func (b *Builder) LibrarySource(name string) string { return filepath.Join(b.library, name) }

// Shipped builds a program of the main module, such as "examples/echo-server", and returns its path.
// Without flags for go build, it is built exactly as a user would build it.
func (b *Builder) Shipped(pkg string, flags ...string) (string, error) {
	return b.goBuild(b.library, pkg, flags...)
}

// Local builds a program of the benchmark's module, such as "servers/gnet".
func (b *Builder) Local(pkg string) (string, error) { return b.goBuild(b.Source("."), pkg) }

func (b *Builder) goBuild(moduleDir, pkg string, flags ...string) (string, error) {
	binary := filepath.Join(b.dir, pkg)
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"./" + pkg})
	return binary, b.once(binary, moduleDir, "go", args...)
}

// HasHeader reports whether there is a C compiler that finds header.
func (b *Builder) HasHeader(header string) bool {
	return b.once(header, ".", "cc", "-E", "-include", header, "-x", "c", os.DevNull) == nil
}

// C builds one C file of the benchmark's module against a library.
func (b *Builder) C(file, library string) (string, error) {
	binary := filepath.Join(b.dir, path.Base(path.Dir(file)))
	return binary, b.once(binary, ".", "cc", "-O2", "-o", binary, b.Source(file), "-l"+library)
}

// once runs a command only the first time that its product is asked for.
func (b *Builder) once(product, dir, name string, args ...string) error {
	err, done := b.built[product]
	if !done {
		_, err = run(dir, name, args...)
		b.built[product] = err
	}
	return err
}

// run returns a command's output, or an error of one line.
func run(dir, name string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.300s", name, err, strings.Join(strings.Fields(complaints.String()), " "))
	}
	return strings.TrimSpace(string(out)), nil
}
