package inspect

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/httpstats"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A scrape is one loop at the time of a request for metrics.
type scrape struct {
	*tracer
	reactor.Stats
	routes    []httpstats.RouteStats
	upstreams []httpstats.UpstreamStats
}

// loopMetrics have one sample for each loop.
var loopMetrics = []struct {
	name, kind, help string
	value            func(*scrape) float64
}{
	{"iterations_total", "counter", "Turns of the loop.", func(s *scrape) float64 { return float64(s.Iterations) }},
	{"callbacks_total", "counter", "Calls of the program's functions and handlers.", func(s *scrape) float64 { return float64(s.Callbacks) }},
	{"busy_seconds_total", "counter", "Time spent awake.", func(s *scrape) float64 { return s.Busy.Seconds() }},
	{"sleep_seconds_total", "counter", "Time spent waiting in the poll.", func(s *scrape) float64 { return s.Idle.Seconds() }},
	{"utilisation_ratio", "gauge", "Share of time spent awake, since a scrape at least a second ago.", func(s *scrape) float64 { return s.utilisation.read(s.Stats) }},
	{"connections", "gauge", "Connections, including those that are opening or closing.", func(s *scrape) float64 { return float64(s.Conns) }},
	{"connections_opened_total", "counter", "Connections accepted, dialled or adopted.", func(s *scrape) float64 { return float64(s.Opened) }},
	{"connections_refused_total", "counter", "Clients turned away at a listener's limit.", func(s *scrape) float64 { return float64(s.Refused) }},
	{"read_bytes_total", "counter", "Bytes read from connections.", func(s *scrape) float64 { return float64(s.BytesRead) }},
	{"written_bytes_total", "counter", "Bytes written to connections.", func(s *scrape) float64 { return float64(s.BytesWritten) }},
	{"queued_bytes", "gauge", "Bytes waiting in output queues.", func(s *scrape) float64 { return float64(s.Queued) }},
	{"held_bytes", "gauge", "Memory that counts towards the loop's limit.", func(s *scrape) float64 { return float64(s.Held) }},
	{"connections_shed_total", "counter", "Connections dropped at the loop's memory limit.", func(s *scrape) float64 { return float64(s.Shed) }},
	{"listeners", "gauge", "Listening sockets.", func(s *scrape) float64 { return float64(s.Listeners) }},
	{"watchers", "gauge", "Watched descriptors.", func(s *scrape) float64 { return float64(s.Watchers) }},
	{"timers", "gauge", "Timeouts and intervals that are waiting.", func(s *scrape) float64 { return float64(s.Timers) }},
	{"jobs", "gauge", "Jobs that are waiting for a worker or running.", func(s *scrape) float64 { return float64(s.Jobs) }},
	{"holds", "gauge", "Holds that have not been released.", func(s *scrape) float64 { return float64(s.Holds) }},
}

func (in *Inspector) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	var loops []*scrape
	for _, t := range in.tracers() {
		loops = append(loops, &scrape{t, t.loop.Stats(), t.http.Routes(), t.http.Upstreams()})
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	out := exposition{Writer: bufio.NewWriter(w)}
	defer out.Flush()

	for _, metric := range loopMetrics {
		out.family(metric.name, metric.kind, metric.help)
		for _, s := range loops {
			out.sample(s, "", "", metric.value(s))
		}
	}
	out.family("phase_seconds_total", "counter", "Time spent awake, by phase, counted when the phase ends.")
	for _, s := range loops {
		for phase := seam.Start; phase < phases; phase++ {
			if phase != seam.Sleep {
				out.sample(s, "", label("phase", phaseNames[phase]), time.Duration(s.spent[phase].Load()).Seconds())
			}
		}
	}
	out.family("stalls_total", "counter", "Times that the loop was held past the watchdog's threshold.")
	for _, s := range loops {
		for cause, name := range causeNames {
			out.sample(s, "", label("cause", name), float64(s.watchdog.totals[cause].Load()))
		}
	}
	out.family("lag_seconds", "histogram", "Time from the return of one poll to the next poll.")
	for _, s := range loops {
		out.histogram(s, "", lagBounds[:], s.lag.counts(), time.Duration(s.lag.sum.Load()).Seconds())
	}
	out.requests(loops)
	out.upstreams(loops)
	out.family("process_goroutines", "gauge", "Goroutines in the whole process.")
	fmt.Fprintln(out, out.name, runtime.NumGoroutine())
}

// An exposition writes Prometheus's text format.
type exposition struct {
	*bufio.Writer
	name string // of the current family
}

func (e *exposition) family(name, kind, help string) {
	e.name = "evloop_" + name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.name, help, kind)
}

func (e *exposition) sample(s *scrape, suffix, labels string, value float64) {
	fmt.Fprintf(e, "%s%s{loop=\"%d\"%s} %s\n", e.name, suffix, s.id, labels, decimal(value))
}

// histogram takes a count for each bound, and one more for the rest. They are not cumulative.
func (e *exposition) histogram(s *scrape, labels string, bounds []time.Duration, counts []uint64, seconds float64) {
	var total uint64
	for i, count := range counts {
		bound := "+Inf"
		if i < len(bounds) {
			bound = decimal(bounds[i].Seconds())
		}
		total += count
		e.sample(s, "_bucket", labels+label("le", bound), float64(total))
	}
	e.sample(s, "_sum", labels, seconds)
	e.sample(s, "_count", labels, float64(total))
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, value string) string { return "," + name + `="` + labelEscaper.Replace(value) + `"` }

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
