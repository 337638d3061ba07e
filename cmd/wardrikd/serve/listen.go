package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/runtime/admit"
)

// httpListener is the API's socket. It opens before the node does, so that a
// wrong address or certificate is refused before anything is written.
type httpListener struct {
	net.Listener
	tls         *tls.Config // nil for plain HTTP
	certificate *certificateFiles
}

func listenHTTP(address, certFile, keyFile string) (l httpListener, err error) {
	if (certFile == "") != (keyFile == "") {
		return l, errors.New("--tls-cert and --tls-key go together: give both or neither")
	}
	if certFile != "" {
		l.certificate = &certificateFiles{certFile: certFile, keyFile: keyFile}
		if _, err := l.certificate.load(); err != nil {
			return l, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
		}
		l.tls = &tls.Config{GetCertificate: l.certificate.get}
	}
	if l.Listener, err = net.Listen("tcp", address); err != nil {
		return l, fmt.Errorf("cannot serve HTTP (%w): stop what uses that address, or choose another with --http", err)
	}
	return l, nil
}

// url is where a client on this machine finds the API.
func (l httpListener) url(advertised string) string {
	address := l.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "localhost"
	}
	scheme := "http"
	if l.tls != nil { // a certificate is for the name that others use
		scheme, host = "https", cmp.Or(advertised, host)
	}
	return scheme + "://" + net.JoinHostPort(host, fmt.Sprint(address.Port))
}

// serve answers requests until stop is called. A failure to accept them arrives on failed.
func (l httpListener) serve(handler http.Handler, logger *slog.Logger) (failed <-chan error, stop func()) {
	// The handler sets the deadlines of bodies and answers itself, because streams have none.
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         l.tls,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	limited := limitConnections(server, l.Listener, int(admit.ForProcess().Connections))
	ended := make(chan error, 1)
	go func() {
		if l.tls != nil {
			l.certificate.log = logger
			ended <- server.ServeTLS(limited, "", "")
		} else {
			ended <- server.Serve(limited)
		}
	}()
	return ended, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
}
