package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor/daemon"
)

const maxLoops = 4096

// options are the flags that serve and proxy share.
type options struct {
	addr      string
	inspect   string
	cert, key string
	accessLog string
	balancers networks
	loops     count
	http2     bool
	maxMemory *int64
}

// parseOptions adds the shared flags to a command's own, and parses them all.
func parseOptions(flags *flag.FlagSet, args []string, help string, stdout io.Writer) (*options, error) {
	o := &options{loops: 1, maxMemory: daemon.MemoryFlag(flags)}
	flags.StringVar(&o.addr, "addr", "127.0.0.1:8080", "listen on `HOST:PORT`, unless systemd passes a socket; port 0 picks a free one")
	flags.StringVar(&o.cert, "cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`; SIGHUP reloads it")
	flags.StringVar(&o.key, "key", "", "the PEM `FILE` with the private key for -cert")
	flags.StringVar(&o.accessLog, "access-log", "", "add a line for each request to this `FILE`, or to stdout for -; SIGHUP reopens it")
	flags.Var(&o.balancers, "proxy-protocol", "expect a PROXY header from the load balancers in this `CIDR`; may repeat")
	flags.BoolVar(&o.http2, "http2", true, "speak HTTP/2 to the clients that choose it; -http2=false turns that off")
	flags.Var(&o.loops, "loops", "run `N` loops on the one port, to use that many cores")
	flags.StringVar(&o.inspect, "inspect", "", "serve a live page, a trace and metrics of the loops on `HOST:PORT`")
	if err := parseFlags(flags, args, help, stdout); err != nil {
		return nil, err
	}
	switch {
	case o.addr == "": // It would mean every interface, which an unset variable must not.
		return nil, usageError{errors.New("-addr is empty; it must be HOST:PORT")}
	case o.loops > maxLoops:
		return nil, usageError{fmt.Errorf("-loops must be from 1 to %d", maxLoops)}
	case (o.cert == "") != (o.key == ""):
		return nil, usageError{errors.New("-cert and -key must be given together")}
	}
	return o, nil
}

func (o *options) scheme() string {
	if o.cert == "" {
		return "http"
	}
	return "https"
}

// A count is a flag's positive decimal number.
type count int64

func (c *count) String() string { return strconv.FormatInt(int64(*c), 10) }

func (c *count) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return errors.New("it must be a whole number, at least 1, with no unit")
	}
	*c = count(n)
	return nil
}

// networks collects a flag's networks and single addresses, which commas may separate.
type networks []netip.Prefix

func (n *networks) String() string { return fmt.Sprint(*n) }

func (n *networks) Set(text string) error {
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
