package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// maxLinks is how many symbolic links one name may lead through, as on Linux.
	maxLinks = 40

	// A file waits this long for the process to have a descriptor to spare, and looks for one this often.
	descriptorPatience = 5 * time.Second
	descriptorRetry    = 20 * time.Millisecond

	// errInvalidName is Windows' answer to a name such as "a?b".
	errInvalidName syscall.Errno = 123
)

var errBusy = errors.New("too many files are being opened")

// A folder decides which file a name stands for, and whether it may be served. All its methods block.
type folder struct {
	root       *os.Root
	showHidden bool
}

// An entry is a file or a directory that may be served.
type entry struct {
	fs.FileInfo
	path string // from the root, through no symbolic link
}

// find reports as missing whatever is not ours to serve: a hidden file, a pipe, a device, a link that leads out,
// or a name that no file can have.
func (d folder) find(name string) (entry, error) {
	_, err := filepath.Localize(name) // On Windows it refuses backslashes, colons and the names of devices.
	if err != nil || d.hides(name) {
		return entry{}, fs.ErrNotExist
	}
	e, err := patiently(func() (entry, error) { return d.follow(name) })
	switch {
	case err != nil:
		return e, asMissing(err)
	case !e.IsDir() && !e.Mode().IsRegular(), d.hidesTarget(e.path):
		return e, fs.ErrNotExist
	}
	return e, nil
}

// asMissing returns [fs.ErrNotExist] for an error that is the fault of the name, and other errors as they are.
func asMissing(err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	badName := []syscall.Errno{syscall.EINVAL, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.ENOTDIR}
	if runtime.GOOS == "windows" {
		badName = append(badName, errInvalidName)
	}
	if !fromSystem && !errors.Is(err, errBusy) || slices.Contains(badName, errno) {
		return fs.ErrNotExist
	}
	return err
}

func (d folder) hides(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if !d.showHidden && strings.HasPrefix(part, ".") && part != "." && part != ".well-known" {
			return true
		}
	}
	return false
}

// hidesTarget is hides for the path that a name has led to.
func (d folder) hidesTarget(target string) bool {
	// Kubernetes mounts each file of a volume as a link into a directory whose name begins with two dots.
	return d.hides(strings.ReplaceAll("/"+target, "/..", "/_"))
}

// follow resolves the symbolic links in name. os.Root would refuse an absolute one, and not say where the others lead.
func (d folder) follow(name string) (entry, error) {
	e, left, links := entry{path: "."}, strings.Split(name, "/"), 0
	for len(left) > 0 {
		next := path.Join(e.path, left[0])
		left = left[1:]
		info, err := d.root.Lstat(next)
		if err == nil && acceptsOtherSpellings && next != "." {
			err = d.checkSpelling(next)
		}
		if err != nil {
			return e, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			e = entry{info, next}
			continue
		}
		links++
		if links > maxLinks {
			return e, fs.ErrNotExist
		}
		target, err := d.targetOf(next)
		if err != nil {
			return e, err
		}
		e.path, left = ".", append(strings.Split(target, "/"), left...)
	}
	return e, nil
}

// acceptsOtherSpellings says that the usual file systems here find a name in any letter case. Windows also finds it
// with dots at its end, or by a short form such as GIT~1 for .git.
const acceptsOtherSpellings = runtime.GOOS == "windows" || runtime.GOOS == "darwin"

// checkSpelling reports a file as missing if its directory spells its name differently.
// Otherwise /ADMIN/ would lead round a route that guards /admin/.
func (d folder) checkSpelling(name string) error {
	dir, err := d.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	base := path.Base(name)
	if err != nil || slices.Contains(names, base) {
		return err
	}
	differsInCase := slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, base) })
	if runtime.GOOS == "darwin" && !differsInCase {
		return nil // Its accents are encoded in another way than on the disk, as is common there.
	}
	return fs.ErrNotExist
}

// targetOf returns the path, from the root, that a link names.
func (d folder) targetOf(link string) (string, error) {
	target, err := d.root.Readlink(link)
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(target) {
		return d.locate(target)
	}
	// It is not cleaned here, since what comes before a ".." may be a link too.
	target = path.Dir(link) + "/" + filepath.ToSlash(target)
	if !filepath.IsLocal(target) {
		return d.locate(d.root.Name() + "/" + target)
	}
	return target, nil
}

// locate returns the path from the root of a file that is named from outside it.
func (d folder) locate(name string) (string, error) {
	root, err := d.root.Stat(".")
	if err != nil {
		return "", err
	}
	name, err = filepath.EvalSymlinks(name)
	if err != nil {
		return "", fs.ErrNotExist // Nothing is told about what lies outside.
	}
	for dir, below := name, "."; ; dir, below = filepath.Dir(dir), path.Join(filepath.Base(dir), below) {
		info, err := os.Stat(dir)
		if err == nil && os.SameFile(info, root) {
			return below, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fs.ErrNotExist
		}
	}
}

// open does not wait for a writer, should e have become a pipe.
func (d folder) open(e entry) (*os.File, error) {
	return patiently(func() (*os.File, error) { return d.root.OpenFile(e.path, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
}

// patiently repeats a call that failed for want of a descriptor, since those come free as replies end.
func patiently[T any](call func() (T, error)) (T, error) {
	for waited := time.Duration(0); ; waited += descriptorRetry {
		result, err := call()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return result, err
		}
		if waited >= descriptorPatience {
			return result, errBusy
		}
		time.Sleep(descriptorRetry)
	}
}
