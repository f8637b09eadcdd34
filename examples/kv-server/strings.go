package main

import (
	"math"
	"strconv"
)

func (c *client) get(args [][]byte) error {
	e := c.server.store.find(args[0])
	if e != nil && e.list != nil {
		return errWrongType
	}
	c.sendValue(e)
	return nil
}

func (c *client) sendValue(e *entry) {
	if e == nil {
		c.sendNull(nullBulk)
	} else {
		c.sendBulk(e.value)
	}
}

func (c *client) set(args [][]byte) error {
	store, key := c.server.store, args[0]
	opts, err := parseSetOptions(args[2:])
	if err != nil {
		return err
	}
	deadline, err := opts.deadline(store)
	if err != nil {
		return err
	}
	e := store.find(key)
	var old *entry
	if opts.get && e != nil {
		if e.list != nil {
			return errWrongType
		}
		old = &entry{value: e.value}
	}
	if opts.nx && e != nil || opts.xx && e == nil {
		c.sendValue(old)
		return nil
	}
	if e, err = store.setString(e, key, args[1]); err != nil {
		return err
	}
	if opts.expiry != keepTTL {
		store.setDeadline(e, deadline)
	}
	if opts.get {
		c.sendValue(old)
	} else {
		c.send(okReply)
	}
	return nil
}

// An expiryOption is one of the options of SET that exclude each other.
type expiryOption int

const (
	noExpiry expiryOption = iota
	keepTTL
	inSeconds
	inMillis
	atSecond
	atMilli
)

var expiryOptions = map[string]expiryOption{
	"keepttl": keepTTL, "ex": inSeconds, "px": inMillis, "exat": atSecond, "pxat": atMilli,
}

type setOptions struct {
	nx, xx, get bool
	expiry      expiryOption
	time        []byte // the argument of expiry
}

func parseSetOptions(args [][]byte) (opts setOptions, err error) {
	var buf [maxKeyword]byte
	for i := 0; i < len(args); i++ {
		switch name := keyword(&buf, args[i]); string(name) {
		case "nx":
			opts.nx = true
		case "xx":
			opts.xx = true
		case "get":
			opts.get = true
		default:
			expiry, known := expiryOptions[string(name)]
			if !known || opts.expiry != noExpiry && opts.expiry != expiry {
				return opts, errSyntax
			}
			if opts.expiry = expiry; expiry != keepTTL {
				if i++; i == len(args) {
					return opts, errSyntax
				}
				opts.time = args[i]
			}
		}
	}
	if opts.nx && opts.xx {
		return opts, errSyntax
	}
	return opts, nil
}

// deadline returns 0 if the options give none.
func (o setOptions) deadline(s *store) (int64, error) {
	if o.expiry == noExpiry || o.expiry == keepTTL {
		return 0, nil
	}
	n, ok := parseInt(o.time)
	if !ok {
		return 0, errNotInteger
	}
	base, unit := int64(0), int64(1)
	if o.expiry == inSeconds || o.expiry == inMillis {
		base = s.now()
	}
	if o.expiry == inSeconds || o.expiry == atSecond {
		unit = second
	}
	deadline, ok := addTime(base, n, unit)
	if !ok || n <= 0 {
		return 0, errExpireTime("set")
	}
	return deadline, nil
}

func (c *client) incr(args [][]byte) error {
	store, key := c.server.store, args[0]
	var n int64
	e := store.find(key)
	if e != nil {
		var ok bool
		switch n, ok = parseInt(e.value); {
		case e.list != nil:
			return errWrongType
		case !ok:
			return errNotInteger
		case n == math.MaxInt64:
			return errOverflow
		}
	}
	var digits [20]byte
	if _, err := store.setString(e, key, strconv.AppendInt(digits[:0], n+1, 10)); err != nil {
		return err
	}
	c.sendInt(n + 1)
	return nil
}
