package http1

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	indexPage = "index.html"
	// smallFile is the largest file that is read into memory. Up to here, copying costs less than sendfile.
	smallFile = 32 << 10

	// A file waits this long for the process to have a descriptor to spare, and looks for one this often.
	descriptorPatience = 5 * time.Second
	descriptorRetry    = 20 * time.Millisecond
)

var (
	errNotPlain  = errors.New("the path is not that of a plain file")
	errFilesBusy = errors.New("too many files are being opened")
)

// fileHeaders are those that describe a file.
var fileHeaders = [...]string{"Content-Type", "Content-Encoding", "Etag", "Last-Modified", "Accept-Ranges"}

// A fileKey is all that decides which file a request gets.
type fileKey struct {
	path     string // from the root, with a slash at its start
	accepted codings
}

// A file is ready to be sent. After loading, only users changes.
type file struct {
	content string   // of a small one
	opened  *os.File // a large one
	users   int      // it is closed when the last has released it

	size                                    int64
	modified                                time.Time
	etag, lastModified, contentType, coding string
	header                                  message.Fields // of a reply with content, but for its length
	hasTwin                                 bool
}

func (f *file) reader() io.ReaderAt {
	if f.opened != nil {
		return f.opened
	}
	return strings.NewReader(f.content)
}

func (f *file) release() {
	if f.users--; f.users == 0 && f.opened != nil {
		go f.opened.Close() // Closing a file that has been deleted waits for the disk.
	}
}

// A folder is the files that may be served. All its methods block.
type folder struct{ root *os.Root }

// fileName returns the name of the file that a plain path asks for.
func fileName(path string) string {
	if strings.HasSuffix(path, "/") {
		path += indexPage
	}
	return path[1:]
}

// load returns a file that has one user.
func (d folder) load(key fileKey) (*file, error) {
	name, wantsIndex := fileName(key.path), strings.HasSuffix(key.path, "/")
	switch info, err := d.stat(name); {
	case err == nil && info.IsDir(), errors.Is(err, fs.ErrNotExist) && wantsIndex:
		return nil, errNotPlain
	case err != nil:
		return nil, err
	}
	f, source := &file{users: 1, contentType: mime.TypeByExtension(path.Ext(name))}, name
	for _, twin := range twins {
		if info, err := d.stat(name + twin.suffix); err == nil && !info.IsDir() {
			if f.hasTwin = true; source == name && key.accepted&twin.coding != 0 {
				source, f.coding = name+twin.suffix, twin.name
			}
		}
	}
	if f.contentType == "" {
		var err error
		if f.contentType, err = d.sniffType(name); err != nil {
			return nil, err
		}
	}
	if err := d.read(source, f); err != nil {
		return nil, err
	}
	return f, nil
}

func (d folder) sniffType(name string) (string, error) {
	opened, err := d.open(name)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	start, err := io.ReadAll(io.LimitReader(opened, 512))
	return http.DetectContentType(start), err
}

// read fills in f from the named file.
func (d folder) read(name string, f *file) error {
	opened, err := d.open(name)
	if err != nil {
		return err
	}
	defer func() {
		if f.opened == nil {
			_ = opened.Close()
		}
	}()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() { // It may have been replaced since it was looked at.
		return errNotPlain
	}
	if f.size, f.modified = info.Size(), info.ModTime(); f.size > smallFile {
		f.opened = opened
	} else {
		content := make([]byte, f.size)
		n, err := opened.ReadAt(content, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		f.content, f.size = string(content[:n]), int64(n)
	}
	f.etag = fmt.Sprintf(`"%x-%x%s"`, f.modified.UnixNano(), f.size, strings.TrimSuffix("-"+f.coding, "-"))
	if f.modified.UnixNano() != 0 { // That is how reproducible builds say that there is no date.
		f.lastModified = f.modified.UTC().Format(http.TimeFormat)
	}
	for i, value := range [len(fileHeaders)]string{f.contentType, f.coding, f.etag, f.lastModified, "bytes"} {
		if value != "" {
			f.header = message.AppendUserField(f.header, fileHeaders[i], value)
		}
	}
	return nil
}

// Open makes a folder an [fs.FS], for net/http.
func (d folder) Open(name string) (fs.File, error) {
	if _, err := d.stat(name); err != nil {
		return nil, err
	}
	return d.open(name)
}

// stat reports as missing whatever is not ours to serve: a pipe, a device, a link that leads out,
// or a name that no file can have. net/http would take those for faults of its own, and answer 500.
func (d folder) stat(name string) (fs.FileInfo, error) {
	info, err := patiently(func() (fs.FileInfo, error) { return d.root.Stat(name) })
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil && (info.IsDir() || info.Mode().IsRegular()), errors.Is(err, errFilesBusy):
		return info, err
	case !fromSystem, errno == syscall.EINVAL, errno == syscall.ENAMETOOLONG, errno == syscall.ELOOP, errno == syscall.ENOTDIR:
		return nil, fs.ErrNotExist
	}
	return nil, err
}

// open does not wait for a writer, should name have become a pipe.
func (d folder) open(name string) (*os.File, error) {
	return patiently(func() (*os.File, error) { return d.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
}

func (d folder) lacksDescriptors() bool {
	probe, err := d.open(".")
	if err == nil {
		_ = probe.Close()
	}
	return errors.Is(err, errFilesBusy)
}

// patiently repeats a call that failed for want of a descriptor, since those come free as replies end.
func patiently[T any](call func() (T, error)) (T, error) {
	for waited := time.Duration(0); ; waited += descriptorRetry {
		result, err := call()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return result, err
		}
		if waited >= descriptorPatience {
			return result, errFilesBusy
		}
		time.Sleep(descriptorRetry)
	}
}
