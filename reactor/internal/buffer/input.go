package buffer

// Input holds, in one piece, bytes that have arrived and have not been used yet.
// Appending and discarding cost amortised time in proportion to the new bytes alone.
// The zero value is empty.
type Input struct {
	held *chunk
}

// Len returns the number of bytes held.
func (in *Input) Len() int {
	if in.held == nil {
		return 0
	}
	return len(in.held.data) - in.held.start
}

// Cap returns the memory that they take up.
func (in *Input) Cap() int {
	if in.held == nil {
		return 0
	}
	return cap(in.held.data)
}

// Bytes returns what is held. It is valid until the next Append or Discard.
func (in *Input) Bytes() []byte {
	if in.held == nil {
		return nil
	}
	return in.held.bytes()
}

// Append adds a copy of data.
func (in *Input) Append(p *Pool, data []byte) {
	if len(data) == 0 {
		return
	}
	if in.held == nil || in.held.room() < len(data) {
		in.move(p, in.Len()+max(len(data), in.Len()))
	}
	in.held.data = append(in.held.data, data...)
}

// Discard drops the first n bytes, and gives up memory that the rest does not need.
func (in *Input) Discard(p *Pool, n int) {
	if n == 0 {
		return
	}
	in.held.start += n
	switch left := in.Len(); {
	case left == 0:
		in.release(p)
		in.held = nil
	case classOf(left)+3 <= classOf(cap(in.held.data)):
		in.move(p, left)
	}
}

func (in *Input) move(p *Pool, size int) {
	c := p.get(size)
	if in.held != nil {
		c.data = append(c.data, in.held.bytes()...)
		in.release(p)
	}
	in.held = c
}

func (in *Input) release(p *Pool) {
	if p.GuardInput {
		Spoil(in.held.data)
		p.InUse.Add(-int64(cap(in.held.data)))
		return
	}
	p.put(in.held)
}

// Spoil overwrites data, so that a use which comes too late stands out.
func Spoil(data []byte) {
	for i := range data {
		data[i] = 0xDD
	}
}
