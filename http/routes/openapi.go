package routes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

type object = map[string]any

// document is an OpenAPI document, but for the address that it is served at.
type document struct {
	OpenAPI    string            `json:"openapi"`
	Info       object            `json:"info"`
	Servers    []object          `json:"servers"`
	Security   []object          `json:"security"`
	Paths      map[string]object `json:"paths"`
	Components object            `json:"components"`
}

const introduction = `Wardrik runs durable AI agents on a cluster. Any node answers any request.

An agent's ID is agt_1, acme/triage or acme/@maria/notes. In a path its slashes may be literal or encoded. ` +
	`A body is JSON whatever its Content-Type. Durations are seconds, and times are RFC 3339 in UTC. ` +
	`Every response has a request-id header.`

// serveDocument names as the server whatever prefix the request came under.
func serveDocument(c *Call) (json.RawMessage, error) {
	doc, err := c.host.document()
	if err != nil {
		return nil, err
	}
	doc.Servers = []object{{"url": "/"}}
	if sent, err := url.ParseRequestURI(c.HTTP.Request().RequestURI); err == nil {
		prefix := strings.TrimSuffix(sent.EscapedPath(), EscapedPath(c.HTTP.Request().URL))
		doc.Servers[0]["url"] = cmp.Or(prefix, "/")
	}
	var out bytes.Buffer
	err = encode(&out, doc)
	return out.Bytes(), err
}

// OpenAPI returns the document of a table, for the generator of the packages in other languages.
func OpenAPI(table []*Operation) ([]byte, error) {
	doc, err := describe(table, "")
	if err != nil {
		return nil, err
	}
	return json.Marshal(doc)
}

func describe(table []*Operation, version string) (document, error) {
	d := describer{schemas: shape.Components{}, pathParam: regexp.MustCompile(`\{(\w+)\}`)}
	paths := map[string]object{}
	for _, op := range table {
		for i, path := range op.Paths() {
			if paths[path] == nil {
				paths[path] = object{}
			}
			paths[path][strings.ToLower(op.Method())] = d.operation(op, path, i > 0)
		}
	}
	failure := object{
		"description": "The request failed. The type is invalid_request (400, 405, 413, 426), " +
			"unauthorized (401), forbidden (403), not_found (404), conflict (409), rate_limited (429), " +
			"internal (500), not_supported (501) or unavailable (503).",
		"headers": object{"Retry-After": header("Seconds to wait, after a 429 or 503.")},
		"content": d.content(
			shape.Of[errorResponse](),
			"",
			`{"error": {"type": "not_found", "message": "there is no agent acme/triage"}}`,
		),
	}
	return document{
		OpenAPI:  "3.1.0",
		Info:     object{"title": "Wardrik", "version": cmp.Or(version, "dev"), "description": introduction},
		Security: []object{{"token": []string{}}},
		Paths:    paths,
		Components: object{
			"schemas":   d.schemas,
			"responses": object{"Error": failure},
			"securitySchemes": object{
				"token": object{"type": "http", "scheme": "bearer", "description": "An API token: wrk_..."},
			},
		},
	}, d.err
}

type describer struct {
	schemas   shape.Components
	pathParam *regexp.Regexp
	err       error
}

// operation describes op at one of its paths: with named set, that of a named conversation.
func (d *describer) operation(op *Operation, path string, named bool) object {
	group, _, _ := strings.Cut(op.ID, ".")
	out := object{
		"operationId": op.ID,
		"tags":        []string{group},
		"summary":     op.Summary,
		"description": op.Description + "\n\nRole: " + string(op.Role) + ".",
		"x-role":      op.Role,
		"parameters":  d.parameters(op, path, named),
		"responses":   d.responses(op),
	}
	if named {
		out["operationId"] = op.ID + "_in_conversation"
	}
	if op.Once {
		out["x-once"] = true
	}
	if op.Slow {
		out["x-slow"] = true
	}
	if op.Role == Public {
		out["security"] = []object{}
	}
	if content := withOtherTypes(d.content(op.Request, op.Takes, op.Example.Request), op); content != nil {
		out["requestBody"] = object{"content": content}
	}
	return out
}

func (d *describer) parameters(op *Operation, path string, named bool) []object {
	out := []object{}
	for _, match := range d.pathParam.FindAllStringSubmatch(path, -1) {
		described := op.PathParam(match[1]).describe("path")
		described["required"] = true
		out = append(out, described)
	}
	for _, p := range op.Params {
		switch {
		case p.Header:
			out = append(out, p.describe("header"))
		case !p.InPath:
			out = append(out, p.describe("query"))
		}
	}
	if op.Conversation && !named {
		out = append(out, conversationParam().describe("query"))
	}
	return out
}

// PathParam describes a segment of the route: as the row does, or else as one that many routes share.
func (op *Operation) PathParam(name string) Param {
	for _, p := range op.Params {
		if p.InPath && p.Name == name {
			return p
		}
	}
	about := map[string][2]string{
		"agent":        {"The agent's ID.", "acme/triage"},
		"conversation": {"The conversation. It comes into being with its first message.", "C1"},
		"interrupt":    {"The interrupt's ID.", "call_7Hq2"},
		"call":         {"The tool call's ID.", "call_7Hq2"},
		"trigger":      {"The trigger's name.", "daily"},
		"token":        {"The token's ID.", "3f9a61c0d4e2"},
		"secret":       {"The secret's name.", "ANTHROPIC_API_KEY"},
		"node":         {"The node's name.", "b"},
		"profile":      {"One of cpu, heap, allocs, goroutine and trace.", "heap"},
		"provider":     {"The sign-in provider's name in Settings.", "github"},
		"signin":       {"What the link has in that place.", "k3Vd"},
		"path":         {"The file's path, which may have slashes.", "notes/today.md"},
	}[name]
	return Param{Name: name, Doc: about[0], Example: about[1]}
}

// Schema is the JSON Schema of the parameter's value, with its description.
func (p Param) Schema() map[string]any {
	schema := p.schema()
	schema["description"] = p.Doc
	return schema
}

func (p Param) schema() object {
	schema := object{"type": "string"}
	switch {
	case p.Name == "limit":
		schema = object{"type": "integer", "minimum": 1, "maximum": protocol.MaxPageSize}
	case p.Repeats:
		schema = object{"type": "array", "items": schema}
	case p.Enum != nil:
		schema["enum"] = p.Enum
	}
	return schema
}

func (p Param) describe(in string) object {
	out := object{"name": p.Name, "in": in, "description": p.Doc, "schema": p.schema()}
	if p.Example != nil {
		out["example"] = p.Example
	}
	return out
}

// withOtherTypes adds the further media types that the operation's body may have, if there is a body.
func withOtherTypes(content object, op *Operation) object {
	if content == nil {
		return nil
	}
	for _, mediaType := range op.OtherTypes {
		content[mediaType] = object{"schema": object{"type": "string", "format": "binary"}}
	}
	return content
}

func (d *describer) responses(op *Operation) object {
	success := object{"description": http.StatusText(op.Status)}
	content := withOtherTypes(d.content(op.Response, op.Gives, op.Example.Response), op)
	if content != nil {
		success["content"] = content
	}
	if op.Streams {
		// Listed under content, a stream would make a generated client's result "JSON or a string" for every caller.
		success["description"] = "JSON or, with Accept: text/event-stream, server-sent events. " +
			"Each frame's id is a cursor, and its one data line is an Event."
		success["x-event-stream"] = object{"schema": d.schemas.Schema(shape.Of[protocol.Event]())}
	}
	if op.Versioned {
		success["headers"] = object{"ETag": header("The document's version, for If-Match.")}
	}
	out := object{strconv.Itoa(op.Status): success, "default": object{"$ref": "#/components/responses/Error"}}
	if op.OtherGives != "" {
		content = d.content(nil, op.OtherGives, "")
	}
	if op.OtherStatus == http.StatusNoContent {
		out[strconv.Itoa(op.OtherStatus)] = object{"description": http.StatusText(op.OtherStatus)}
	} else if op.OtherStatus != 0 {
		out[strconv.Itoa(op.OtherStatus)] = object{"description": http.StatusText(op.OtherStatus), "content": content}
	}
	return out
}

// content describes a body: JSON of shape s, bytes of the given media type, or nil for none.
func (d *describer) content(s *shape.Shape, media, example string) object {
	switch {
	case media != "":
		media, _, _ = strings.Cut(media, ";")
		return object{media: object{}}
	case s == nil:
		return nil
	}
	var decoded any
	if err := json.Unmarshal([]byte(example), &decoded); err != nil {
		d.err = fmt.Errorf("read example %q: %w", example, err)
	}
	schema := d.schemas.Schema(s)
	d.schemas.Illustrate(schema, decoded)
	return object{jsonType: object{"schema": schema, "example": json.RawMessage(example)}}
}

func header(description string) object {
	return object{"description": description, "schema": object{"type": "string"}}
}
