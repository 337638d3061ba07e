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
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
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
	tracer   trace.Tracer // nil while tracing is off
	requests
	work
}

// New returns a node's telemetry, with every count at zero. With no provider, it makes no spans.
func New(provider trace.TracerProvider) *Telemetry {
	t := &Telemetry{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would keep more memory than all of the metrics do.
	t.handler = promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes})
	t.registerRequests()
	t.registerWork()
	if provider != nil {
		t.tracer = provider.Tracer("github.com/wardrikd/wardrik", trace.WithSchemaURL(semconv.SchemaURL))
	}
	return t
}

// Handler serves the metrics to anyone who reaches it.
func (t *Telemetry) Handler() http.Handler { return t.handler }

func (t *Telemetry) counters(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	t.registry.MustRegister(vec)
	return vec
}

func (t *Telemetry) durations(name, help, label string) *prometheus.HistogramVec {
	buckets := []float64{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300}
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, []string{label})
	t.registry.MustRegister(vec)
	return vec
}

func (t *Telemetry) gauge(name, help string) prometheus.Gauge {
	gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	t.registry.MustRegister(gauge)
	return gauge
}
