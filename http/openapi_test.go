package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// spec is the OpenAPI document as a client reads it.
type spec struct {
	Servers    []struct{ URL string }
	Paths      map[string]map[string]specOperation
	Components struct {
		Schemas   json.RawMessage
		Responses map[string]specBody
	}
}

type specOperation struct {
	OperationID, Summary, Description string
	Parameters                        []struct{ Name, Description string }
	RequestBody                       specBody
	Responses                         map[string]specBody
}

type specBody struct {
	Content map[string]specContent
	Stream  specContent `json:"x-event-stream"`
}

type specContent struct{ Schema, Example json.RawMessage }

func readSpec(t testing.TB, handler http.Handler, path string) (s spec) {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	must.Get(0, json.Unmarshal(w.Body.Bytes(), &s))(t)
	return s
}

// checker is a transport that fails the test for a response that the document does not describe.
type checker struct {
	t        *testing.T
	spec     spec
	router   *server
	next     *http.Transport
	compiled sync.Map
}

func newChecker(t *testing.T) *checker {
	c := &checker{t: t, router: New(nil, Options{}).(*server), next: &http.Transport{}}
	c.spec = readSpec(t, c.router, "/v1/openapi.json")
	t.Cleanup(c.next.CloseIdleConnections)
	return c
}

func (c *checker) validate(what string, schema json.RawMessage, data []byte) {
	resolved, ok := c.compiled.Load(string(schema))
	if !ok {
		whole := fmt.Sprintf(`{"allOf": [%s], "$defs": %s}`, schema, c.spec.Components.Schemas)
		var root jsonschema.Schema
		must.Get(0, json.Unmarshal([]byte(strings.ReplaceAll(whole, "#/components/schemas/", "#/$defs/")), &root))(c.t)
		for _, def := range root.Defs {
			if def.Properties != nil { // so that a field which the document lacks is seen
				def.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
			}
		}
		resolved = must.Get(root.Resolve(nil))(c.t)
		c.compiled.Store(string(schema), resolved)
	}
	var value any
	err := json.Unmarshal(data, &value)
	if err == nil {
		err = resolved.(*jsonschema.Resolved).Validate(value)
	}
	if err != nil {
		c.t.Errorf("%s: %v in %.1000s", what, err, data)
	}
}

// documented returns the body that the document gives for a response.
func (c *checker) documented(r *http.Request, status int) (specBody, bool) {
	found := c.router.echo.NewContext(r, nil)
	c.router.echo.Router().Find(r.Method, foldAgent(r.Method, routes.EscapedPath(r.URL)), found)
	path := regexp.MustCompile(`:(\w+)`).ReplaceAllString(found.Path(), "{$1}")
	body, ok := c.spec.Paths[path][strings.ToLower(r.Method)].Responses[strconv.Itoa(status)]
	if !ok && status >= http.StatusBadRequest {
		return c.spec.Components.Responses["Error"], true
	}
	return body, ok
}

func (c *checker) RoundTrip(r *http.Request) (*http.Response, error) {
	got, err := c.next.RoundTrip(r)
	if err != nil || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		return got, err
	}
	what, media := fmt.Sprintf("%s %s %d", r.Method, r.URL.Path, got.StatusCode), got.Header.Get("Content-Type")
	media, _, _ = strings.Cut(media, ";")
	body, known := c.documented(r, got.StatusCode)
	content, described := body.Content[media]
	if media == eventStreamType {
		content, described = body.Stream, body.Stream.Schema != nil
	}
	switch {
	case !known || got.Header.Get("Request-Id") == "" || described != (media != "" || body.Content != nil):
		c.t.Errorf("%s: is not as documented: %v", what, got.Header)
	case media == eventStreamType:
		got.Body = &frameChecker{
			ReadCloser: got.Body,
			check:      func(data []byte) { c.validate(what, content.Schema, data) },
		}
	case media == jsonType:
		defer got.Body.Close()
		data, err := io.ReadAll(got.Body)
		if err != nil {
			return nil, err
		}
		c.validate(what, content.Schema, data)
		got.Body = io.NopCloser(bytes.NewReader(data))
	}
	return got, nil
}

type frameChecker struct {
	io.ReadCloser
	check   func([]byte)
	partial []byte
}

func (f *frameChecker) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	lines := bytes.Split(append(f.partial, p[:n]...), []byte("\n"))
	for _, line := range lines[:len(lines)-1] {
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			f.check(data)
		}
	}
	f.partial = lines[len(lines)-1]
	return n, err
}

func TestEverythingIsDescribedAndExamplesFit(t *testing.T) {
	t.Parallel()
	c, ids := newChecker(t), map[string]bool{}
	for _, methods := range c.spec.Paths {
		for _, op := range methods {
			if ids[op.OperationID] || op.Summary == "" || strings.HasPrefix(op.Description, "\n") {
				t.Errorf("%s is not described, or not alone", op.OperationID)
			}
			ids[op.OperationID] = true
			for _, p := range op.Parameters {
				if p.Description == "" {
					t.Errorf("%s: %s is not described", op.OperationID, p.Name)
				}
			}
			op.Responses["request"] = op.RequestBody
			for _, body := range op.Responses {
				if content := body.Content[jsonType]; content.Schema != nil {
					c.validate(op.OperationID, content.Schema, content.Example)
				}
			}
		}
	}
	var schemas map[string]*jsonschema.Schema
	must.Get(0, json.Unmarshal(c.spec.Components.Schemas, &schemas))(t)
	for name, schema := range schemas {
		for _, form := range append(schema.OneOf, schema) {
			for key, property := range form.Properties {
				if property.Description == "" {
					t.Errorf("%s.%s needs a doc tag", name, key)
				}
			}
		}
	}
}

func TestTheDocumentNamesItsPrefix(t *testing.T) {
	api := New(nil, Options{})
	for prefix, want := range map[string]string{"": "/", "/my/agents": "/my/agents", "/agents/": "/agents"} {
		got := readSpec(t, http.StripPrefix(prefix, api), strings.TrimSuffix(prefix, "/")+"/v1/openapi.json?x=1")
		if got.Servers[0].URL != want {
			t.Errorf("under %q the server is %q", prefix, got.Servers[0].URL)
		}
	}
}
