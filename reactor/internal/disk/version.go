package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// ErrChanged means that a file was written to while it was being sent, so that the peer may have parts of two versions.
var ErrChanged = errors.New("the file changed while it was being sent")

// sampleSize is how many of a file's bytes a Version remembers.
const sampleSize = 512

// A Version is what a file was at one moment. Any goroutine may use it.
type Version struct {
	info     fs.FileInfo
	sample   []byte // the last of the bytes that matter
	sampleAt int64
}

// VersionOf returns the version of f that info describes. It may wait for the disk.
func VersionOf(f *os.File, info fs.FileInfo) (*Version, error) {
	v := versionOf(span{0, info.Size()})
	v.info = info
	return v, v.takeSample(f)
}

// versionOf returns a Version with room for a sample of s.
func versionOf(s span) *Version {
	at := max(s.from, s.to-sampleSize)
	return &Version{sample: make([]byte, s.to-at), sampleAt: at}
}

// takeSample does not mind a file that ends early, as reading it will say by how much.
func (v *Version) takeSample(f *os.File) error {
	n, err := f.ReadAt(v.sample, v.sampleAt)
	v.sample = v.sample[:n]
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Untouched reports whether nothing at all has happened to f since. It asks only for what the kernel keeps in
// memory for an open file.
func (v *Version) Untouched(f *os.File) bool {
	raw, err := f.SyscallConn()
	if err != nil {
		return false
	}
	now, err := cachedStamp(f, raw)
	return err == nil && v.looksLike(now)
}

// A stamp is the part of a file's description that any write changes.
type stamp struct {
	size              int64
	modified, changed time.Time
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime(), ChangeTime(info)} }

func currentStamp(f *os.File) (stamp, error) {
	info, err := f.Stat()
	if err != nil {
		return stamp{}, err
	}
	return stampOf(info), nil
}

func (v *Version) looksLike(now stamp) bool {
	if !v.info.Mode().IsRegular() { // The times of a device say nothing about its content.
		return true
	}
	then := stampOf(v.info)
	return now.size == then.size && now.modified.Equal(then.modified) && now.changed.Equal(then.changed)
}

// Check returns an error unless f still has the bytes that it had. It may wait for the disk.
//
// The kernel says that something has happened to a file, but not what. Two things are harmless: that it has grown,
// as a log does, and that only its name or its permissions are new. Both are believed if the sample is intact.
func (v *Version) Check(f *os.File) error {
	now, err := f.Stat()
	if err != nil || v.looksLike(stampOf(now)) {
		return err
	}
	grown := now.Size() > v.info.Size()
	looksUnwritten := now.Size() == v.info.Size() && now.ModTime().Equal(v.info.ModTime())
	if (grown || looksUnwritten && v.relabelled(f, now)) && v.sampleIsIn(f) {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Name(), ErrChanged)
}

// relabelled reports whether something other than a write explains a new ChangeTime.
// If nothing does, the file was written to and then given its old date back, as by cp -p.
func (v *Version) relabelled(f *os.File, now fs.FileInfo) bool {
	if now.Mode() != v.info.Mode() || inodeOf(now).labels != inodeOf(v.info).labels {
		return true
	}
	named, err := os.Stat(f.Name())
	return err != nil || !os.SameFile(named, now)
}

func (v *Version) sampleIsIn(f *os.File) bool {
	found := make([]byte, len(v.sample))
	n, _ := f.ReadAt(found, v.sampleAt) // A failure leaves it short.
	return bytes.Equal(found[:n], v.sample)
}

// An inode is what Unix knows of a file beyond fs.FileInfo.
type inode struct {
	changed time.Time
	labels  labels
}

type labels struct {
	links       uint64
	user, group uint32
}

// HasChangeTime is false on Windows. There, ChangeTime is only when a file was created, and an overwrite keeps that.
const HasChangeTime = runtime.GOOS != "windows"

// ChangeTime returns when anything about a file last changed. Unlike its date, that cannot be set by a program.
func ChangeTime(info fs.FileInfo) time.Time { return inodeOf(info).changed }
