package main

import (
	"errors"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/daemon"
	"github.com/evloop/evloop/reactor/http1"
)

const (
	maxLoops    = 4096
	defaultAddr = "127.0.0.1:8080"
)

// options are a command's flags. They do not change once they have been checked: a reload makes new ones.
type options struct {
	flags *flagSet

	addrs       []address
	certs, keys []string
	balancers   networks
	trusted     networks
	http2       bool
	maxBody     count

	headerTimeout, bodyTimeout, writeTimeout, idleTimeout duration
	grace                                                 duration

	accessLog string
	jsonLog   bool

	// A reload cannot change these.
	loops     count
	maxMemory *int64
	inspect   string

	gateway gatewayOptions // only for proxy
}

// newOptions defines the flags that serve and proxy share.
func newOptions(command string) *options {
	f := newFlagSet(command)
	o := &options{flags: f, loops: 1, maxMemory: daemon.MemoryFlag(f.FlagSet)}
	f.each("addr", "listen on `HOST:PORT`, unless systemd passes sockets; http://HOST:PORT has no TLS even with -cert", o.addAddr)
	f.Lookup("addr").DefValue = `"` + defaultAddr + `"`
	f.each("cert", "serve HTTPS with the certificate chain in this PEM `FILE`, which SIGHUP reloads", appendTo(&o.certs))
	f.each("key", "the PEM `FILE` with the private key for -cert", appendTo(&o.keys))
	f.each("proxy-protocol", "expect a PROXY header from the load balancers in this `CIDR`", o.balancers.add)
	f.each("trust", "believe the X-Forwarded-* headers of the clients in this `CIDR`", o.trusted.add)
	f.BoolVar(&o.http2, "http2", true, "speak HTTP/2 to the clients that choose it; -http2=false turns that off")
	f.StringVar(&o.accessLog, "access-log", "", "add a line for each request to this `FILE`, or to stdout for -; SIGHUP reopens it")
	f.Func("access-log-format", "the access log's `FORMAT`: combined or json (default combined)", o.setLogFormat)
	f.Var(&o.loops, "loops", "run `N` loops on the one port, to use that many cores")
	f.StringVar(&o.inspect, "inspect", "", "serve a live page, a trace and metrics of the loops on `HOST:PORT`")
	f.duration(&o.headerTimeout, "header-timeout", 10*time.Second, "the `TIME` for a request's header; 0 for no limit")
	f.duration(&o.bodyTimeout, "body-timeout", 30*time.Second, "the `TIME` that an upload may stall; 0 for no limit")
	f.duration(&o.writeTimeout, "write-timeout", 30*time.Second, "the `TIME` that a client may take none of a reply; 0 for no limit")
	f.duration(&o.idleTimeout, "idle-timeout", 75*time.Second, "the `TIME` that a connection is kept with no request; 0 for no limit")
	f.duration(&o.grace, "grace", 5*time.Second, "the `TIME` that requests in flight have after SIGINT or SIGTERM")
	return o
}

func (f *flagSet) duration(d *duration, name string, standard time.Duration, usage string) {
	*d = duration(standard)
	f.Var(d, name, usage)
}

func appendTo(names *[]string) func(string) error {
	return func(name string) error {
		*names = append(*names, name)
		return nil
	}
}

func (o *options) setLogFormat(text string) error {
	format := strings.ToLower(strings.TrimSpace(text))
	if format != "combined" && format != "json" {
		return errors.New("it must be combined or json")
	}
	o.jsonLog = format == "json"
	return nil
}

// check follows the parsing of all flags.
func (o *options) check() error {
	f := o.flags
	if strings.Join(o.certs, "")+strings.Join(o.keys, "") == "" { // as from variables that are not set
		o.certs, o.keys = nil, nil
	}
	const unpaired = "-cert and -key must be given together, as often as each other"
	switch {
	case o.loops > maxLoops:
		return f.placeOf("loops").misuse("-loops must be from 1 to %d", maxLoops)
	case len(o.certs) > len(o.keys):
		return f.placeOf("cert").misuse(unpaired)
	case len(o.certs) < len(o.keys):
		return f.placeOf("key").misuse(unpaired)
	case f.given["access-log-format"] != nil && o.accessLog == "":
		return f.placeOf("access-log-format").misuse("-access-log-format needs -access-log")
	}
	return o.settleAddrs()
}

// checkReload names a flag that differs from the running server's, and would need a restart.
func (o *options) checkReload(running *options) error {
	for name, same := range map[string]bool{
		"loops": o.loops == running.loops, "max-memory": *o.maxMemory == *running.maxMemory, "inspect": o.inspect == running.inspect,
	} {
		if !same {
			return o.flags.placeOf(name).misuse("a change of -%s needs a restart", name)
		}
	}
	return nil
}

// configure puts the shared flags into a command's own Config.
func (o *options) configure(cfg *http1.Config) {
	cfg.DisableHTTP2, cfg.TrustedProxies = !o.http2, o.trusted
	cfg.HeaderTimeout, cfg.BodyTimeout = o.headerTimeout.limit(), o.bodyTimeout.limit()
	cfg.WriteTimeout, cfg.IdleTimeout = o.writeTimeout.limit(), o.idleTimeout.limit()
}
