package main

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A command replies, or returns the error to reply with. Its arguments do not include its name,
// and are valid only during the call.
type command struct {
	run              func(c *client, args [][]byte) error
	minArgs, maxArgs int
	whileSubscribed  bool
}

var commands = map[string]*command{
	"get":         {(*client).get, 1, 1, false},
	"set":         {(*client).set, 2, maxArgs, false},
	"incr":        {(*client).incr, 1, 1, false},
	"del":         {(*client).del, 1, maxArgs, false},
	"expire":      {(*client).expire, 2, maxArgs, false},
	"ttl":         {(*client).ttl, 1, 1, false},
	"rpush":       {(*client).rpush, 2, maxArgs, false},
	"blpop":       {(*client).blpop, 2, maxArgs, false},
	"publish":     {(*client).publish, 2, 2, false},
	"subscribe":   {(*client).subscribe, 1, maxArgs, true},
	"unsubscribe": {(*client).unsubscribe, 0, maxArgs, true},
	"ping":        {(*client).ping, 0, 1, true},
	"echo":        {(*client).echo, 1, 1, false},
	"hello":       {(*client).hello, 0, maxArgs, false},
	"info":        {(*client).info, 0, maxArgs, false},
	"client":      {(*client).clientCommand, 1, maxArgs, false},
	"select":      {(*client).selectDatabase, 1, 1, false},
	"config":      {(*client).config, 1, maxArgs, false},
	"quit":        {(*client).quit, 0, maxArgs, true},

	// Any web page can make a browser post to loopback, and the lines of the body would run as commands.
	"post":  {(*client).hangUp, 0, maxArgs, true},
	"host:": {(*client).hangUp, 0, maxArgs, true},
}

// maxQuoted is how much of a client's text an error repeats.
const maxQuoted = 128

func (c *client) execute(request [][]byte) {
	var buf [maxKeyword]byte
	name, args := keyword(&buf, request[0]), request[1:]
	var err error
	switch cmd := commands[string(name)]; {
	case cmd == nil:
		err = errUnknownCommand(request[0], args)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		err = errArity(string(name))
	case c.onlyListens() && !cmd.whileSubscribed:
		err = replyError("ERR Can't execute '" + string(name) +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	default:
		err = cmd.run(c, args)
	}
	if err != nil {
		c.fail(err)
	}
}

// maxKeyword is longer than the name of any command or option.
const maxKeyword = 16

// keyword returns the start of word in lower case, in buf.
func keyword(buf *[maxKeyword]byte, word []byte) []byte {
	lower := buf[:copy(buf[:], word)]
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b - 'A' + 'a'
		}
	}
	return lower
}

func errUnknownCommand(name []byte, args [][]byte) error {
	var quoted []byte
	for _, arg := range args {
		if len(quoted) >= maxQuoted {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", clip(arg, maxQuoted-len(quoted)))
	}
	return replyError(fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", clip(name, maxQuoted), quoted))
}

func clip(text []byte, size int) []byte { return text[:min(len(text), size)] }

func (c *client) ping(args [][]byte) error {
	switch {
	case c.onlyListens():
		c.sendArray(2)
		c.sendBulk("pong")
		c.sendBulk(string(slices.Concat(args...)))
	case len(args) == 1:
		return c.echo(args)
	default:
		c.send("+PONG\r\n")
	}
	return nil
}

func (c *client) echo(args [][]byte) error {
	c.sendBulk(string(args[0]))
	return nil
}

// selectDatabase accepts the only database, which some clients ask for as they connect.
func (c *client) selectDatabase(args [][]byte) error {
	switch index, ok := parseInt(args[0]); {
	case !ok:
		return errNotInteger
	case index != 0:
		return errNoSuchDatabase
	}
	c.send(okReply)
	return nil
}

// config has GET alone, with which redis-benchmark asks whether data is saved.
func (c *client) config(args [][]byte) error {
	var buf [maxKeyword]byte
	if string(keyword(&buf, args[0])) != "get" {
		return replyError(fmt.Sprintf("ERR unknown subcommand '%s'. Only CONFIG GET is supported.", clip(args[0], maxQuoted)))
	}
	if len(args) < 2 {
		return errArity("config|get")
	}
	var found []string
	for _, setting := range [][]string{
		{"save", ""},
		{"appendonly", "no"},
		{"maxmemory", strconv.FormatInt(c.server.limits.data, 10)},
	} {
		if slices.ContainsFunc(args[1:], func(pattern []byte) bool {
			matched, _ := path.Match(strings.ToLower(string(pattern)), setting[0]) // A bad pattern matches nothing.
			return matched
		}) {
			found = append(found, setting...)
		}
	}
	c.sendMap(len(found) / 2)
	c.sendBulks(found...)
	return nil
}

func (c *client) quit([][]byte) error {
	c.send(okReply)
	c.conn.Close()
	return nil
}

func (c *client) hangUp([][]byte) error {
	c.conn.Close()
	return nil
}
