package httpapi

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// param is a parameter of the query or, with header set, a header.
type param struct {
	name    string
	doc     string
	example any
	header  bool
	repeats bool
	enum    []string
}

func conversationParam() param {
	return param{name: "conversation", doc: "The conversation: the main one by default.", example: "C1"}
}

func limitParam() param {
	return param{name: "limit", doc: "The most items in the page.", example: 50}
}

func typesParam() param {
	return param{name: "types", doc: "The full names of the events to give: all by default.", example: []string{"wardrik.run.completed"}, repeats: true}
}

func pageParams() []param {
	return []param{{name: "after", doc: "The next of an earlier page."}, limitParam()}
}

func pageBackParams() []param {
	return []param{{name: "before", doc: "The next of an earlier page, for older items."}, limitParam()}
}

func eventParams() []param {
	return []param{
		{name: "after", doc: "The cursor to start after. Without one, a page starts at the oldest event and a stream at the next."},
		limitParam(),
		typesParam(),
		{name: "order", doc: "With newest, a page goes backwards: from after, or else from the end of the log.", enum: []string{"oldest", "newest"}},
	}
}

func followParams() []param {
	return append(eventParams(), param{name: "Last-Event-ID", doc: "The cursor that a stream starts after, whatever after says.", header: true})
}

func selectionParams() []param {
	return []param{
		{name: "agents", doc: "The IDs of agents.", example: []string{"acme/triage"}, repeats: true},
		{name: "resources", doc: "Patterns over agents' resource names.", example: []string{"acme/agent/*"}, repeats: true},
	}
}

// queryParams returns all that the operation takes in its query.
func (op *operation) queryParams() []param {
	params := slices.DeleteFunc(slices.Clone(op.params), func(p param) bool { return p.header })
	if op.conversation {
		params = append(params, conversationParam())
	}
	return params
}

// readURL checks the path's and the query's parameters, and finds the conversation that they name.
func (c *call) readURL() error {
	var problems protocol.Problems
	for _, name := range c.http.ParamNames() {
		if c.http.Param(name) == "" {
			problems.Addf(name, "must not be empty")
		}
	}
	c.target = protocol.Target{Agent: protocol.AgentID(c.path("agent")), Conversation: c.path("conversation")}
	if raw := c.http.Request().URL.RawQuery; raw != "" && c.op.role != public {
		c.readQuery(raw, &problems)
	}
	return problems.Err()
}

func (c *call) readQuery(raw string, problems *protocol.Problems) {
	var err error
	if c.query, err = url.ParseQuery(raw); err != nil {
		problems.Addf("query", "%v; percent-encode each value", err)
	}
	params := c.op.queryParams()
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		if i := slices.IndexFunc(params, func(p param) bool { return p.name == name }); i >= 0 {
			params[i].check(c.query[name], problems)
		} else if c.server.Authenticator == nil || name == "conversation" { // any other may be the application's
			problems.Addf("query", "%.80q is not a parameter of this route, which takes %s", name, paramNames(params))
		}
	}
	switch named := c.query.Get("conversation"); {
	case c.target.Conversation == "":
		c.target.Conversation = named
	case named != "" && named != c.target.Conversation:
		problems.Addf("conversation", "the path and the query name different ones")
	}
}

func (p param) check(values []string, problems *protocol.Problems) {
	switch value := values[0]; {
	case p.repeats:
		if slices.Contains(values, "") {
			problems.Addf(p.name, "must not be empty")
		}
	case len(values) > 1:
		problems.Addf(p.name, "is given %d times, and takes one value", len(values))
	case p.enum != nil && !slices.Contains(p.enum, value):
		problems.Addf(p.name, "must be %s, not %.80q", strings.Join(p.enum, " or "), value)
	case p.name == "limit":
		if n, err := strconv.Atoi(value); err != nil || n < 1 || n > protocol.MaxPageSize {
			problems.Addf(p.name, "must be a whole number from 1 to %d, not %.80q", protocol.MaxPageSize, value)
		}
	}
}

func paramNames(params []param) string {
	if len(params) == 0 {
		return "none"
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	return strings.Join(names, ", ")
}

// path returns a parameter of the path, decoded.
func (c *call) path(name string) string { return unescape(c.http.Param(name)) }

func (c *call) limit() int {
	n, _ := strconv.Atoi(c.query.Get("limit")) // checked already; 0 is none
	return n
}

func (c *call) page() protocol.Page {
	return protocol.Page{After: c.query.Get("after"), Limit: c.limit()}
}

func (c *call) pageBack() protocol.PageBack {
	return protocol.PageBack{Before: c.query.Get("before"), Limit: c.limit()}
}

func (c *call) selection() protocol.Selection {
	return protocol.Selection{Agents: typed[protocol.AgentID](c.query["agents"]), Resources: c.query["resources"]}
}

func (c *call) eventQuery() protocol.EventQuery {
	return protocol.EventQuery{
		After: protocol.Cursor(c.query.Get("after")), Limit: c.limit(), Types: typed[protocol.EventType](c.query["types"]),
		NewestFirst: c.query.Get("order") == "newest",
	}
}

// followQuery lets the header win, because a browser reconnects to its first URL.
func (c *call) followQuery() protocol.EventQuery {
	query := c.eventQuery()
	if last := c.header("Last-Event-ID"); last != "" {
		query.After = protocol.Cursor(last)
	}
	return query
}

func typed[T ~string](values []string) []T {
	var out []T
	for _, value := range values {
		out = append(out, T(value))
	}
	return out
}
