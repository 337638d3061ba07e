package telemetry

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

// requests counts what the HTTP API serves.
type requests struct {
	answered         *prometheus.CounterVec
	streams, sockets prometheus.Gauge
}

func (t *Telemetry) registerRequests() {
	t.requests = requests{
		answered: t.counters("http_requests_total", "HTTP requests that have ended, by operation and status.", "operation", "code"),
		streams:  t.gauge("streams", "Event streams that this node serves over HTTP."),
		sockets:  t.gauge("worker_sockets", "Workers that are connected to this node."),
	}
}

// Answered counts a request for an operation of the table.
func (r *requests) Answered(operation string, status int) {
	r.answered.WithLabelValues(operation, strconv.Itoa(status)).Inc()
}

// StreamOpened counts a stream until closed is called.
func (r *requests) StreamOpened() (closed func()) {
	r.streams.Inc()
	return r.streams.Dec
}

// SocketOpened counts a worker's socket until closed is called.
func (r *requests) SocketOpened() (closed func()) {
	r.sockets.Inc()
	return r.sockets.Dec
}
