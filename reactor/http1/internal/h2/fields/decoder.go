package fields

import (
	"bytes"
	"math"
	"slices"

	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
)

const (
	// tableSize is the size of a dynamic table until the peer says otherwise. We never use a larger one.
	tableSize = 4096
	// fieldOverhead is what HTTP/2 adds to each field when it measures a list of them.
	fieldOverhead = 32
)

// ErrListSize is for a block that is past [Limits.List].
var ErrListSize = frame.Excess("the header fields are far too large")

var errCompression = &frame.Error{Code: frame.CompressionError, Reason: "a field block cannot be decoded"}

// Limits bound a head or trailers after decoding, in bytes. They are measured as HTTP/1 would write them.
type Limits struct{ Target, Header int }

// List returns the size at which decoding stops, so that the connection cannot go on. It is well above Header,
// so that a message which is merely too large can be refused alone. It is measured as in SETTINGS_MAX_HEADER_LIST_SIZE.
func (l Limits) List() int { return 4*min(l.Header, math.MaxInt32/8) + 64<<10 }

// A Decoder decodes the blocks that arrive on one connection. It must be given all of them, in order.
// Set Limits and Account before the first.
type Decoder struct {
	Limits  Limits
	Account Account

	table   *hpack.Decoder
	field   hpack.HeaderField // the one that table gave last
	packed  string            // the table's entries, while there is no table
	owed    insertions        // of blocks that were found in the cache
	changes uint64            // counts the blocks that have changed the table, also by way of owed
	// tainted says that an invalid field has entered the table. Until then, what comes from there needs no check.
	tainted bool
	shrunk  uint16 // how far below tableSize the peer has set the table's size
	oldest  uint8  // the place in cache to use next, once that is full
	cache   []decoded
	large   largeBlocks
}

// A decoded is a block that has been decoded before. It also stands for blocks that differ only in a literal :path.
type decoded struct {
	kind                Kind
	before, path, after []byte // the block, cut around the value of that :path
	summary             summary
	text                []byte
	inserted            []byte // its entries that go into the table
	effect              effect
	changes             uint64 // the decoder's count, when it was decoded
	memory              store  // holds the slices above
}

// An effect is what a block has to do with the dynamic table.
type effect struct {
	inserts     int  // how much of the table its new entries take
	encodedSize int  // how much of the block those take
	refers      bool // it means something else once the table has changed
	resizes     bool
}

func (e effect) changes() bool { return e.inserts > 0 || e.resizes }

// Trim frees what only saves time. The table's entries must be kept, but as a block that would insert them again
// they take much less memory.
func (d *Decoder) Trim() {
	d.cache, d.oldest = nil, 0
	d.large.release(d.Account)
	if d.table == nil {
		return
	}
	d.prepare()
	d.owed = insertions{}
	var newestFirst []hpack.HeaderField
	for d.decodeEntry(appendInteger(nil, indexedBit, firstDynamicIndex+len(newestFirst), 7)) {
		newestFirst = append(newestFirst, d.field)
	}
	var block []byte
	for _, f := range slices.Backward(newestFirst) {
		block = appendText(appendText(append(block, insertedBit), bytesOf(f.Name)), bytesOf(f.Value))
	}
	d.table, d.field, d.packed = nil, hpack.HeaderField{}, string(block)
}

// prepare brings the table up to date. After Trim it makes one, with the entries that it had before.
func (d *Decoder) prepare() {
	if d.table == nil {
		d.table = hpack.NewDecoder(tableSize, func(f hpack.HeaderField) { d.field = f })
		d.table.SetMaxDynamicTableSize(tableSize - uint32(d.shrunk))
		d.decodeEntry(bytesOf(d.packed)) // It is our own, and valid.
		d.packed = ""
	}
	if len(d.owed.entries) > 0 {
		d.decodeEntry(d.owed.entries) // They have been decoded before.
		d.owed = insertions{entries: d.owed.entries[:0]}
	}
}

// Decode fills s from a whole block. An error ends the connection. What is wrong with just this message is in s.
func (d *Decoder) Decode(s *Section, kind Kind, block []byte, end bool) *frame.Error {
	var err *frame.Error
	if known, path := d.find(kind, block); known != nil {
		err = s.restore(known, path)
		if known.effect.changes() {
			d.owed.add(known.inserted, known.effect.inserts)
			d.changes++
		}
	} else {
		err = d.decodeNew(s, kind, block)
	}
	if err == nil {
		s.conclude(kind, d.Limits, end)
	}
	return err
}

// find looks for block in the cache, and returns the string literal that it has as its :path.
func (d *Decoder) find(kind Kind, block []byte) (known *decoded, path []byte) {
	for i := range d.cache {
		known := &d.cache[i]
		if known.kind != kind || known.effect.refers && known.changes != d.changes {
			continue
		}
		rest, ok := bytes.CutPrefix(block, known.before)
		if !ok {
			continue
		}
		after := rest
		if len(known.path) > 0 {
			_, after, ok = cutText(rest)
		}
		if ok && bytes.Equal(after, known.after) {
			return known, rest[:len(rest)-len(after)]
		}
	}
	return nil, nil
}

// restore fills s from the cache. It copies the text, which a receiver is free to change.
func (s *Section) restore(known *decoded, path []byte) *frame.Error {
	s.summary, s.text = known.summary, append(s.text[:0], known.text...)
	if bytes.Equal(path, known.path) {
		return nil
	}
	s.path.Reset()
	if decodeText(&s.path, path) != nil {
		return errCompression
	}
	s.text = s.text[:s.pathAt]
	s.addPath()
	return nil
}

func (d *Decoder) decodeNew(s *Section, kind Kind, block []byte) *frame.Error {
	isFirst := d.table == nil
	d.prepare()
	s.begin()
	pathFrom, pathTo, effect := len(block), len(block), effect{}
	for rest := block; len(rest) > 0; {
		entry, after, ok := cutEntry(rest)
		if !ok || isResize(entry[0]) && s.listSize > 0 || !d.decodeEntry(entry) {
			return errCompression
		}
		first := entry[0]
		if isLiteralPath(first) {
			pathFrom, pathTo = len(block)-len(rest)+1, len(block)-len(after)
		}
		rest = after
		if isResize(first) {
			d.shrunk, effect.resizes = uint16(tableSize-numberOf(entry)), true
			continue
		}
		name, value := d.field.Name, d.field.Value
		size := len(name) + len(value) + fieldOverhead
		effect.refers = effect.refers || numberOf(entry) >= firstDynamicIndex
		if isInserted(first) {
			effect.inserts += size
			effect.encodedSize += len(entry)
		}
		s.listSize += size
		if s.listSize > d.Limits.List() {
			return ErrListSize
		}
		if (d.tainted || !isIndexed(first)) && !validField(name, value) {
			d.tainted = d.tainted || isInserted(first)
			s.reject(errFieldByte)
		}
		s.add(kind, name, value, d.Limits)
	}
	d.field = hpack.HeaderField{}
	s.finish(kind)
	if effect.changes() {
		d.changes++
		// Most peers fill the table with their first block, and refer to it from then on.
		if effect.refers || effect.resizes || isFirst {
			return nil
		}
	}
	size := len(s.text) + len(block) + effect.encodedSize
	if s.Malformed == nil && s.Refusal == nil && d.large.admits(size, s.pathAt) {
		known := nextPlace(&d.cache, &d.oldest)
		known.kind, known.summary, known.effect, known.changes = kind, s.summary, effect, d.changes
		known.keep(d.large.reserve(d.Account, &known.memory, size), s.text, block, pathFrom, pathTo)
	}
	return nil
}

// keep copies a block and its text into memory.
func (known *decoded) keep(memory, text, block []byte, pathFrom, pathTo int) {
	memory = append(append(memory, text...), block...)
	if known.effect.changes() {
		memory = appendInserted(memory, block)
	}
	kept := memory[len(text):]
	known.text, known.inserted = memory[:len(text)], kept[len(block):]
	known.before, known.path, known.after = kept[:pathFrom], kept[pathFrom:pathTo], kept[pathTo:len(block)]
}

func (d *Decoder) decodeEntry(entry []byte) bool {
	_, err := d.table.Write(entry)
	// Package hpack accepts only one change of size in a block, where two are allowed. Close begins a new block.
	return err == nil && d.table.Close() == nil
}
