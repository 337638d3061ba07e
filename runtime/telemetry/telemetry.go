// Package telemetry is what a node tells of itself: Prometheus metrics, in a
// registry of its own, and OpenTelemetry spans.
//
// No label takes its values from callers or agents, so the number of series is
// bounded by the table of routes and by what Settings names.
//
// It is internal to Wardrik and may change in any release.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	prefix = "wardrik_"
	// maxScrapes bounds the scrapes in hand, since one address takes them with no token.
	maxScrapes = 8
)

// Telemetry is one node's. It is safe for concurrent use.
type Telemetry struct {
	registry *prometheus.Registry
	handler  http.Handler
	requests
}

// New returns a node's telemetry, with every count at zero.
func New() *Telemetry {
	t := &Telemetry{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would keep more memory than all of the metrics do.
	t.handler = promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes})
	t.registerRequests()
	return t
}

// Handler serves the metrics to anyone who reaches it.
func (t *Telemetry) Handler() http.Handler { return t.handler }

func (t *Telemetry) counters(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	t.registry.MustRegister(vec)
	return vec
}

func (t *Telemetry) gauge(name, help string) prometheus.Gauge {
	gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	t.registry.MustRegister(gauge)
	return gauge
}
