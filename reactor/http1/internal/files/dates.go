package files

import (
	"hash/maphash"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/internal/disk"
)

// This file decides which date a file is said to have, and when a client's copy of that date can be trusted.

// maxDated is how many files a dateRecord remembers for sure. It keeps at most twice as many, in under 40 bytes each.
const maxDated = 1 << 15

func (f *file) setDates(info fs.FileInfo) {
	f.modified, f.changed = info.ModTime(), disk.ChangeTime(info)
	switch now := time.Now(); {
	case isPlaceholder(f.modified):
		f.modified = time.Time{}
	case f.modified.After(now): // RFC 9110, section 8.8.2.1
		f.modified = now
	}
}

// isPlaceholder reports whether a date is of the kind that reproducible builds give to every version of every file:
// from before the web, such as 1970, 1980 or 1985, or the very start of a year.
func isPlaceholder(date time.Time) bool {
	year := date.UTC().Year()
	return year < 1990 || date.Equal(time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC))
}

// unchangedSince does not trust a later date than the file's own, if the file was put in place after it.
// That is how a return to an older version looks.
func (f *file) unchangedSince(date string) bool {
	if date == "" || f.lastModified == "" {
		return false
	}
	since, err := http.ParseTime(date)
	isLater := disk.HasChangeTime && since.Unix() >= max(f.modified.Unix(), f.changed.Unix())
	return err == nil && (since.Unix() == f.modified.Unix() || isLater)
}

// A dateRecord notices a file that has changed and kept its date, as in a build with a fixed time of its own choosing,
// or after two writes in one second. Such a date says nothing about which version a client has.
type dateRecord struct {
	mu            sync.Mutex
	recent, older map[uint64]uint64 // from the hash of a datedName to that of its version, or to manyVersions
}

// A datedName is what a client can say of its copy without a tag.
type datedName struct {
	site, path, coding string
	date               int64
}

const manyVersions = 0

var (
	// servedDates is for the whole process, since a client may come back to another loop than the one that served it.
	servedDates dateRecord
	dateSeed    = maphash.MakeSeed()
)

// note records that version is being served under name. It reports whether no other version has been.
func (r *dateRecord) note(name datedName, version string) (isOnly bool) {
	key, hash := maphash.Comparable(dateSeed, name), maphash.String(dateSeed, version)
	r.mu.Lock()
	defer r.mu.Unlock()
	before, known := r.recent[key]
	if !known {
		before, known = r.older[key]
		if r.recent == nil || len(r.recent) >= maxDated {
			r.older, r.recent = r.recent, map[uint64]uint64{}
		}
	}
	if known && before != hash {
		hash = manyVersions
	}
	r.recent[key] = hash
	return hash != manyVersions
}
