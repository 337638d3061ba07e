package routes

import (
	"iter"
	"net/http"
	"reflect"
	"strings"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

// What an operation asks of its caller, beside the roles that a token has.
const (
	Public     protocol.Role = "none"       // no token
	AnyRole    protocol.Role = "any"        // any token
	Deployment protocol.Role = "deployment" // owner on the resource deployment
)

// AgentPath is what A stands for in a route.
const AgentPath = "/v1/agents/{agent}"

// Operation is a row of the table: all that the router, OpenAPI and the generated code know of it.
type Operation struct {
	ID    string
	Route string // the method and path, such as "GET A/runs"
	// Conversation means that it also answers under A/conversations/{conversation}, and with ?conversation=.
	Conversation bool
	Role         protocol.Role // documented here, enforced by package api
	Urgency      Urgency
	Status       int
	OtherStatus  int    // a further status that has the same body
	OtherGives   string // or the media type of its own
	Versioned    bool   // whether the response has an ETag
	// Once means that a repeat could do or answer something else, so a client must not send it to a second node.
	Once bool
	// Slow means that it may wait for tool calls or act on many agents, so a client waits longer for it.
	Slow bool
	// GoDoc is the comment of the method that `make generate` gives the root package's Scope and the Go client.
	// Its first word is the name, and the method of api.Scope with that name gives the signature.
	GoDoc       string
	Summary     string
	Description string
	Params      []Param
	Example     Example
	// ErrorBody, if set, gives a failure the shape that another protocol expects.
	ErrorBody func(*protocol.Error) any
	Handler
}

// Example is a request's body and the response's, as JSON.
type Example struct{ Request, Response string }

// Handler is how an operation is served, and what it takes and gives. Handle, Give and Act make the usual ones.
type Handler struct {
	Request, Response *shape.Shape // nil without a JSON body
	Takes, Gives      string       // the media type of a body that is not JSON
	OtherTypes        []string     // that such a body may also have
	Streams           bool         // whether Accept can ask for events instead
	Avoids429         bool         // whether its clients give up on any 4xx, and so get a 503 instead
	MaxBody           int          // in place of protocol.MaxBodyBytes
	Serve             func(*Call) error

	in, out reflect.Type // the Go types of Request and Response
}

// subjects has an entry for each table_*.go, which registers itself so that a new one edits no shared list.
var subjects []func() []*Operation

func register(subject func() []*Operation) { subjects = append(subjects, subject) }

// Table returns every operation of Wardrik's own API.
func Table() []*Operation {
	var table []*Operation
	for _, subject := range subjects {
		table = append(table, subject()...)
	}
	return table
}

// Bodies returns the Go types of the request and the response, or nil for one that is not JSON.
func (h Handler) Bodies() (in, out reflect.Type) { return h.in, h.out }

// Method returns the HTTP method.
func (op *Operation) Method() string {
	method, _, _ := strings.Cut(op.Route, " ")
	return method
}

// Paths returns the operation's path and then, if it has one, that of a named conversation.
func (op *Operation) Paths() []string {
	_, path, _ := strings.Cut(op.Route, " ")
	suffix, ofAgent := strings.CutPrefix(path, "A")
	switch {
	case !ofAgent:
		return []string{path}
	case !op.Conversation:
		return []string{AgentPath + suffix}
	}
	named := AgentPath + "/conversations/{conversation}" + strings.TrimSuffix(suffix, "/conversation")
	return []string{AgentPath + suffix, named}
}

// isOrdinaryRead reports whether an answer may be refused for its size, since nothing has been done for it.
func (op *Operation) isOrdinaryRead() bool {
	return op.Method() == http.MethodGet && op.Urgency == Normal
}

// avoid429 turns a 429 into a 503 for clients that would take it as final.
func (op *Operation) avoid429(err error) error {
	if op.Avoids429 && protocol.TypeOf(err) == protocol.RateLimited {
		return protocol.Errorf(protocol.Unavailable, "%v", err)
	}
	return err
}

// none stands for a body that is absent.
type none = struct{}

type events = iter.Seq2[protocol.Event, error]

// Handle serves an operation that takes In and gives Out, as JSON.
func Handle[In, Out any](do func(*Call, In) (Out, error)) Handler {
	return handleOrFollow(do, nil)
}

// handleOrFollow is Handle, but a request that accepts an event stream gets that of follow.
func handleOrFollow[In, Out any](do func(*Call, In) (Out, error), follow func(*Call, In) (events, error)) Handler {
	h := Handler{Request: bodyShape[In](), Response: bodyShape[Out](), Streams: follow != nil}
	if h.Request != nil {
		h.in = reflect.TypeFor[In]()
	}
	if h.Response != nil {
		h.out = reflect.TypeFor[Out]()
	}
	if h.in == reflect.TypeFor[protocol.Ask]() || h.in == reflect.TypeFor[protocol.ReplyRequest]() {
		h.MaxBody = protocol.MaxMessageBodyBytes
	}
	in := shape.Of[In]()
	h.Serve = func(c *Call) error {
		var body In
		if err := c.decode(in, &body); err != nil {
			return err
		}
		if follow != nil && c.wantsStream() {
			return c.stream(func() (events, error) { return follow(c, body) })
		}
		c.share.holdsRows = c.Op.isOrdinaryRead()
		out, err := do(c, body)
		switch {
		case err != nil:
			return err
		case h.Response == nil:
			c.Send(c.Op.Status, nil)
			return nil
		}
		return c.answer(out)
	}
	return h
}

// Give serves an operation that takes no body.
func Give[Out any](do func(*Call) (Out, error)) Handler {
	return Handle(func(c *Call, _ none) (Out, error) { return do(c) })
}

// Act serves an operation that neither takes a body nor gives one.
func Act(do func(*Call) error) Handler {
	return Give(func(c *Call) (none, error) { return none{}, do(c) })
}

// giveEvents serves a log: a page of it, or a stream.
func giveEvents(page func(*Call) (protocol.Events, error), follow func(*Call) (events, error)) Handler {
	h := handleOrFollow(
		func(c *Call, _ none) (protocol.Events, error) { return page(c) },
		func(c *Call, _ none) (events, error) { return follow(c) },
	)
	h.Avoids429 = true
	return h
}

func bodyShape[T any]() *shape.Shape {
	if _, absent := any(new(T)).(*none); absent {
		return nil
	}
	return shape.Of[T]()
}

// list keeps an empty list from being written as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
