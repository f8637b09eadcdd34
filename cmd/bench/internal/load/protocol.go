//go:build linux

package load

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
)

// A Protocol says what a Pool sends and what must come back.
type Protocol interface {
	// open makes any handshake.
	open(c io.ReadWriter) error
	// request returns the bytes of a request, which the caller does not change.
	request(serial int) []byte
	// reply returns how much of input answers the request, or 0 if more must come.
	reply(serial int, input []byte) (used int, err error)
}

// plain is a protocol with no handshake.
type plain struct{}

func (plain) open(io.ReadWriter) error { return nil }

func unasked(input []byte) error { return fmt.Errorf("the server sent %.40q unasked", input) }

// variants is how many different messages are sent, so that a stale reply or
// another connection's shows. It is prime, so it divides no pool's size.
const variants = 251

// exact is a protocol whose replies are known to the byte.
type exact struct {
	plain
	requests, replies [variants][]byte
}

func (e *exact) request(serial int) []byte { return e.requests[serial%variants] }

func (e *exact) reply(serial int, input []byte) (int, error) {
	return expect(e.replies[serial%variants], input)
}

// expect returns the length of want once input is all of it.
func expect(want, input []byte) (int, error) {
	if !bytes.HasPrefix(want, input) {
		return 0, fmt.Errorf("wrong reply: got %d bytes, %.16x; want %d, %.16x", len(input), input, len(want), want)
	}
	if len(input) < len(want) {
		return 0, nil
	}
	return len(want), nil
}

// Echo sends size random bytes and expects them back.
func Echo(size int) Protocol {
	// Overlapping windows keep even large messages in the cache.
	noise := make([]byte, size+variants)
	rand.Read(noise)
	e := new(exact)
	for i := range variants {
		e.requests[i] = noise[i:][:size]
	}
	e.replies = e.requests
	return e
}

type hello struct {
	plain
	requests []byte
	depth    int
}

// Hello sends depth pipelined HTTP requests for / at a time, and expects
// "Hello, World!" with status 200 for each. They count as one request of the pool.
func Hello(depth int) Protocol {
	return hello{requests: bytes.Repeat([]byte(helloRequest), depth), depth: depth}
}

const helloRequest = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

func (h hello) request(int) []byte { return h.requests }

func (h hello) reply(_ int, input []byte) (used int, err error) {
	for range h.depth {
		n, err := helloReply(input[used:])
		if n == 0 {
			return 0, err
		}
		used += n
	}
	if used < len(input) {
		return 0, unasked(input[used:])
	}
	return used, nil
}

// helloReply returns the length of the reply that input starts with, or 0 if it is not whole.
func helloReply(input []byte) (int, error) {
	const status, gap, body = "HTTP/1.1 200 ", "\r\n\r\n", "Hello, World!"
	header, rest, whole := bytes.Cut(input, []byte(gap))
	rest = rest[:min(len(rest), len(body))]
	switch {
	case whole && (!bytes.HasPrefix(header, []byte(status)) || string(rest) != body[:len(rest)]):
		return 0, fmt.Errorf("wrong reply: %.200q", input)
	case len(rest) < len(body):
		return 0, nil
	}
	return len(header) + len(gap) + len(body), nil
}
