package files

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/internal/disk"
)

const (
	// copyingTime is how long after its twin a file may have been put in place, by one copy of both.
	copyingTime = 2 * time.Second
	// maxChecked is the largest file whose checksum is worked out, to compare it with its twin.
	maxChecked = 8 << 20
)

// codings is a set of the compressions that a file's twin can have.
type codings uint8

const (
	brotliCoding codings = 1 << iota
	gzipCoding
)

// twins lists the compressed forms of a file, the best first.
var twins = [...]struct {
	coding       codings
	name, suffix string
}{{brotliCoding, "br", ".br"}, {gzipCoding, "gzip", ".gz"}}

// acceptedCodings reads Accept-Encoding. Of the weights, only zero counts.
func acceptedCodings(header []byte) codings {
	var accepted, refused codings
	for len(header) > 0 {
		var item []byte
		item, header, _ = message.CutItem(header)
		name, weight, _ := bytes.Cut(item, []byte(";"))
		name = message.TrimBlanks(name)
		_, weight, weighed := bytes.Cut(weight, []byte("="))
		isZero := weighed && len(bytes.Trim(weight, "0. \t")) == 0
		for _, twin := range twins {
			switch named := message.EqualFold(name, twin.name); {
			case named && isZero:
				refused |= twin.coding
			case named || string(name) == "*" && !isZero:
				accepted |= twin.coding
			}
		}
	}
	return accepted &^ refused
}

// isCurrent reports whether twin was made from the present version of original.
func (d folder) isCurrent(twin, original entry) bool {
	made, written := twin.ModTime(), original.ModTime()
	if made.Nanosecond() == 0 { // Some compressors copy the date without its fraction.
		written = written.Truncate(time.Second)
	}
	// The dates can lie: an older version may have been put back, or the build gives every version the same date.
	// So it also matters how long after the twin the file was put in place.
	lead := disk.ChangeTime(original).Sub(disk.ChangeTime(twin))
	switch {
	case made.Before(written):
		return false
	case made.After(written) && lead < copyingTime, lead <= 0 && disk.HasChangeTime:
		return true
	}
	sum, isGzip := d.gzipChecksum(twin)
	if isGzip && original.Size() <= maxChecked {
		return d.hasChecksum(original, sum)
	}
	return lead < copyingTime
}

// gzipChecksum returns the CRC-32 of what was compressed, which is near the end of a gzip file (RFC 1952, section 2.3).
func (d folder) gzipChecksum(e entry) (sum uint32, isGzip bool) {
	opened, err := d.open(e)
	if err != nil {
		return 0, false
	}
	defer opened.Close()
	var magic [2]byte
	var trailer [8]byte
	_, _ = opened.ReadAt(magic[:], 0) // A failure leaves zeros.
	_, err = opened.ReadAt(trailer[:], e.Size()-int64(len(trailer)))
	return binary.LittleEndian.Uint32(trailer[:]), err == nil && bytes.Equal(magic[:], []byte{0x1f, 0x8b})
}

func (d folder) hasChecksum(e entry, want uint32) bool {
	opened, err := d.open(e)
	if err != nil {
		return false
	}
	defer opened.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, opened)
	return err == nil && sum.Sum32() == want
}
