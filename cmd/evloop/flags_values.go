package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// A count is a flag's positive decimal number.
type count int64

func (c *count) String() string { return strconv.FormatInt(int64(*c), 10) }

func (c *count) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 1 {
		return errors.New("it must be a whole number, at least 1, with no unit")
	}
	*c = count(n)
	return nil
}

// A duration is a flag's length of time, which is not negative.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || parsed < 0 {
		return errors.New("it must be a time with its unit, such as 500ms, 30s or 2m")
	}
	*d = duration(parsed)
	return nil
}

// limit returns d as a timeout of package http1, where a negative one is off. For a flag, 0 is.
func (d duration) limit() time.Duration {
	if d == 0 {
		return -1
	}
	return time.Duration(d)
}

// networks collects a flag's networks and single addresses, which commas may separate.
type networks []netip.Prefix

func (n *networks) add(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		network, err := netip.ParsePrefix(item)
		if ip, ipErr := netip.ParseAddr(item); ipErr == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return fmt.Errorf("%q is neither a network, such as 10.0.0.0/8, nor an IP address", item)
		}
		*n = append(*n, network)
	}
	return nil
}
