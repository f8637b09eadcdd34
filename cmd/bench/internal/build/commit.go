package build

import (
	"os"
	"path/filepath"
)

// At returns a Builder for evloop as it was at a commit, and that commit's short name. Its shipped programs are
// that commit's. Its local ones are today's, built on that commit's library, so both sides do the same work.
func (b *Builder) At(commit string) (old *Builder, name string, err error) {
	name, err = run(b.root, "git", "rev-parse", "--short", "--verify", "--end-of-options", commit+"^{commit}")
	if err != nil {
		return nil, "", err
	}
	dir := filepath.Join(b.dir, "at", name)
	old = &Builder{root: b.root, library: filepath.Join(dir, "source"), dir: dir, built: map[string]error{}}
	old.modfile = filepath.Join(dir, "bench.mod")
	if err := os.MkdirAll(old.library, 0o755); err != nil {
		return nil, "", err
	}
	archive := filepath.Join(dir, "source.tar")
	for _, command := range [][]string{
		{"git", "-C", b.root, "archive", "-o", archive, name},
		{"tar", "-x", "-f", archive, "-C", old.library},
		{"cp", "go.mod", old.modfile},
		{"cp", "go.sum", filepath.Join(dir, "bench.sum")},
		{"go", "mod", "edit", "-replace", module + "=" + old.library, old.modfile},
	} {
		if _, err := run(b.Source("."), command[0], command[1:]...); err != nil {
			return nil, "", err
		}
	}
	return old, name, nil
}
