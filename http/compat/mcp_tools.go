package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
)

// maxResultBytes bounds a tool's result, which is held whole and then given to a model.
const maxResultBytes = 4 << 20

var (
	// messageOperations and cancelOperations are the only tools that change anything.
	messageOperations = []string{"agent.ask", "agent.reply"}
	cancelOperations  = []string{"agent.cancel", "agent.cancel_run", "agents.cancel"}
	// withheld matches the reads that hand out a way in, or all that somebody has, or that are not documents.
	withheld    = regexp.MustCompile(`authorization|export|backup|profile|^workers\.connect$`)
	pathSegment = regexp.MustCompile(`\{(\w+)\}`)
)

// operationTool is one of Wardrik's own operations as a tool. Its arguments are the route's parameters.
type operationTool struct {
	mcp.Tool
	op *routes.Operation
	// inPath, inQuery and inBody name the arguments.
	inPath, inQuery, inBody []string
}

func toolsOf(table []*routes.Operation) (tools []operationTool) {
	for _, op := range table {
		reads := op.Method() == http.MethodGet && op.Role != routes.Public && !withheld.MatchString(op.ID)
		acts := slices.Contains(messageOperations, op.ID) || slices.Contains(cancelOperations, op.ID)
		if reads || acts {
			tools = append(tools, toolOf(op, reads))
		}
	}
	return tools
}

func toolOf(op *routes.Operation, reads bool) operationTool {
	t, properties := operationTool{op: op}, object{}
	for _, match := range pathSegment.FindAllStringSubmatch(op.Paths()[0], -1) {
		t.inPath = append(t.inPath, match[1])
		properties[match[1]] = op.PathParam(match[1]).Schema()
	}
	for _, param := range op.QueryParams() {
		t.inQuery = append(t.inQuery, param.Name)
		properties[param.Name] = param.Schema()
	}
	required := t.inPath
	if slices.Contains(messageOperations, op.ID) {
		fields := object{
			"content": routes.Param{Doc: "The message."}.Schema(),
			"id":      routes.Param{Doc: "The message's ID. A repeat only gives the first answer."}.Schema(),
		}
		if op.ID == "agent.reply" {
			fields["timeout"] = object{"type": "number", "description": "Seconds to wait: 600 by default."}
		}
		maps.Copy(properties, fields)
		t.inBody, required = slices.Collect(maps.Keys(fields)), slices.Concat(required, []string{"content"})
	}
	name := strings.ReplaceAll(op.ID, ".", "_")
	t.Tool = mcp.NewToolWithRawSchema(name, op.Summary+". "+op.Description, schemaOf(properties, required))
	t.Annotations = mcp.ToolAnnotation{Title: op.Summary, ReadOnlyHint: &reads}
	return t
}

// allows only decides what is listed. The operation checks each call.
func (t operationTool) allows(caller *api.Scope) bool {
	op := t.op
	ofCluster := strings.HasPrefix(op.ID, "deployment.") || strings.HasPrefix(op.ID, "node.")
	switch {
	case op.Role == routes.AnyRole:
		return true
	case op.Role == routes.Deployment:
		return caller.Has(protocol.Owner) && caller.Reaches(protocol.Deployment)
	case ofCluster && !caller.Reaches(protocol.Deployment):
		return false
	}
	return caller.Has(op.Role) || op.OpenToChatters() && caller.Has(protocol.Chatter)
}

// handler serves a call as a request of the same caller to the operation's own route.
func (t operationTool) handler(api http.Handler, outer *http.Request) server.ToolHandlerFunc {
	return func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments := object{}
		maps.Copy(arguments, call.GetArguments())
		if t.op.ID == "agent.reply" {
			if arguments["id"] == nil {
				arguments["id"] = newID("msg_")
			}
			defer reportProgress(ctx, call, fmt.Sprint("message ", arguments["id"]))()
		}
		request, err := t.request(ctx, outer, arguments)
		if err != nil {
			return mcp.NewToolResultErrorFromErr("arguments", err), nil
		}
		response := &recorder{header: http.Header{}}
		api.ServeHTTP(response, request)
		return response.result(), nil
	}
}

func (t operationTool) request(ctx context.Context, outer *http.Request, arguments object) (*http.Request, error) {
	path, query, body := t.op.Paths()[0], url.Values{}, object{}
	for _, name := range t.inPath {
		if arguments[name] == nil || word(arguments[name]) == "" {
			return nil, invalid("%s: is required", name)
		}
	}
	for name, value := range arguments {
		list, isList := value.([]any)
		switch {
		case value == nil:
		case slices.Contains(t.inPath, name):
			path = strings.Replace(path, "{"+name+"}", url.PathEscape(word(value)), 1)
		case slices.Contains(t.inBody, name):
			body[name] = value
		case !slices.Contains(t.inQuery, name):
			return nil, invalid("%.80q is not an argument of this tool", name)
		case isList:
			for _, item := range list {
				query.Add(name, word(item))
			}
		default:
			query.Set(name, word(value))
		}
	}
	var encoded []byte
	if t.inBody != nil {
		encoded, _ = json.Marshal(body) // it was decoded from JSON
	}
	address, err := url.ParseRequestURI(path + "?" + query.Encode())
	if err != nil {
		return nil, err
	}
	// The headers stay, since they say who the caller is.
	request := outer.Clone(ctx)
	request.Method, request.URL = t.op.Method(), address
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded))
	request.Header.Set("Accept", "application/json")
	request.Header.Del("Accept-Encoding")
	request.Header.Del("Idempotency-Key")
	return request, nil
}

// word is a value as it stands in a URL.
func word(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// recorder keeps an operation's response.
type recorder struct {
	header   http.Header
	status   int
	body     bytes.Buffer
	tooLarge bool
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) Write(data []byte) (int, error) {
	r.tooLarge = r.tooLarge || r.body.Len()+len(data) > maxResultBytes
	if r.tooLarge {
		return 0, bytes.ErrTooLarge
	}
	return r.body.Write(data)
}

func (r *recorder) result() *mcp.CallToolResult {
	text := r.body.String()
	switch {
	case r.tooLarge:
		return mcp.NewToolResultErrorf("the result is larger than %d MB; ask for less", maxResultBytes>>20)
	case r.status >= http.StatusBadRequest:
		return mcp.NewToolResultError(text)
	case !utf8.ValidString(text):
		return mcp.NewToolResultError("the result is not text; fetch it from its HTTP route")
	case r.header.Get("Content-Type") == "application/json":
		return mcp.NewToolResultStructured(json.RawMessage(text), text)
	case text == "" && r.status != http.StatusOK:
		return mcp.NewToolResultText("Done.")
	}
	return mcp.NewToolResultText(text)
}

// schemaOf is the JSON Schema of an object with those properties and no others.
func schemaOf(properties object, required []string) json.RawMessage {
	schema, _ := json.Marshal(object{ // it has only strings, maps and lists
		"type": "object", "properties": properties, "required": append([]string{}, required...),
		"additionalProperties": false,
	})
	return schema
}
