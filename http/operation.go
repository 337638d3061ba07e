package httpapi

import (
	"iter"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

// What an operation asks of its caller, beside the roles that a token has.
const (
	public     protocol.Role = "none"       // no token
	anyRole    protocol.Role = "any"        // any token
	deployment protocol.Role = "deployment" // owner on the resource deployment
)

// operation is a row of the table: all that the router and OpenAPI know of it.
type operation struct {
	id    string
	route string // the method and path, where A stands for /v1/agents/{agent}
	// conversation means that it also answers under A/conversations/{conversation}, and with ?conversation=.
	conversation bool
	role         protocol.Role // documented here, enforced by the runtime
	status       int
	otherStatus  int    // a further status that has the same body
	otherGives   string // or the media type of its own
	versioned    bool   // whether the response has an ETag
	summary      string
	description  string
	params       []param // those of the query and headers; the path names its own
	example      example
	handler
}

// example is a request's body and the response's, as JSON.
type example struct{ request, response string }

// handler is how an operation is served, and what it takes and gives.
type handler struct {
	request, response *shape.Shape // nil without a JSON body
	takes, gives      string       // the media type of a body that is not JSON
	streams           bool         // whether Accept can ask for events instead
	sheds             bool         // whether its clients give up on any 4xx
	unbuilt           bool
	serve             func(*call) error
}

// operations returns the table.
func operations() []*operation {
	return slices.Concat(agentOperations(), turnOperations(), fileOperations(), signInOperations(), listOperations(), deploymentOperations(),
		overviewOperations(), inspectOperations(), hookOperations(), backupOperations(), unbuiltOperations())
}

func (op *operation) method() string {
	method, _, _ := strings.Cut(op.route, " ")
	return method
}

// paths returns the operation's path and then, if it has one, that of a named conversation.
func (op *operation) paths() []string {
	_, path, _ := strings.Cut(op.route, " ")
	suffix, ofAgent := strings.CutPrefix(path, "A")
	switch {
	case !ofAgent:
		return []string{path}
	case !op.conversation:
		return []string{agentPath + suffix}
	}
	return []string{agentPath + suffix, agentPath + "/conversations/{conversation}" + strings.TrimSuffix(suffix, "/conversation")}
}

// shed turns a 429 into a 503 for clients that would take it as final.
func (op *operation) shed(err error) error {
	if op.sheds && protocol.TypeOf(err) == protocol.RateLimited {
		return protocol.Errorf(protocol.Unavailable, "%v", err)
	}
	return err
}

// none stands for a body that is absent.
type none = struct{}

type events = iter.Seq2[protocol.Event, error]

// handle serves an operation that takes In and gives Out, as JSON.
func handle[In, Out any](do func(*call, In) (Out, error)) handler {
	return handleOrFollow(do, nil)
}

// handleOrFollow is handle, but a request that accepts an event stream gets that of follow.
func handleOrFollow[In, Out any](do func(*call, In) (Out, error), follow func(*call, In) (events, error)) handler {
	h := handler{request: bodyShape[In](), response: bodyShape[Out](), streams: follow != nil}
	in := shape.Of[In]()
	h.serve = func(c *call) error {
		var body In
		if err := c.decode(in, &body); err != nil {
			return err
		}
		if follow != nil && c.wantsStream() {
			return c.stream(func() (events, error) { return follow(c, body) })
		}
		out, err := do(c, body)
		switch {
		case err != nil:
			return err
		case h.response == nil:
			c.server.send(c.http, c.op.status, nil)
			return nil
		}
		return c.answer(out)
	}
	return h
}

// give serves an operation that takes no body.
func give[Out any](do func(*call) (Out, error)) handler {
	return handle(func(c *call, _ none) (Out, error) { return do(c) })
}

// act serves an operation that neither takes a body nor gives one.
func act(do func(*call) error) handler {
	return give(func(c *call) (none, error) { return none{}, do(c) })
}

// giveEvents serves a log: a page of it, or a stream.
func giveEvents(page func(*call) (protocol.Events, error), follow func(*call) (events, error)) handler {
	h := handleOrFollow(
		func(c *call, _ none) (protocol.Events, error) { return page(c) },
		func(c *call, _ none) (events, error) { return follow(c) },
	)
	h.sheds = true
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
