// Package client talks to a Wardrik cluster over HTTP, and offers it tools.
//
// A Client takes the URLs of several nodes and moves to the next when one fails,
// so a restart or a change of leader shows only as a pause. It repeats a request
// only if that is safe: each message gets an ID, and streams resume at their cursor.
//
// An error is a *protocol.Error, or that of the context.
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Options say where the cluster is and who calls it.
type Options struct {
	// URLs are those of one or more nodes, with any prefix that the API is
	// mounted under. Each may be a comma-separated list, as WARDRIK_URL is.
	URLs []string
	// Token is sent as a bearer token, unless it is empty.
	Token string
	// RetryFor bounds how long a request is tried again while no node serves it.
	// Unless set it is 30 s, or 2 s if no node has ever answered. If it is
	// negative, each node is tried once.
	RetryFor time.Duration
	// RootCAs, if set, are what the default HTTPClient trusts in place of the system's certificates.
	RootCAs *x509.CertPool
	// HTTPClient replaces the default. Its Timeout must be zero, or it ends streams.
	HTTPClient *http.Client
	// Logger is told when a worker loses its connection or a tool panics.
	Logger *slog.Logger
}

// Client calls a cluster's operations. It is safe for concurrent use.
type Client struct {
	urls     []string
	token    string
	retryFor time.Duration
	http     *http.Client
	log      *slog.Logger

	preferred atomic.Int64 // the index of the node that served last
	reached   atomic.Bool  // whether any node has ever answered
}

// New checks the options and returns a client. It connects to nothing yet.
func New(opts Options) (*Client, error) {
	c := &Client{
		token:    strings.TrimSpace(opts.Token),
		retryFor: opts.RetryFor,
		http:     cmp.Or(opts.HTTPClient, defaultHTTPClient(opts.RootCAs)),
		log:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, protocol.Errorf(protocol.InvalidRequest, "token: has a character that no token has")
	}
	for address := range strings.SplitSeq(strings.Join(opts.URLs, ","), ",") {
		address = strings.TrimSpace(address)
		if address == "" {
			continue
		}
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil ||
			strings.ContainsAny(address, "?#") {
			// The address is not repeated, since what is wrong with it may be a password.
			return nil, protocol.Errorf(
				protocol.InvalidRequest,
				"URL %d: must look like http://HOST:4747, with no password or query",
				len(c.urls)+1,
			)
		}
		c.urls = append(c.urls, strings.TrimRight(u.String(), "/"))
	}
	if len(c.urls) == 0 {
		return nil, protocol.Errorf(
			protocol.InvalidRequest,
			"URLs: name at least one node, such as http://127.0.0.1:4747",
		)
	}
	return c, nil
}

func defaultHTTPClient(roots *x509.CertPool) *http.Client {
	return &http.Client{
		// Following a redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
			TLSClientConfig:       &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout:   10 * time.Second,
			MaxIdleConnsPerHost:   128,
			IdleConnTimeout:       30 * time.Second,
			ExpectContinueTimeout: 5 * time.Second,
		},
	}
}

// Close closes idle connections. Streams and workers end with their contexts.
func (c *Client) Close() { c.http.CloseIdleConnections() }
