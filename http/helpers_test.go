package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const (
	echoAgent       = `{"model": "test:echo"}`
	jsonType        = "application/json"
	eventStreamType = "text/event-stream"
)

var triage = protocol.Target{Agent: "acme/triage"}

// testAPI is a real cluster, each of whose responses is held to the OpenAPI document.
type testAPI struct {
	caller  // root, at the first node
	cluster *runtimetest.Cluster
	nodes   []*testNode
}

// testNode keeps its URL through restarts.
type testNode struct {
	*httptest.Server
	runtime *runtime.Runtime
	api     atomic.Pointer[server]
}

func (n *testNode) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := n.api.Load()
	if api == nil {
		panic(http.ErrAbortHandler)
	}
	api.ServeHTTP(w, r)
}

func start(t *testing.T, size int) *testAPI { return startWith(t, size, runtimetest.Options{}) }

func startWith(t *testing.T, size int, opts runtimetest.Options) *testAPI {
	t.Parallel()
	a := &testAPI{}
	for range size {
		n := &testNode{}
		n.Server = httptest.NewServer(n)
		t.Cleanup(n.Close)
		a.nodes = append(a.nodes, n)
	}
	a.cluster = runtimetest.Start(t, size, opts)
	for i := range size {
		a.attach(i)
	}
	root, err := a.nodes[0].runtime.MintRoot(t.Context(), "root")
	if err != nil {
		t.Fatal(err)
	}
	a.caller = caller{t: t, url: a.nodes[0].URL, token: root, http: &http.Client{Transport: newChecker(t)}}
	return a
}

// attach serves the runtime that a node has now.
func (a *testAPI) attach(i int) {
	n, member := a.nodes[i], a.cluster.Nodes[i]
	n.runtime = a.cluster.Runtime(member)
	n.api.Store(New(n.runtime, Options{Logger: member.Config.Logger}).(*server))
}

func (a *testAPI) kill(i int) {
	a.nodes[i].api.Store(nil)
	a.nodes[i].CloseClientConnections()
	a.cluster.Kill(a.cluster.Nodes[i])
}

// serve starts another server on the first node's runtime, and returns root there.
func (a *testAPI) serve(opts Options, adjust func(*server) http.Handler) caller {
	other := httptest.NewServer(adjust(New(a.nodes[0].runtime, opts).(*server)))
	a.t.Cleanup(other.Close)
	root := a.caller
	root.url = other.URL
	return root
}

// client returns a Go client of all the nodes.
func (a *testAPI) client(token string) *client.Client {
	opts := client.Options{Token: token, HTTPClient: a.http, RetryFor: clustertest.Patience}
	for _, n := range a.nodes {
		opts.URLs = append(opts.URLs, n.URL)
	}
	return must.Get(client.New(opts))(a.t)
}

// as returns a caller with a new token.
func (a *testAPI) as(role protocol.Role, resource string) caller {
	other := a.caller
	other.token = must.Get(a.client(a.token).CreateToken(a.t.Context(), protocol.TokenRequest{
		Name: "test", Roles: []protocol.Role{role}, Resources: []string{resource},
	}))(a.t).Secret
	return other
}

// work serves tools until the test ends, and waits until triage is offered them.
func (a *testAPI) work(tools ...client.Tool) {
	ctx, stop := context.WithCancel(context.Background())
	worker, done := a.client(a.as(protocol.Worker, "acme/*").token), make(chan error)
	go func() { done <- worker.Serve(ctx, tools...) }()
	a.t.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			a.t.Error(err)
		}
	})
	a.want(200, "PUT /v1/agents/acme/triage", `{"model": "test:echo", "tools": ["workers/*"]}`)
	clustertest.Eventually(a.t, "the tools are offered", func() bool {
		return strings.Contains(a.want(200, "GET /v1/agents/acme/triage/definition", "").text, `"missing":[]`)
	})
}

type caller struct {
	t     *testing.T
	url   string
	token string
	http  *http.Client
}

type response struct {
	t      *testing.T
	status int
	header http.Header
	text   string
}

// open sends "METHOD /path" with headers such as "Accept: text/html".
func (c caller) open(route string, body io.Reader, headers ...string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	r := must.Get(http.NewRequestWithContext(c.t.Context(), method, c.url+path, body))(c.t)
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return must.Get(c.http.Do(r))(c.t)
}

func (c caller) do(route, body string, headers ...string) response {
	got := c.open(route, strings.NewReader(body), headers...)
	defer got.Body.Close()
	if got.StatusCode == http.StatusSwitchingProtocols {
		return response{c.t, got.StatusCode, got.Header, ""}
	}
	return response{c.t, got.StatusCode, got.Header, string(must.Get(io.ReadAll(got.Body))(c.t))}
}

func (c caller) want(status int, route, body string, headers ...string) response {
	c.t.Helper()
	got := c.do(route, body, headers...)
	if got.status != status {
		c.t.Errorf("%.200s %.200s: got %d %.500s, want %d", route, body, got.status, got.text, status)
	}
	return got
}

// has checks for pieces of the body, in which ' stands for ".
func (r response) has(pieces ...string) response {
	r.t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(r.text, strings.ReplaceAll(piece, "'", `"`)) {
			r.t.Errorf("got %.800s, want it to have %s", r.text, piece)
		}
	}
	return r
}

func decoded[T any](r response) (out T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.text), &out); err != nil {
		r.t.Fatalf("%v in %s", err, r.text)
	}
	return out
}

// exampleOf returns the request that an operation gives as its example.
func exampleOf(id string) string {
	table := routes.Table()
	return table[slices.IndexFunc(table, func(op *routes.Operation) bool { return op.ID == id })].Example.Request
}
