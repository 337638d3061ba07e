// Package adapter holds what the adapters of all wire formats share: a watched
// HTTP exchange, the sorting of failures, a history that providers accept, and a
// bounded answer.
//
// It is internal to Wardrik and may change in any release.
package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	defaultIdleTimeout = 300 * time.Second
	// maxStreamBytes is twice what the longest answers take at a token a chunk.
	maxStreamBytes = 128 << 20
	maxErrorBody   = 64 << 10
	// drainTime is how long a finished stream gets to close, so that its
	// connection can serve the next call.
	drainTime = 50 * time.Millisecond
)

var errSilent = errors.New("provider silent")

// Conn is one call's connection to its endpoint.
type Conn struct {
	Key   string // empty if the endpoint takes none
	Maker bool   // the endpoint is the maker's own

	base     *url.URL
	headers  map[string]string
	client   http.Client
	idle     time.Duration
	watchdog *time.Timer // runs only while waiting on the provider
	body     io.ReadCloser
	received int
	// beforeRead, unless nil, runs when all that has arrived is folded.
	beforeRead func()
	flow       flow

	sent     int  // bytes in the request
	taken    bool // the provider has the request, and has not turned it down
	status   int  // of the latest response
	repairer repairer
	attached attached
}

// Exchange posts req in one wire format, and folds the stream into answer.
type Exchange func(ctx context.Context, conn *Conn, req model.Request, answer *Answer) error

// Call runs an exchange with req's endpoint, and turns however it fails into what model.Provider promises.
// If the endpoint refuses the request, the exchange runs again with whatever repair fits the complaint.
func Call(
	ctx context.Context, client *http.Client, makerURL string, req model.Request, onDelta func(model.Delta), exchange Exchange,
) (model.Response, error) {
	conn, err := newConn(client, makerURL, req)
	if err != nil {
		return model.Response{}, explain(err, req.Endpoint)
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	conn.watchdog = time.AfterFunc(conn.idle, func() { cancel(errSilent) })
	conn.watchdog.Stop()
	defer conn.close()

	answer := conn.newAnswer(req.OnServed, onDelta)
	conn.repairer.scope = scope{
		client, makerURL, req.Endpoint.Name + " " + req.Endpoint.BaseURL, ShortID(conn.Key), req.Model,
	}
	resp, err := answer.Response(conn.repairer.exchange(watched, conn, req, answer, exchange))
	conn.flow.end()
	for i, part := range resp.Parts {
		if part.Kind == model.ToolCall {
			resp.Parts[i] = withoutAliases(part, req.Tools)
		}
	}
	resp.LeftOut = append(resp.LeftOut, conn.attached.leftOut...)
	estimate(&resp, conn, answer.written, err)
	switch {
	case err == nil:
		conn.drain()
		return resp, nil
	case ctx.Err() != nil:
		return resp, ctx.Err()
	case errors.Is(context.Cause(watched), errSilent):
		err = transient("timeout", "sent nothing for "+conn.idle.String())
	}
	return resp, explain(err, req.Endpoint)
}

// newAnswer returns an answer whose progress the connection reports. onServed may be nil.
func (c *Conn) newAnswer(onServed func(model.Served), onDelta func(model.Delta)) *Answer {
	answer := &Answer{}
	report := func() {
		if onServed != nil {
			onServed(model.Served{Reported: answer.Usage, Bytes: answer.written.bytes})
		}
	}
	c.beforeRead = func() {
		report()
		if answer.written.bytes > 0 {
			c.flow.goOn()
		}
	}
	answer.OnDelta = func(delta model.Delta) {
		report() // a reader may cancel as soon as it has the delta
		delta.Held = c.flow.held()
		onDelta(delta)
	}
	return answer
}

func newConn(client *http.Client, makerURL string, req model.Request) (*Conn, error) {
	conn := &Conn{
		Key:     strings.TrimSpace(req.Endpoint.Key),
		headers: req.Endpoint.Headers,
		client:  *cmp.Or(client, http.DefaultClient),
		idle:    cmp.Or(req.Options.IdleTimeout, defaultIdleTimeout),
	}
	// A redirect would carry the key, and the conversation, to another server.
	conn.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	base, err := url.Parse(cmp.Or(req.Endpoint.BaseURL, makerURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, Invalid("has a base URL that is not an http or https URL")
	}
	conn.base, conn.Maker = base, strings.HasPrefix(makerURL, "https://"+strings.ToLower(base.Hostname())+"/")
	switch {
	case conn.Key == "" && len(conn.headers) == 0 && conn.Maker:
		return nil, &failure{kind: unauthorized, what: "has no key"}
	case strings.ContainsFunc(conn.Key, unicode.IsControl):
		return nil, &failure{kind: unauthorized, what: "has a key with a control character in it"}
	}
	for name, value := range conn.headers {
		if strings.ContainsFunc(strings.TrimSpace(value), unicode.IsControl) {
			return nil, Invalid(fmt.Sprintf("has a control character in its header %q", name))
		}
	}
	return conn, nil
}

// Post sends body as JSON to a path under the endpoint, which may end in a query. Any response but a stream or a
// whole answer is an error.
func (c *Conn) Post(ctx context.Context, path string, header http.Header, body any) (*Events, error) {
	var encoded bytes.Buffer
	if err := plainjson.NewEncoder(&encoded).Encode(body); err != nil {
		return nil, err
	}
	if err := c.repairer.checkChanged(encoded.Bytes()); err != nil {
		return nil, err
	}
	c.sent = encoded.Len()
	path, query, _ := strings.Cut(path, "?")
	address := c.base.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), &encoded)
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"wardrik"}}
	// This is not sent. It lets net/http try another connection when one that was kept alive turns out to be closed.
	req.Header["Idempotency-Key"] = nil
	maps.Copy(req.Header, header)
	for name, value := range c.headers {
		if ours := header.Get(name); ours != "" && strings.EqualFold(name, "Anthropic-Beta") {
			value = ours + "," + value // it is a list, and the body may need what we put in it
		}
		req.Header.Set(name, strings.TrimSpace(value))
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host) // net/http passes over it among the headers
	return c.open(req)
}

func (c *Conn) open(req *http.Request) (*Events, error) {
	var written atomic.Bool
	var socket net.Conn
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn:      func(info httptrace.GotConnInfo) { socket = info.Conn },
		WroteRequest: func(info httptrace.WroteRequestInfo) { written.Store(info.Err == nil) },
	})
	c.watchdog.Reset(c.idle)
	resp, err := c.client.Do(req.WithContext(ctx)) //nolint:bodyclose // Call closes it
	c.watchdog.Stop()
	if err != nil {
		c.taken = written.Load() && ctx.Err() != nil // we left while the provider was at work
		return nil, err
	}
	c.flow.end()
	c.status, c.flow = resp.StatusCode, newFlow(socket, resp.ProtoMajor > 1)
	c.body, resp.Body = resp.Body, io.NopCloser(watchedBody{c})

	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch {
	case resp.StatusCode != http.StatusOK || media == "text/html":
	case media == "application/json":
		return c.readWhole(resp)
	default:
		c.taken = true
		return NewEvents(resp.Body), nil
	}
	// The status stands even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	return nil, responseFailure(resp, body)
}

type watchedBody struct{ *Conn }

func (b watchedBody) Read(p []byte) (int, error) {
	if b.received > maxStreamBytes {
		return 0, errTooLarge
	}
	if b.beforeRead != nil {
		b.beforeRead()
	}
	b.watchdog.Reset(b.idle)
	n, err := b.flow.read(b.body, p)
	b.watchdog.Stop()
	b.received += n
	return n, err
}

func (c *Conn) drain() {
	c.watchdog.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, c.body, maxErrorBody)
}

func (c *Conn) close() {
	c.flow.end()
	c.watchdog.Stop()
	if c.body != nil {
		c.body.Close()
	}
}
