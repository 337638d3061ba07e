package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

const (
	maxRedirects        = 3
	maxAnswersPerSecond = 16
)

// ErrUnauthorized is in the chain of an error that an HTTP 401 caused.
var ErrUnauthorized = errors.New("it refused the credentials (HTTP 401)")

var (
	errForgotten = errors.New("it has forgotten the session")
	errTooLong   = fmt.Errorf("its answer was over %d bytes long", session.MaxMessageBytes)
)

var blamesSession = regexp.MustCompile(`(?i)session|not initialized`)

// defaultClient owes nothing to http.DefaultTransport, which a program that embeds a node may have replaced.
func defaultClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		// Node and uvicorn close a connection after five idle seconds. A call that
		// crossed with that close would be in doubt, so this end closes first.
		IdleConnTimeout: 4 * time.Second,
	}}
}

// httpTransport is mcp-go's streamable HTTP, made to say whether a failed
// request may have been acted on. mcp-go's own errors cannot: it reports a
// forgotten session alike before a call and when it resumes the call's answer.
type httpTransport struct{ *transport.StreamableHTTP }

func dialHTTP(config protocol.Server, base *http.Client) (httpTransport, error) {
	return newHTTP(config.URL, roundTripper{base: base.Transport, headers: config.Headers},
		transport.WithContinuousListening(),                                //nolint:staticcheck // for list_changed
		transport.WithContinuousListeningBackoff(time.Second, time.Minute), //nolint:staticcheck // the same
	)
}

// joinHTTP returns a transport for a session that is open already. Closing it leaves the session open.
func joinHTTP(config protocol.Server, base *http.Client, id string) (httpTransport, error) {
	return newHTTP(config.URL, roundTripper{base: base.Transport, headers: config.Headers, guest: true},
		transport.WithSession(id), //nolint:staticcheck // for the revisions that have sessions
	)
}

func newHTTP(url string, trip roundTripper, options ...transport.StreamableHTTPCOption) (httpTransport, error) {
	client := &http.Client{Transport: trip, CheckRedirect: followWithinOrigin}
	inner, err := transport.NewStreamableHTTP(url, append(options,
		transport.WithHTTPBasicClient(client),
		transport.WithHTTPLogger(slog.New(slog.DiscardHandler)), // its lines quote the URL
		transport.WithHTTPMaxMessageBytes(session.MaxMessageBytes),
	)...)
	if err != nil {
		return httpTransport{}, errors.New("its url is not valid")
	}
	return httpTransport{inner}, nil
}

// followWithinOrigin follows only a redirect that says the request was not
// acted on, such as from /mcp to /mcp/, and that keeps the headers where they were meant for.
func followWithinOrigin(next *http.Request, via []*http.Request) error {
	from := via[0].URL
	sameOrigin := next.URL.Scheme == from.Scheme && next.URL.Host == from.Host
	if !redirected(next.Response.StatusCode) || len(via) > maxRedirects || !sameOrigin {
		return http.ErrUseLastResponse
	}
	return nil
}

func redirected(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// turnedAway reports whether a status says that the request was not acted on.
func turnedAway(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusTooManyRequests:
		return true
	}
	return redirected(status)
}

func (t httpTransport) SendRequest(
	ctx context.Context, request transport.JSONRPCRequest,
) (*transport.JSONRPCResponse, error) {
	hadSession := t.GetSessionId() != ""
	response, post, err := t.post(ctx, request)
	switch {
	case post.status == http.StatusUnauthorized:
		return nil, session.NotSent(ErrUnauthorized)
	case post.status == http.StatusNotFound && hadSession,
		post.status == http.StatusBadRequest && outdated(request, response),
		post.status == 0 && errors.Is(err, transport.ErrSessionTerminated),
		post.status == http.StatusBadRequest && hadSession && t.refusesPing(ctx):
		return nil, session.NotSent(errForgotten)
	case err == nil && post.status < http.StatusInternalServerError && !turnedAway(post.status):
		return response, nil
	case post.status >= http.StatusMultipleChoices:
		err = statusError(post.status)
	default:
		err = withoutURL(ctx, err, post.status)
	}
	if !post.mayHaveArrived {
		err = session.NotSent(err)
	}
	return nil, err
}

// statusError is an answer that has a status and no result.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("it answered HTTP %d %s", int(e), http.StatusText(int(e)))
}

func (e statusError) Is(target error) bool {
	return target == session.ErrRejected && (e == http.StatusBadRequest || e == http.StatusNotFound)
}

// outdated reports whether a server turned a request away for its revision or its headers.
// So it has changed since the session began, and a new session will learn how.
func outdated(request transport.JSONRPCRequest, response *transport.JSONRPCResponse) bool {
	if response == nil || response.Error == nil || request.Method == string(mcp.MethodServerDiscover) {
		return false
	}
	return response.Error.Code == mcp.UNSUPPORTED_PROTOCOL_VERSION || response.Error.Code == mcp.HEADER_MISMATCH
}

// SetRequestHandler leaves a flood of the server's own requests unanswered, since each answer takes a connection.
func (t httpTransport) SetRequestHandler(handler transport.RequestHandler) {
	var mu sync.Mutex
	var since time.Time
	var answered int
	t.StreamableHTTP.SetRequestHandler(
		func(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(since) > time.Second {
				since, answered = time.Now(), 0
			}
			if answered == maxAnswersPerSecond {
				return nil, nil
			}
			answered++
			return handler(ctx, request)
		})
}

// refusesPing tells a 400 for an unknown session, which many servers send in
// place of 404, from a 400 for one call, which may have run.
func (t httpTransport) refusesPing(ctx context.Context) bool {
	response, post, err := t.post(ctx, transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(rand.Text()), Method: string(mcp.MethodPing),
	})
	if err == nil && response.Error != nil {
		err = response.Error.AsError()
	}
	return post.status == http.StatusBadRequest && err != nil && blamesSession.MatchString(err.Error())
}

func (t httpTransport) SendNotification(ctx context.Context, notification mcp.JSONRPCNotification) error {
	if err := t.StreamableHTTP.SendNotification(ctx, notification); err != nil {
		return fmt.Errorf("it did not accept %s", notification.Method)
	}
	return nil
}

func (t httpTransport) post(
	ctx context.Context, request transport.JSONRPCRequest,
) (*transport.JSONRPCResponse, delivery, error) {
	var trace tracker
	response, err := t.StreamableHTTP.SendRequest(context.WithValue(ctx, trackerKey{}, &trace), request)
	trace.mu.Lock()
	defer trace.mu.Unlock()
	return response, trace.delivery, err
}

// withoutURL keeps the cause of a failure, but neither the URL nor anything that the server wrote.
func withoutURL(ctx context.Context, err error, status int) error {
	failed, ok := errors.AsType[*url.Error](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, transport.ErrMessageTooLarge):
		return errTooLong
	case status != 0:
		return errors.New("its answer broke off, or was not MCP")
	case ok:
		return failed.Err
	}
	return err
}

// delivery is what became of the POST that carried a request.
type delivery struct {
	mayHaveArrived bool
	status         int // 0 until there is a response
}

type trackerKey struct{}

type tracker struct {
	mu sync.Mutex
	delivery
}

// follow sends a request, and records its delivery if it is the one that carries the call.
func (t *tracker) follow(base http.RoundTripper, request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	carries := t.status == 0 || redirected(t.status) // else it resumes the answer, or answers a ping
	t.mu.Unlock()
	if !carries {
		return base.RoundTrip(request)
	}
	// A RoundTripper that reports nothing leaves the worst assumed.
	t.record(delivery{mayHaveArrived: true})
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { t.record(delivery{mayHaveArrived: connected.Load()}) },
		GotConn: func(httptrace.GotConnInfo) {
			connected.Store(true)
			t.record(delivery{mayHaveArrived: true})
		},
	}
	response, err := base.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err == nil {
		t.record(delivery{mayHaveArrived: !turnedAway(response.StatusCode), status: response.StatusCode})
	}
	return response, err
}

func (t *tracker) record(d delivery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delivery = d
}

// roundTripper adds the configured headers, which mcp-go leaves off the DELETE that ends a session.
type roundTripper struct {
	base    http.RoundTripper
	headers map[string]string
	// guest keeps that DELETE from being sent.
	guest bool
}

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.guest && request.Method == http.MethodDelete {
		return nil, errors.New("the session is not this transport's to end")
	}
	response, err := r.send(request)
	if err == nil && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		response.Body = joinEvents(response.Body)
	}
	return response, err
}

func (r roundTripper) send(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range r.headers {
		request.Header.Set(name, value)
	}
	if request.Header["Idempotency-Key"] != nil || request.Header["X-Idempotency-Key"] != nil {
		request.GetBody = nil // or net/http would take these as leave to send a call again
	}
	base := r.base
	if base == nil {
		base = http.DefaultTransport
	}
	if trace, ok := request.Context().Value(trackerKey{}).(*tracker); ok {
		return trace.follow(base, request)
	}
	return base.RoundTrip(request)
}
