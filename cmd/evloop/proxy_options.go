package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/http1"
)

// gatewayOptions are the flags that only proxy has.
type gatewayOptions struct {
	files  []string
	routes routeTable
	all    routeRules // those that name no route

	redirect, compress                              bool
	connectTimeout, upstreamTimeout, healthInterval duration

	// pending are the flags that refer to routes, which may be given later.
	pending []pendingFlag
}

type pendingFlag struct {
	name  string
	at    place
	apply func() error
}

// routeRules are what flags can say of one route, or of all.
type routeRules struct {
	health, sticky               string
	strip                        bool
	replyHeaders, requestHeaders []header
}

func (g *gatewayOptions) define(f *flagSet) {
	f.each("config", "read more flags from this `FILE`, one to a line, and again at SIGHUP", func(name string) error {
		if f.here != "" {
			return errors.New("it must be on the command line")
		}
		g.files = append(g.files, name)
		return nil
	})
	f.each("to", "pass requests on to the server at this `URL`", func(to string) error { return g.routes.add("/="+to, f.here) })
	f.each("route", "pass on those for `[HOST]/PREFIX=URL` elsewhere", func(text string) error { return g.routes.add(text, f.here) })

	later := func(name, usage string, apply func(text string) error) {
		f.each(name, usage, func(text string) error {
			g.pending = append(g.pending, pendingFlag{name, f.here, func() error { return apply(strings.TrimSpace(text)) }})
			return nil
		})
	}
	later("strip", "take the prefix of this `ROUTE` off the path that its servers get", g.setStrip)
	later("weight", "give the server of `URL=N` N times the usual share", g.setWeight)
	later("health", "check each server with a GET of `[ROUTE=]PATH`", g.setHealth)
	later("sticky", "keep a client with one server by `[ROUTE=]KEY`: ip, cookie:NAME or header:NAME", g.setSticky)
	later("header", "set `[ROUTE=]NAME:VALUE` on replies; no value removes it", g.addReplyHeader)
	later("request-header", "set `[ROUTE=]NAME:VALUE` on the requests that are passed on; no value removes it", g.addRequestHeader)

	f.BoolVar(&g.redirect, "redirect-https", false, "redirect requests that came without TLS to HTTPS")
	f.BoolVar(&g.compress, "compress", false, "compress text with gzip for the clients that accept it")
	f.duration(&g.healthInterval, "health-interval", 5*time.Second, "the `TIME` from one health check to the next")
	f.duration(&g.connectTimeout, "connect-timeout", 10*time.Second, "the `TIME` for connecting to a server")
	f.duration(&g.upstreamTimeout, "upstream-timeout", time.Minute, "the `TIME` that a server may be silent; 0 for no limit")
}

// check follows the parsing of all flags.
func (g *gatewayOptions) check(o *options) error {
	f := o.flags

	switch {
	case len(g.routes) == 0:
		return usageError{errors.New("-to is required: the URL of the server to pass requests on to")}
	case g.redirect && len(o.certs) == 0 && len(o.trusted) == 0:
		return f.placeOf("redirect-https").misuse("-redirect-https needs -cert and -key, or else -trust for a balancer that has them")
	case g.redirect && !slices.ContainsFunc(o.addrs, func(a address) bool { return a.scheme == "http" }):
		return f.placeOf("redirect-https").misuse("-redirect-https needs an address without TLS; with -cert, write it as -addr http://:80")
	case g.connectTimeout == 0:
		return f.placeOf("connect-timeout").misuse("-connect-timeout must be more than 0")
	case g.healthInterval == 0:
		return f.placeOf("health-interval").misuse("-health-interval must be more than 0")
	}
	for _, p := range g.pending {
		if err := p.apply(); err != nil {
			return p.at.misuse("-%s: %v", p.name, err)
		}
	}
	for _, r := range g.routes {
		r.health, r.sticky = cmp.Or(r.health, g.all.health), cmp.Or(r.sticky, g.all.sticky)
		r.requestHeaders = slices.Concat(g.all.requestHeaders, r.requestHeaders)
	}
	return nil
}

var errOnlyOnce = errors.New("it may be given only once for all routes, and once for each")

// namesRoute matches a value that begins with ROUTE=. No header's name has a slash, and no route has a query.
var namesRoute = regexp.MustCompile(`^((?:[^/:=\s]*|\[[^]]*])/[^=?]*)=(.*)$`)

// rulesFor returns the rules that a flag's value is for, and the rest of the value.
func (g *gatewayOptions) rulesFor(text string, needsUpstreams bool) (*routeRules, string, error) {
	match := namesRoute.FindStringSubmatch(text)
	if match == nil {
		return &g.all, text, nil
	}
	rules, err := g.rulesOf(match[1], needsUpstreams)
	return rules, strings.TrimSpace(match[2]), err
}

func (g *gatewayOptions) rulesOf(route string, needsUpstreams bool) (*routeRules, error) {
	s, err := parseScope(route)
	if err != nil {
		return nil, err
	}
	switch i, found := g.routes.search(s); {
	case !found:
		return nil, fmt.Errorf("there is no route %s; write it as -route does", s)
	case needsUpstreams && g.routes[i].folder.dir != "":
		return nil, fmt.Errorf("the route %s is to a folder, and this flag is for servers", s)
	default:
		return &g.routes[i].routeRules, nil
	}
}

func (g *gatewayOptions) setStrip(route string) error {
	rules, err := g.rulesOf(route, false) // A folder's prefix is taken off in any case.
	if err == nil {
		rules.strip = true
	}
	return err
}

func (g *gatewayOptions) setWeight(text string) error {
	at := strings.LastIndexByte(text, '=')
	if at < 0 {
		return errors.New("it must be URL=N")
	}
	var weight count
	if err := weight.Set(text[at+1:]); err != nil {
		return err
	}
	weighted := http1.Upstream{URL: strings.TrimSpace(text[:at]), Weight: int(min(weight, 1<<30))}
	found := false
	for _, r := range g.routes {
		for i, u := range r.upstreams {
			switch {
			case !strings.EqualFold(strings.TrimSuffix(u.URL, "/"), strings.TrimSuffix(weighted.URL, "/")):
			case u.Weight != 0:
				return fmt.Errorf("%s has a weight already", u.URL)
			default:
				r.upstreams[i].Weight, found = weighted.Weight, true
			}
		}
	}
	if !found {
		return fmt.Errorf("no -to or -route has the URL %s", weighted.URL)
	}
	return weighted.Validate()
}

func (g *gatewayOptions) setHealth(text string) error {
	rules, path, err := g.rulesFor(text, true)
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf("%q must be a path that begins with a slash, such as /healthz", path)
	case rules.health != "":
		return errOnlyOnce
	}
	rules.health = path
	return nil
}

func (g *gatewayOptions) setSticky(text string) error {
	rules, key, err := g.rulesFor(text, true)
	switch {
	case err != nil:
		return err
	case stickyKey(key) == nil:
		return fmt.Errorf("%q must be ip, cookie:NAME or header:NAME", key)
	case rules.sticky != "":
		return errOnlyOnce
	}
	rules.sticky = key
	return nil
}

func (g *gatewayOptions) addReplyHeader(text string) error {
	rules, line, err := g.rulesFor(text, false)
	if err == nil {
		rules.replyHeaders, err = appendHeader(rules.replyHeaders, line)
	}
	return err
}

func (g *gatewayOptions) addRequestHeader(text string) error {
	rules, line, err := g.rulesFor(text, true)
	if err == nil {
		rules.requestHeaders, err = appendHeader(rules.requestHeaders, line)
	}
	return err
}
