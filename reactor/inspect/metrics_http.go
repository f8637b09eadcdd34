package inspect

import (
	"github.com/evloop/evloop/reactor/internal/httpstats"
)

// requests writes the numbers of the loops' HTTP servers.
func (e *exposition) requests(loops []*scrape) {
	e.family("http_requests_total", "counter", "HTTP requests that have ended, by route and class of status.")
	for _, s := range loops {
		for _, route := range s.routes {
			for class, name := range httpstats.Classes {
				e.sample(s, "", label("route", route.Name)+label("class", name), float64(route.Classes[class]))
			}
		}
	}
	e.family("http_request_duration_seconds", "histogram", "Time from the first byte of a request to the end of its reply.")
	for _, s := range loops {
		for _, route := range s.routes {
			e.histogram(s, label("route", route.Name), httpstats.Bounds[:], route.Buckets[:], route.Seconds)
		}
	}
}

// upstreams writes the numbers of the loops' proxies.
func (e *exposition) upstreams(loops []*scrape) {
	each := func(write func(s *scrape, labels string, u httpstats.UpstreamStats)) {
		for _, s := range loops {
			for _, u := range s.upstreams {
				write(s, label("upstream", u.Name), u)
			}
		}
	}
	e.family("upstream_state", "gauge", "1 for the state that an upstream is in, and 0 for the others.")
	each(func(s *scrape, labels string, u httpstats.UpstreamStats) {
		for _, state := range httpstats.States {
			value := 0.0
			if state == u.State {
				value = 1
			}
			e.sample(s, "", labels+label("state", state), value)
		}
	})
	e.family("upstream_load", "gauge", "Requests, streams and upgraded connections that an upstream has now.")
	each(func(s *scrape, labels string, u httpstats.UpstreamStats) { e.sample(s, "", labels, float64(u.Load)) })
	e.family("upstream_failures_total", "counter", "Failures of an upstream.")
	each(func(s *scrape, labels string, u httpstats.UpstreamStats) {
		e.sample(s, "", labels, float64(u.Failures))
	})
}
