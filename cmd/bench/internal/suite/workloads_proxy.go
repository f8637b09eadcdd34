//go:build linux

package suite

import (
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

func proxyWorkloads() []workload {
	copier := goPeer("io.Copy", "iocopy").with("-to", upstream)
	relays := func(splice string) []contestant {
		tuned := haproxy("tcp")
		tuned.values = map[string]string{"{splice}": splice}
		return []contestant{shipped("examples/tcp-proxy").listening().with("-to", upstream), copier, tuned}
	}
	greeter, fileServer := goPeer("fasthttp", "fasthttp"), goPeer("net/http", "nethttp").with("-dir", filesDir)
	ourFiles := httpServer().with("-dir", filesDir)
	greeting := func(j job) func(*turn) (measure.Sample, error) {
		return func(t *turn) (measure.Sample, error) { return t.fetch(j, []byte(peer.Hello)) }
	}
	file := func(name string, connections int) func(*turn) (measure.Sample, error) {
		return func(t *turn) (measure.Sample, error) {
			return t.fetch(job{path: "/files/" + name, connections: connections}, t.files[name])
		}
	}
	all := []workload{
		{
			name: "relay-small", title: "CPU per small reply through the TCP proxy, 64 connections",
			contestants: relays("no option splice-response"), upstream: greeter, measure: greeting(job{path: "/", connections: 64}),
			targets: []report.Target{atMost(measure.CPU, 0.95, "HAProxy")},
		},
		{
			name: "relay-1m", title: "CPU per MiB through the TCP proxy, 16 connections",
			contestants: relays("option splice-response"), upstream: fileServer, measure: file(largeFile, 16),
			targets: []report.Target{atMost(measure.CPU, 0.85, copier.name)},
		},
		{
			name: "gateway", title: "CPU per request through the reverse proxy, 64 browsers",
			contestants: []contestant{shipped("cmd/evloop", "proxy").listening().with("-to", "http://"+upstream), nginx(), haproxy("http")},
			upstream:    greeter, unpaired: true, measure: greeting(job{path: "/plaintext", connections: 64, headers: browser}),
			targets: []report.Target{atMost(measure.CPU, 0.95, "nginx", "HAProxy")},
		},
		{
			name: "file-4k", title: "CPU per file of 4 KiB, 64 connections",
			contestants: []contestant{ourFiles, nginx(), nginxCopying(), fileServer.asMinor()}, measure: file(smallFile, 64),
			targets: []report.Target{atMost(measure.CPU, 0.8, "nginx", nginxCopying().name)},
		},
		{
			name: "file-1m", title: "CPU per file of 1 MiB, 16 connections",
			contestants: []contestant{ourFiles, nginx(), fileServer}, measure: file(largeFile, 16),
			targets: []report.Target{atMost(measure.CPU, 1, "nginx", fileServer.name)},
		},
	}
	for i := range all {
		w := &all[i]
		w.tool, w.rounds, w.metrics, w.charted = "wrk", manyRounds, cpuAndRate, true
	}
	return all
}
