package client

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// An Endpoint is where an origin's connections go, and how they begin.
type Endpoint struct {
	Network, Addr string
	Secure        bool // with TLS, which also settles the protocol
	H2C           bool // with HTTP/2 from the start, and no TLS
}

// EndpointOf returns the endpoint of an http, https or h2c URL.
func EndpointOf(u *url.URL) (Endpoint, error) {
	e, port := Endpoint{Network: "tcp", Secure: u.Scheme == "https", H2C: u.Scheme == "h2c"}, "80"
	switch {
	case e.Secure:
		port = "443"
	case u.Scheme != "http" && !e.H2C:
		return e, errors.New("the URL must begin with http://, https:// or h2c://")
	}
	if u.Hostname() == "" {
		return e, errors.New("the URL has no host")
	}
	port = cmp.Or(u.Port(), port)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return e, errors.New("the port must be from 1 to 65535")
	}
	host := u.Hostname()
	if !strings.Contains(host, "%") { // A zone is the name of an interface, in which case matters.
		host = strings.ToLower(host)
	}
	e.Addr = net.JoinHostPort(host, port)
	return e, nil
}

// HostOf returns u's Host header, in which the zone of an IPv6 address has no place.
func HostOf(u *url.URL) string {
	addr, zone, _ := strings.Cut(u.Host, "%")
	if end := strings.LastIndexByte(zone, ']'); end >= 0 {
		return addr + zone[end:]
	}
	return u.Host
}

// ParseURL is [url.Parse] with an error that does not quote the URL, which may have a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	return u, cmp.Or(errors.Unwrap(err), err)
}

// An Origin is a server, and a client's connections to it.
type Origin struct {
	client      *Client
	at          Endpoint
	closed      bool
	forgettable bool // it is one that calls share

	general   pool
	http1Only pool // for requests that need HTTP/1.1, such as upgrades, if general may speak HTTP/2
}

// NewOrigin returns an origin that shares no connection with any other.
func (c *Client) NewOrigin(at Endpoint) *Origin {
	o := &Origin{client: c, at: at}
	o.general.init(o, at.H2C || at.Secure && !c.cfg.DisableHTTP2)
	o.http1Only.init(o, false)
	return o
}

// originAt returns the origin that calls share for at.
func (c *Client) originAt(at Endpoint) *Origin {
	o := c.origins[at]
	if o == nil {
		o = c.NewOrigin(at)
		o.forgettable = true
		c.origins[at] = o
	}
	return o
}

// forgetSoon has the client forget an origin of calls whose last connection has gone. It waits for the end of the
// callback, in which a request may be sent again.
func (o *Origin) forgetSoon() {
	if o.forgettable && o.unused() {
		o.client.loop.NextTick(func() {
			if o.unused() && o.client.origins[o.at] == o {
				delete(o.client.origins, o.at)
			}
		})
	}
}

func (o *Origin) unused() bool { return o.general.unused() && o.http1Only.unused() }

// Send starts t, which must be idle. If it returns nil, t's receiver is told the outcome.
func (o *Origin) Send(t *Trip) error {
	t.refusals, t.repeated, t.needsHTTP1 = refusals{}, false, false
	t.pool = o.poolFor(t)
	return t.pool.send(t)
}

func (o *Origin) poolFor(t *Trip) *pool {
	if (t.Head.Upgrades || t.needsHTTP1) && o.general.mayShare {
		return &o.http1Only
	}
	return &o.general
}

// Close closes the idle connections now, and the others when their requests have finished. Requests that are
// waiting, or are sent later, are still served, and leave no connection open.
func (o *Origin) Close() {
	o.closed = true
	o.general.retireAll()
	o.http1Only.retireAll()
}
