// Package chain joins the writers of a reply's filters, so that the body passes through one after another.
package chain

import (
	"errors"
	"io"
)

// A Chain is a writer that is made of several. Its zero value has none.
type Chain struct {
	writers []io.WriteCloser // in the order in which the body passes them
	last    *Link            // what the last of them writes to
}

// Add puts writer, which writes to out, at the end of the chain.
func (c *Chain) Add(writer io.WriteCloser, out *Link) {
	if c.last != nil {
		c.last.to = writer
	}
	c.writers, c.last = append(c.writers, writer), out
}

// Empty reports whether no writer has been added.
func (c *Chain) Empty() bool { return c.last == nil }

// End says where the output of the last writer goes. It comes before the first Write.
func (c *Chain) End(to io.Writer) { c.last.to = to }

// Write gives p to the first writer.
func (c *Chain) Write(p []byte) (int, error) { return c.writers[0].Write(p) }

// Flush flushes, in order, each writer that has such a method.
func (c *Chain) Flush() error {
	for _, writer := range c.writers {
		if flusher, ok := writer.(interface{ Flush() error }); ok {
			if err := flusher.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close closes each writer, in order.
func (c *Chain) Close() error {
	for _, writer := range c.writers {
		if err := writer.Close(); err != nil {
			return err
		}
	}
	return nil
}

// A Link is what one writer writes to. Where that leads is known only when the later filters have seen the head.
type Link struct{ to io.Writer }

var errEarlyWrite = errors.New("http1: a filter wrote before it had returned its writer")

func (l *Link) Write(p []byte) (int, error) {
	if l.to == nil {
		return 0, errEarlyWrite
	}
	return l.to.Write(p)
}
