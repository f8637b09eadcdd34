package fields

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// knownLinesSize bounds the memory, in bytes, of the field lines that an Encoder remembers.
const knownLinesSize = 8 << 10

// An Encoder encodes the blocks that are sent on one connection. They must be sent in the order in which they
// were made. Set Account before the first.
type Encoder struct {
	// Scheme is a client's :scheme. A server has none.
	Scheme  string
	Account Account

	// The peer's limit on the table is tableSize - shrunk. It is yet to be told of a change if resized is set.
	shrunk  uint32
	resized bool
	*encoderState
}

// An encoderState is all that an Encoder may forget. The peer's table then has older entries than ours, but
// entries are numbered from the newest, and dropped from the oldest, so the two still agree on those that we use.
type encoderState struct {
	table   *hpack.Encoder
	block   []byte // what table has written
	room    int    // how much of the table the rest of block may still take up
	changed bool   // block changes the table
	warm    bool   // there has been a block before, so it pays to remember things

	cache     []encoded // holds only blocks that were encoded since the table last changed
	oldest    uint8
	large     largeBlocks
	lines     map[string]hpack.HeaderField // by their text in Fields; a field that is not to be sent has no name
	linesSize int
}

// An encoded is a block that has been encoded before. It lacks the :path and Content-Length, which vary most.
type encoded struct {
	status                         int
	expects                        bool
	method, host, defaults, fields []byte

	block  []byte
	pathAt int   // where in block the :path goes
	memory store // holds all of the above
}

// Trim frees nearly all of the encoder's memory.
func (e *Encoder) Trim() {
	if e.encoderState != nil && !e.resized {
		e.large.release(e.Account)
		e.encoderState = nil
	}
}

// SetTableSize takes in the peer's SETTINGS_HEADER_TABLE_SIZE.
func (e *Encoder) SetTableSize(size uint32) {
	if shrunk := tableSize - min(size, tableSize); shrunk != e.shrunk {
		e.prepare()
		e.shrunk, e.resized = shrunk, true
		e.table.SetMaxDynamicTableSize(tableSize - shrunk)
		e.cache, e.oldest = e.cache[:0], 0
	}
}

func (e *Encoder) prepare() {
	if e.encoderState != nil {
		return
	}
	e.encoderState = new(encoderState)
	e.table = hpack.NewEncoder(e.encoderState)
	if e.shrunk > 0 {
		e.table.SetMaxDynamicTableSize(tableSize - e.shrunk)
	}
}

// Write takes one entry from the table's encoder. A change of the table's size may come before it.
func (e *encoderState) Write(entry []byte) (int, error) {
	e.changed = e.changed || isInserted(entry[0]) || isResize(entry[0])
	e.block = append(e.block, entry...)
	return len(entry), nil
}

// AppendHead adds the block for a request or a reply to dst.
func (e *Encoder) AppendHead(dst []byte, h *message.Head) []byte {
	block, pathAt := e.encode(h)
	if e.Scheme != "" {
		dst = appendLiteral(append(dst, block[:pathAt]...), pathIndex, h.Target)
		block = block[pathAt:]
	}
	dst = append(dst, block...)
	mayHaveLength := e.Scheme != "" || h.Status >= http.StatusOK && h.Status != http.StatusNoContent
	if mayHaveLength && (h.Length > 0 || h.Length == 0 && h.HasLength) {
		var digits [20]byte
		dst = appendLiteral(dst, lengthIndex, strconv.AppendInt(digits[:0], h.Length, 10))
	}
	return dst
}

// AppendTrailers adds the block for trailers to dst.
func (e *Encoder) AppendTrailers(dst []byte, trailers message.Fields) []byte {
	block, _ := e.encode(&message.Head{Fields: trailers})
	return append(dst, block...)
}

// ListSize returns about how large a request's head is for SETTINGS_MAX_HEADER_LIST_SIZE.
func ListSize(h *message.Head) int {
	const pseudoHeaders = len(":method"+":scheme"+"http"+":authority"+":path") + 4*fieldOverhead
	return pseudoHeaders + h.Size() + bytes.Count(h.Fields, []byte("\n"))*(fieldOverhead-len(": \r\n"))
}

// encode returns the part of a block that may be cached. A head with neither method nor status is trailers.
func (e *Encoder) encode(h *message.Head) (block []byte, pathAt int) {
	e.prepare()
	for i := range e.cache {
		known := &e.cache[i]
		if known.status == h.Status && bytes.Equal(known.fields, h.Fields) && bytes.Equal(known.defaults, h.Defaults) &&
			known.expects == h.Expects && bytes.Equal(known.method, h.Method) && bytes.Equal(known.host, h.Host) {
			return known.block, known.pathAt
		}
	}
	e.block, e.changed, e.room = e.block[:0], false, tableSize-int(e.shrunk)
	pathAt = e.encodeStart(h)
	e.encodeLines(h.Defaults)
	e.encodeLines(h.Fields)
	block = e.block
	switch size := h.Size() + len(h.Defaults) + len(block); {
	case e.changed:
		e.cache, e.oldest, e.resized = e.cache[:0], 0, false
	case !e.resized && e.large.admits(size, len(h.Fields)):
		e.remember(h, pathAt, size)
	}
	e.warm = true
	if cap(block) > smallBlock {
		e.block = nil
	}
	return block, pathAt
}

func (e *Encoder) remember(h *message.Head, pathAt, size int) {
	known := nextPlace(&e.cache, &e.oldest)
	memory := e.large.reserve(e.Account, &known.memory, size)
	keep := func(p []byte) []byte {
		memory = append(memory, p...)
		return memory[len(memory)-len(p):]
	}
	*known = encoded{
		status: h.Status, expects: h.Expects, pathAt: pathAt, memory: known.memory,
		method: keep(h.Method), host: keep(h.Host), defaults: keep(h.Defaults), fields: keep(h.Fields), block: keep(e.block),
	}
}

// encodeStart encodes the members of a head that are not in its Fields, and returns where a :path would go.
func (e *Encoder) encodeStart(h *message.Head) (pathAt int) {
	switch {
	case h.Status == http.StatusOK:
		e.write(hpack.HeaderField{Name: ":status", Value: "200"})
	case h.Status != 0:
		e.write(hpack.HeaderField{Name: ":status", Value: strconv.Itoa(h.Status)})
	case len(h.Method) > 0:
		e.write(hpack.HeaderField{Name: ":method", Value: string(h.Method)})
		e.write(hpack.HeaderField{Name: ":scheme", Value: e.Scheme})
		e.write(hpack.HeaderField{Name: ":authority", Value: string(h.Host)})
		pathAt = len(e.block)
		if h.Expects {
			e.write(hpack.HeaderField{Name: "expect", Value: "100-continue"})
		}
	}
	return pathAt
}

// write keeps out of the table what would push out the same block's earlier fields. If a repeated block did that,
// none of its fields would ever be found there.
func (e *Encoder) write(f hpack.HeaderField) {
	f.Sensitive = f.Sensitive || int(f.Size()) > e.room
	if !f.Sensitive {
		e.room -= int(f.Size())
	}
	_ = e.table.WriteField(f) // It fails only if our Write does.
}

func (e *Encoder) encodeLines(lines message.Fields) {
	for learnt := 0; len(lines) > 0; {
		end := bytes.IndexByte(lines, '\n') + 1
		f, ok := e.lines[string(lines[:end])]
		if !ok {
			f = e.convert(lines[:end])
			// A block with more lines than can be remembered would push out its own.
			learnt += lineMemory(end)
			if e.warm && learnt <= knownLinesSize/4 {
				e.learn(lines[:end], f)
			}
		}
		if f.Name != "" {
			e.write(f)
		}
		lines = lines[end:]
	}
}

// convert returns a field line as it is to be sent.
func (e *Encoder) convert(line message.Fields) hpack.HeaderField {
	name, value, _ := line.Cut()
	f := hpack.HeaderField{Name: strings.ToLower(string(name)), Value: string(value)}
	switch {
	case f.Name == "te" && e.Scheme != "" && message.ListHas(value, "trailers"):
		f.Value = "trailers"
	case isConnectionField(f.Name) || f.Name == "te" || f.Name == "content-length":
		f = hpack.HeaderField{}
	case e.Scheme != "":
		f.Sensitive = !isHarmless(f.Name)
	default:
		f.Sensitive = looksSecret(f.Name)
	}
	return f
}

// lineMemory returns what it takes to remember a line of the given length.
func lineMemory(length int) int {
	const entrySize = 64 // in the map
	return 2*length + entrySize
}

// learn remembers what a line was converted to.
func (e *Encoder) learn(line message.Fields, f hpack.HeaderField) {
	size := lineMemory(len(line))
	if e.lines == nil {
		e.lines = map[string]hpack.HeaderField{}
	}
	e.linesSize += size
	if e.linesSize > knownLinesSize {
		clear(e.lines)
		e.linesSize = size
	}
	e.lines[string(line)] = f
}
