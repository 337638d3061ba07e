package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
)

const (
	// answerTime is how long a node may take over a plain request before the next is tried.
	answerTime = 20 * time.Second
	// handoverTime is that for one which waits for tool calls to finish, or acts on many agents.
	handoverTime = 3 * time.Minute
)

// request is one operation, as HTTP.
type request struct {
	method  string
	path    string
	query   url.Values
	header  http.Header
	body    any
	wait    time.Duration // in place of answerTime
	once    bool          // whether a repeat could do, or answer, something else
	etag    *string       // receives the response's
	invalid error         // why it cannot be sent
}

func route(method, path string) *request {
	return &request{method: method, path: path, query: url.Values{}, header: http.Header{}}
}

// onTarget encodes the ID's slashes, which reaches even an agent named for a route.
func onTarget(method string, target protocol.Target, suffix string) *request {
	r := route(method, "/v1/agents/"+url.PathEscape(string(target.Agent))+suffix)
	r.invalid = target.Validate()
	return r.with("conversation", target.Conversation)
}

func onAgent(method string, agent protocol.AgentID, suffix string) *request {
	return onTarget(method, protocol.Target{Agent: agent}, suffix)
}

// named adds a caller's name to the path, and then suffix.
func (r *request) named(field, name, suffix string) *request {
	r.path += "/" + url.PathEscape(name) + suffix
	r.invalid = cmp.Or(r.invalid, protocol.ValidateName(field, name))
	return r
}

func (r *request) with(param, value string) *request {
	if value != "" {
		r.query.Set(param, value)
	}
	return r
}

// paged sets a page's bound, which is after or before, and its size.
func (r *request) paged(bound, place string, limit int) *request {
	if limit != 0 {
		r.with("limit", strconv.Itoa(limit))
	}
	return r.with(bound, place)
}

func (r *request) selecting(selection protocol.Selection) *request {
	for _, agent := range selection.Agents {
		r.query.Add("agents", string(agent))
	}
	r.query["resources"] = selection.Resources
	return r
}

func (r *request) filtering(query protocol.EventQuery) *request {
	if query.NewestFirst {
		r = r.with("order", "newest")
	}
	for _, kind := range query.Types {
		r.query.Add("types", string(kind))
	}
	return r.paged("after", string(query.After), query.Limit)
}

func (r *request) sending(body any) *request { r.body = body; return r }

func (r *request) waiting(wait time.Duration) *request { r.wait = wait; return r }

func (r *request) onlyOnce() *request { r.once = true; return r }

// fetch makes the request and returns its answer.
func fetch[T any](ctx context.Context, c *Client, r *request) (T, error) {
	var out T
	err := c.do(ctx, r, &out)
	return out, err
}

// do makes the request, and reads the answer into out unless that is nil.
func (c *Client) do(ctx context.Context, r *request, out any) error {
	if r.invalid != nil {
		return r.invalid
	}
	return c.failover(ctx, func(node string) error {
		if !r.once {
			return c.exchange(ctx, node, r, out)
		}
		// It gets one try, so a read first finds a node that is up and has a quorum.
		if err := c.exchange(ctx, node, route(http.MethodGet, "/v1/events/head"), nil); isOutage(err) {
			return err
		}
		err := c.exchange(ctx, node, r, out)
		if down, ok := errors.AsType[*outage](err); ok && !down.unsent() {
			return protocol.Errorf(
				protocol.Unavailable,
				"%s failed (%v), and the request may have taken effect; check before sending it again",
				node,
				down,
			)
		}
		return err
	})
}

// exchange makes the request of one node.
func (c *Client) exchange(ctx context.Context, node string, r *request, out any) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.wait, answerTime))
	defer cancel()
	response, err := c.send(ctx, node, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return &outage{err}
	}
	if r.etag != nil {
		*r.etag = response.Header.Get("ETag")
	}
	if text, ok := out.(*plainText); ok {
		*text = plainText(data)
	} else if content, ok := out.(*protocol.Content); ok {
		*content = contentOf(response, data)
	} else if out != nil && json.Unmarshal(data, out) != nil {
		return notWardrik(node, response)
	}
	return nil
}

// send returns a successful response, whose body the caller closes.
func (c *Client) send(ctx context.Context, node string, r *request) (*http.Response, error) {
	var body bytes.Buffer
	if text, ok := r.body.(plainText); ok {
		body.WriteString(string(text))
		r.header.Set("Content-Type", "text/plain; charset=utf-8")
	} else if data, ok := r.body.([]byte); ok {
		r.header.Set("Content-Type", "application/octet-stream")
		return c.sendBytes(ctx, node, r, bytes.NewReader(data))
	} else if r.body != nil {
		if err := plainjson.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, protocol.Errorf(protocol.InvalidRequest, "body: %v", err)
		}
		if body.Len() > bodyLimit(r.body) { // a node may hang up on it, which would pass for an outage
			return nil, protocol.Errorf(
				protocol.InvalidRequest,
				"body: is larger than the limit of %d MB",
				bodyLimit(r.body)>>20,
			)
		}
		r.header.Set("Content-Type", "application/json")
	}
	return c.sendBytes(ctx, node, r, &body)
}

// sendBytes is send, for a body that is ready.
func (c *Client) sendBytes(ctx context.Context, node string, r *request, body io.Reader) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, node+r.path, body)
	if err != nil {
		return nil, protocol.Errorf(protocol.InvalidRequest, "%v", err)
	}
	sent.URL.RawQuery, sent.Header = r.query.Encode(), c.authorize(r.header.Clone())
	response, err := c.http.Do(sent)
	if err != nil {
		return nil, &outage{err}
	}
	c.reached.Store(true)
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, refusal(node, response)
	}
	return response, nil
}

func (c *Client) authorize(header http.Header) http.Header {
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	return header
}

// refusal reads the error in a response.
func refusal(node string, response *http.Response) error {
	var body struct{ Error *protocol.Error }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body) == nil && body.Error != nil &&
		body.Error.Type != "" {
		return asOutage(body.Error)
	}
	if status := response.StatusCode; status >= http.StatusBadGateway &&
		status <= http.StatusGatewayTimeout { // from a proxy
		return &outage{errors.New(http.StatusText(status))}
	}
	return notWardrik(node, response)
}

func notWardrik(node string, response *http.Response) error {
	return protocol.Errorf(
		protocol.Internal,
		"%s answered %d, but not as Wardrik does; check the URL",
		node,
		response.StatusCode,
	)
}
