package files

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/disk"
)

const (
	indexPage = "index.html"
	// smallFile is the largest file that is read into memory. Up to here, SendFile would copy it too.
	smallFile = disk.Piece
	// readAttempts is how often a small file is read before we give up on one that keeps changing.
	readAttempts = 3
)

var (
	errNeedsSlash = errors.New("the path of a directory lacks its last slash")
	errExtraSlash = errors.New("the path of a file ends in a slash")
)

// fileHeaders are those that describe a file.
var fileHeaders = [...]string{"Content-Type", "Content-Encoding", "Etag", "Last-Modified", "Accept-Ranges"}

// A fileKey is all that decides which file a request gets.
type fileKey struct {
	path      string // from the root, with a slash at its start
	accepted  codings
	wantsPage bool // a miss may get the fallback page
}

// A file is ready to be sent. After loading, only users and unpin change.
type file struct {
	content string   // of a small one, or of a listing
	opened  *os.File // a large one
	version *disk.Version
	users   int    // it is closed when the last has released it
	unpin   func() // set once a loop has been told its version

	size                                    int64
	modified, changed                       time.Time // modified is zero if the file has no real date
	etag, lastModified, contentType, coding string
	header                                  message.Fields // of a reply with content, but for its length
	hasTwin, isListing, isFallback          bool
}

func (f *file) release() {
	f.users--
	if f.users > 0 || f.opened == nil {
		return
	}
	if f.unpin != nil {
		f.unpin()
	}
	go f.opened.Close() // Closing a file that has been deleted waits for the disk.
}

// isStale reports whether an open file is no longer what its headers say.
func (f *file) isStale() bool { return f.opened != nil && !f.version.Untouched(f.opened) }

// A Site says what is served. The public FilesConfig describes its fields.
type Site struct {
	Root       *os.Root
	Dir        string
	Prefix     string // as from CleanPrefix
	ShowHidden bool
	NoListings bool
	Fallback   string
}

// load returns a file that has one user. It blocks.
func (s *Site) load(key fileKey) (*file, error) {
	d := folder{s.Root, s.ShowHidden}
	if d.root == nil {
		var err error
		d.root, err = patiently(func() (*os.Root, error) { return os.OpenRoot(s.Dir) })
		if err != nil {
			return nil, asMissing(err)
		}
		defer d.root.Close()
	}
	f, err := d.load(key, !s.NoListings && s.Fallback == "")
	isFallback := errors.Is(err, fs.ErrNotExist) && key.wantsPage
	if isFallback {
		key.path = path.Clean("/" + s.Fallback)
		f, err = d.load(key, false)
	}
	if err != nil {
		return nil, err
	}
	f.isFallback = isFallback
	// A listing has no tag, so its content stands for its version.
	dateIsGood := servedDates.note(datedName{d.root.Name(), key.path, f.coding, f.modified.Unix()}, cmp.Or(f.etag, f.content))
	if !dateIsGood {
		f.modified = time.Time{}
	}
	f.describe()
	return f, nil
}

func (d folder) load(key fileKey, mayList bool) (*file, error) {
	name, hasSlash := path.Clean("."+key.path), strings.HasSuffix(key.path, "/")
	e, err := d.find(name)
	switch {
	case err != nil:
		return nil, err
	case !e.IsDir() && hasSlash:
		return nil, errExtraSlash
	case !e.IsDir():
		return d.loadFile(name, e, key.accepted)
	}
	name = path.Join(name, indexPage)
	index, err := d.find(name)
	hasIndex := err == nil && !index.IsDir()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case !hasIndex && !mayList:
		return nil, fs.ErrNotExist
	case !hasSlash:
		return nil, errNeedsSlash
	case hasIndex:
		return d.loadFile(name, index, key.accepted)
	}
	return d.list(e)
}

// loadFile loads e, which name led to, or its best twin.
func (d folder) loadFile(name string, e entry, accepted codings) (f *file, err error) {
	f = &file{users: 1, contentType: mime.TypeByExtension(path.Ext(name))}
	source := e
	for _, kind := range twins {
		twin, err := d.find(name + kind.suffix)
		if err != nil || twin.IsDir() || !d.isCurrent(twin, e) {
			continue
		}
		f.hasTwin = true
		if f.coding == "" && accepted&kind.coding != 0 {
			source, f.coding = twin, kind.name
		}
	}
	if f.contentType == "" {
		f.contentType, err = d.sniffType(e)
		if err != nil {
			return nil, err
		}
	}
	for range readAttempts {
		err = d.read(source, f)
		if !errors.Is(err, disk.ErrChanged) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d folder) sniffType(e entry) (string, error) {
	opened, err := d.open(e)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	start, err := io.ReadAll(io.LimitReader(opened, 512))
	return http.DetectContentType(start), err
}

// read fills in f from one version of e.
func (d folder) read(e entry, f *file) error {
	opened, err := d.open(e)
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
		return fs.ErrNotExist
	}
	f.version, err = disk.VersionOf(opened, info)
	if err != nil {
		return err
	}
	f.setDates(info)
	suffix := strings.TrimSuffix("-"+f.coding, "-")
	if info.Size() > smallFile {
		// Some builds give every file the same date, so the tag also has the time that no program can set.
		f.opened, f.size = opened, info.Size()
		f.etag = fmt.Sprintf(`"%x-%x-%x%s"`, uint64(info.ModTime().UnixNano()), f.changed.UnixNano(), f.size, suffix)
		return nil
	}
	content := make([]byte, info.Size())
	n, err := opened.ReadAt(content, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	sum := sha256.Sum256(content[:n])
	f.content, f.size, f.etag = string(content[:n]), int64(n), fmt.Sprintf(`"%x%s"`, sum[:12], suffix)
	return f.version.Check(opened)
}

// describe makes f's headers.
func (f *file) describe() {
	acceptRanges := "bytes"
	if f.isListing {
		acceptRanges = ""
	}
	if !f.modified.IsZero() {
		f.lastModified = f.modified.UTC().Format(http.TimeFormat)
	}
	for i, value := range [len(fileHeaders)]string{f.contentType, f.coding, f.etag, f.lastModified, acceptRanges} {
		if value != "" {
			f.header = message.AppendUserField(f.header, fileHeaders[i], value)
		}
	}
}
