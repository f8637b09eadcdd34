package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A Range reads a part of a file. All the bytes that it gives are of one version of the file: if that has changed
// or ends early, it fails before it gives the last of them.
type Range struct {
	disk  *Disk
	file  *os.File
	raw   syscall.RawConn
	left  span // what has not been given yet
	ready func()
	err   error

	version *Version // nil until it could be taken without waiting, or a worker has taken it
	piece   []byte   // which workers read into
	ahead   []byte   // the part of piece that Read has yet to give

	job     *job
	unused  func() // frees what job holds, should it never begin
	closed  bool
	onClose func() // waits for job
}

// Open returns a Range for n bytes of f, from offset on. It neither uses nor moves f's own position.
// After a Read that gave nothing, ready is called once on the loop, unless the Range is closed first.
func Open(l seam.Loop, f *os.File, offset, n int64, ready func()) *Range {
	return Of(l).Open(f, offset, n, ready)
}

// Open is as the function of that name.
func (d *Disk) Open(f *os.File, offset, n int64, ready func()) *Range {
	r := &Range{disk: d, file: f, left: span{offset, offset + n}, ready: ready, version: d.pinned[f]}
	r.raw, r.err = f.SyscallConn()
	if r.err == nil && (offset < 0 || n < 0 || offset+n < 0) {
		r.err = fmt.Errorf("a range of %d bytes at %d: %w", n, offset, os.ErrInvalid)
	}
	if r.err == nil && r.version == nil && n > 0 {
		r.version = r.cachedVersion()
	}
	return r
}

// cachedVersion reads before it calls Stat, since that may wait on the file systems that never say what is in memory.
func (r *Range) cachedVersion() *Version {
	v := versionOf(r.left)
	if r.disk.readCached(r.raw, v.sample, v.sampleAt) < len(v.sample) {
		return nil
	}
	info, err := r.file.Stat()
	if err != nil {
		return nil
	}
	v.info = info
	return v
}

// Left returns how many bytes have not been given yet.
func (r *Range) Left() int64 { return r.left.to - r.left.from }

// Err returns why the Range cannot be read, or nil.
func (r *Range) Err() error { return r.err }

// Held returns how much memory the Range holds, for its owner to count: at most Piece, from the first wait until Close.
func (r *Range) Held() int { return len(r.piece) }

// Waiting reports whether a worker has been asked for something, and has not answered yet.
func (r *Range) Waiting() bool { return r.job != nil }

// Read puts the next bytes in p if they are in memory. Otherwise it returns 0 and nil, and ready follows.
// It returns [io.EOF] only when nothing is Left. A file that ends early gives [io.ErrUnexpectedEOF], and one that has
// changed [ErrChanged]. It never returns both bytes and an error.
func (r *Range) Read(p []byte) (int, error) {
	switch {
	case r.err != nil:
		return 0, r.err
	case r.Left() == 0:
		return 0, io.EOF
	case r.job != nil || len(p) == 0:
		return 0, nil
	}
	n := r.readAtOnce(p[:min(int64(len(p)), r.Left())])
	if n == 0 {
		r.readAside()
	}
	r.Skip(n)
	return n, nil
}

func (r *Range) readAtOnce(p []byte) int {
	if len(r.ahead) > 0 {
		n := copy(p, r.ahead)
		r.ahead = r.ahead[n:]
		return n
	}
	if r.version == nil {
		return 0
	}
	n := r.disk.readCached(r.raw, p, r.left.from)
	if int64(n) == r.Left() && !r.version.Untouched(r.file) {
		return 0 // A worker finds out whether it matters.
	}
	return n
}

func (r *Range) readAside() {
	if r.piece == nil {
		r.piece = make([]byte, min(r.Left(), Piece))
	}
	piece, left := r.piece[:min(r.Left(), Piece)], r.left
	var failure error
	read := func(v *Version) { failure = readPiece(r.file, v, piece, left) }
	r.aside(read, func() {}, func() {
		r.ahead, r.err = piece, failure
		r.ready()
	})
}

// readPiece fills piece from the start of left. It blocks.
func readPiece(f *os.File, v *Version, piece []byte, left span) error {
	n, err := f.ReadAt(piece, left.from)
	missing := left.to - left.from - int64(n)
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s ended %d bytes early: %w", f.Name(), missing, io.ErrUnexpectedEOF)
	case err == nil && missing == 0:
		return v.Check(f)
	}
	return err
}

// aside has a worker run work, and then free. Unless the Range is closed by then, the loop runs then.
// If the version cannot be taken, the Range fails, and ready is called in place of both.
func (r *Range) aside(work func(*Version), free, then func()) {
	version, left := r.version, r.left
	var err error
	r.unused = free
	r.job = r.disk.start(func() {
		defer free()
		if version == nil {
			version, err = currentVersion(r.file, left)
		}
		if err == nil {
			work(version)
		}
	}, func() {
		r.job, r.unused, r.version = nil, nil, version
		switch {
		case r.onClose != nil:
			r.onClose()
		case r.closed:
		case err != nil:
			r.err = err
			r.ready()
		default:
			then()
		}
	})
}

// currentVersion blocks.
func currentVersion(f *os.File, of span) (v *Version, err error) {
	v = versionOf(of)
	v.info, err = f.Stat()
	if err != nil {
		return nil, err
	}
	return v, v.takeSample(f)
}

// Close gives up what is left. done, unless it is nil, runs later on the loop, when no worker uses the file.
// Only a read that hangs until after the loop has closed keeps it from running.
func (r *Range) Close(done func()) {
	r.closed, r.err, r.piece, r.ahead = true, os.ErrClosed, nil, nil
	if r.job != nil && r.job.withdraw() {
		r.unused()
		r.job = nil
	}
	switch {
	case r.job != nil:
		r.onClose = done
	case done != nil:
		r.disk.host.NextTick(done)
	}
}

// Skip notes that n more bytes have been given, by Read or by the kernel.
func (r *Range) Skip(n int) { r.left.from += int64(n) }
