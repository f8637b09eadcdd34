package main

import (
	"strconv"
	"strings"
)

const (
	crlf      = "\r\n"
	okReply   = "+OK\r\n"
	nullBulk  = "$-1\r\n"
	nullArray = "*-1\r\n"
	null      = "_\r\n" // RESP3's, for both
)

// A replyError is an error in the words that the client gets, which start with its kind.
type replyError string

func (e replyError) Error() string { return string(e) }

// Clients match on these texts, so they are Redis's wherever it has one.
const (
	errSyntax          replyError = "ERR syntax error"
	errNotInteger      replyError = "ERR value is not an integer or out of range"
	errOverflow        replyError = "ERR increment or decrement would overflow"
	errWrongType       replyError = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errOutOfMemory     replyError = "OOM command not allowed when used memory > 'maxmemory'."
	errTimeoutSyntax   replyError = "ERR timeout is not a float or out of range"
	errTimeoutNegative replyError = "ERR timeout is negative"
	errTimeoutRange    replyError = "ERR timeout is out of range"
	errExpireNX        replyError = "ERR NX and XX, GT or LT options at the same time are not compatible"
	errExpireGTLT      replyError = "ERR GT and LT options at the same time are not compatible"
	errNoSuchDatabase  replyError = "ERR DB index is out of range"
	errProtocolSyntax  replyError = "ERR Protocol version is not an integer or out of range"
	errNoProtocol      replyError = "NOPROTO unsupported protocol version"
	errWrongUser       replyError = "WRONGPASS invalid username-password pair or user is disabled."
	errNameSyntax      replyError = "ERR Client names cannot contain spaces, newlines or special characters."
	errNameSize        replyError = "ERR Client names cannot be longer than 1024 bytes."

	// These end the connection.
	errTooManyClients replyError = "ERR max number of clients reached"
	errArrayLength    replyError = "ERR Protocol error: invalid multibulk length"
	errBulkLength     replyError = "ERR Protocol error: invalid bulk length"
	errBulkEnding     replyError = "ERR Protocol error: bulk string is longer than its length"
	errRequestSize    replyError = "ERR Protocol error: too big request"
	errInlineSize     replyError = "ERR Protocol error: too big inline request"
	errQuotes         replyError = "ERR Protocol error: unbalanced quotes in request"
	errTruncated      replyError = "ERR Protocol error: input ended in the middle of a request"
)

func errArity(command string) error {
	return replyError("ERR wrong number of arguments for '" + command + "' command")
}

func errExpireTime(command string) error {
	return replyError("ERR invalid expire time in '" + command + "' command")
}

// oneLine keeps a client's text in an error from passing for a further reply.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// The loop joins these small writes into one system call. A write fails only on a connection
// that has closed, which OnClose deals with, so most callers need not look.

func (c *client) send(reply string) (open bool) {
	_, err := c.conn.WriteString(reply)
	return err == nil
}

func (c *client) fail(err error) { c.send("-" + oneLine.Replace(err.Error()) + crlf) }

func (c *client) sendInt(n int64) { c.sendHeader(':', n) }

func (c *client) sendArray(length int) { c.sendHeader('*', int64(length)) }

func (c *client) sendBulk(s string) (open bool) {
	c.sendHeader('$', int64(len(s)))
	c.send(s)
	return c.send(crlf)
}

func (c *client) sendBulks(items ...string) {
	for _, s := range items {
		c.sendBulk(s)
	}
}

// RESP3 has types of its own for these four, which RESP2 makes of arrays and bulk strings.

func (c *client) sendNull(inRESP2 string) {
	if c.resp3 {
		c.send(null)
	} else {
		c.send(inRESP2)
	}
}

func (c *client) sendMap(pairs int) {
	if c.resp3 {
		c.sendHeader('%', int64(pairs))
	} else {
		c.sendArray(2 * pairs)
	}
}

func (c *client) sendPush(length int) {
	if c.resp3 {
		c.sendHeader('>', int64(length))
	} else {
		c.sendArray(length)
	}
}

func (c *client) sendText(s string) {
	if c.resp3 {
		c.sendHeader('=', int64(len("txt:")+len(s)))
		c.send("txt:" + s + crlf)
	} else {
		c.sendBulk(s)
	}
}

func (c *client) sendHeader(kind byte, n int64) {
	line := strconv.AppendInt(append(c.server.header[:0], kind), n, 10)
	_, _ = c.conn.Write(append(line, crlf...))
}
