package serve

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
)

const metricsPort = "4750"

// metricsListener is the socket of --metrics, or nothing without that flag.
type metricsListener struct{ net.Listener }

func (c *Flags) listenMetrics() (l metricsListener, err error) {
	if c.Metrics == "" {
		return l, nil
	}
	address, err := c.Address("metrics", c.Metrics, metricsPort)
	if err != nil {
		return l, err
	}
	if l.Listener, err = net.Listen("tcp", address); err != nil {
		return l, fmt.Errorf("cannot serve metrics (%w): stop what uses that address, or choose another with --metrics",
			err)
	}
	return l, nil
}

func (l metricsListener) close() {
	if l.Listener != nil {
		l.Close()
	}
}

// serve answers GET /metrics and nothing else, until stop is called.
func (l metricsListener) serve(metrics http.Handler, logger *slog.Logger) (failed <-chan error, stop func()) {
	if l.Listener == nil {
		return nil, func() {}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	return httpListener{Listener: l.Listener}.serve(mux, logger)
}
