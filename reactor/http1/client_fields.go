package http1

import (
	"iter"
	"slices"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Fields are the headers or trailers of a message, in the order and letter case in which they
// were sent. The case of a name that is looked up does not matter. The zero value has no
// fields, and a copy can be changed without changing the original.
type Fields struct {
	lines message.Fields // never written to, since copies share it

	encodingSet bool // the program has added a Content-Encoding, which so describes a body of its own
}

// Get returns the first value of a field, or "".
func (f Fields) Get(name string) string {
	value, _, _ := f.lines.Find(name)
	return string(value)
}

// Values returns the value of each line that has the name.
func (f Fields) Values(name string) (values []string) {
	for value, rest, ok := f.lines.Find(name); ok; value, rest, ok = rest.Find(name) {
		values = append(values, string(value))
	}
	return values
}

// All yields every name and value.
func (f Fields) All() iter.Seq2[string, string] { return f.lines.All() }

// Add adds a line. Control characters in the value become spaces, so it cannot split the
// message. An invalid name panics.
func (f *Fields) Add(name, value string) {
	f.lines = message.AppendUserField(slices.Clip(f.lines), name, value)
	f.encodingSet = f.encodingSet || message.EqualFold(name, "Content-Encoding")
}

// Set is Del and then Add.
func (f *Fields) Set(name, value string) {
	f.Del(name)
	f.Add(name, value)
}

// Del removes every line that has the name.
func (f *Fields) Del(name string) {
	if _, _, ok := f.lines.Find(name); ok {
		f.lines = slices.Clone(f.lines).Remove(name)
	}
}
