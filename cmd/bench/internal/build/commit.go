package build

import (
	"os"
	"path/filepath"
)

// At returns a Builder whose shipped programs are those of a commit, and that commit's short name.
func (b *Builder) At(commit string) (old *Builder, name string, err error) {
	name, err = run(b.root, "git", "rev-parse", "--short", "--verify", "--end-of-options", commit+"^{commit}")
	if err != nil {
		return nil, "", err
	}
	dir := filepath.Join(b.dir, "at", name)
	old = &Builder{root: b.root, library: filepath.Join(dir, "source"), dir: dir, built: map[string]error{}}
	if err := os.MkdirAll(old.library, 0o755); err != nil {
		return nil, "", err
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := run(b.root, "git", "archive", "-o", archive, name); err != nil {
		return nil, "", err
	}
	_, err = run(old.library, "tar", "-x", "-f", archive)
	return old, name, err
}
