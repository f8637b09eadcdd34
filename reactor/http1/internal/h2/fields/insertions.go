package fields

import "slices"

// insertions are entries that the dynamic table has yet to be given. Some peers, such as nginx and HAProxy, have us
// insert the same fields with each message, and never refer to them. So that work is put off until the table is
// needed, and most of it is never done.
type insertions struct {
	entries []byte
	recent  int // where in entries the newest begin
	size    int // how much of a table those take
}

// add appends entries that take size bytes of a table. It forgets those that later ones are sure to push out of it.
func (in *insertions) add(entries []byte, size int) {
	in.entries = append(in.entries, entries...)
	in.size += size
	if in.size >= tableSize {
		in.entries = slices.Delete(in.entries, 0, in.recent)
		in.recent, in.size = len(in.entries), 0
	}
}

// appendInserted adds to dst the entries of a valid block that go into the table.
func appendInserted(dst, block []byte) []byte {
	for len(block) > 0 {
		entry, rest, _ := cutEntry(block)
		if isInserted(entry[0]) {
			dst = append(dst, entry...)
		}
		block = rest
	}
	return dst
}
