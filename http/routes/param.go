package routes

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Param is a parameter of the query, unless it says otherwise.
type Param struct {
	Name    string
	Doc     string
	Example any
	Header  bool
	InPath  bool // describes a segment of the route, such as {template}
	Repeats bool
	Enum    []string
}

func conversationParam() Param {
	return Param{Name: "conversation", Doc: "The conversation: the main one by default.", Example: "C1"}
}

func limitParam() Param {
	return Param{Name: "limit", Doc: "The most items in the page.", Example: 50}
}

func typesParam() Param {
	return Param{
		Name:    "types",
		Doc:     "The full names of the events to give: all by default.",
		Example: []string{"wardrik.run.completed"},
		Repeats: true,
	}
}

func pageParams() []Param {
	return []Param{{Name: "after", Doc: "The next of an earlier page."}, limitParam()}
}

func pageBackParams() []Param {
	return []Param{{Name: "before", Doc: "The next of an earlier page, for older items."}, limitParam()}
}

func eventParams() []Param {
	return []Param{
		{
			Name: "after",
			Doc:  "The cursor to start after. Without one, a page starts at the oldest event and a stream at the next.",
		},
		limitParam(),
		typesParam(),
		{
			Name: "order",
			Doc:  "With newest, a page goes backwards: from after, or else from the end of the log.",
			Enum: []string{"oldest", "newest"},
		},
	}
}

func followParams() []Param {
	return append(
		eventParams(),
		Param{Name: "Last-Event-ID", Doc: "The cursor that a stream starts after, whatever after says.", Header: true},
	)
}

func selectionParams() []Param {
	return []Param{
		{Name: "agents", Doc: "The IDs of agents.", Example: []string{"acme/triage"}, Repeats: true},
		{
			Name:    "resources",
			Doc:     "Patterns over agents' resource names.",
			Example: []string{"acme/agent/*"},
			Repeats: true,
		},
	}
}

// QueryParams returns all that the operation takes in its query.
func (op *Operation) QueryParams() []Param {
	params := slices.DeleteFunc(slices.Clone(op.Params), func(p Param) bool { return p.Header || p.InPath })
	if op.Conversation {
		params = append(params, conversationParam())
	}
	return params
}

// readURL checks the path's and the query's parameters, and finds the conversation that they name.
func (c *Call) readURL() error {
	var problems protocol.Problems
	for _, name := range c.HTTP.ParamNames() {
		if c.HTTP.Param(name) == "" {
			problems.Addf(name, "must not be empty")
		}
	}
	c.Target = protocol.Target{Agent: protocol.AgentID(c.Path("agent")), Conversation: c.Path("conversation")}
	if raw := c.HTTP.Request().URL.RawQuery; raw != "" && c.Op.Role != Public {
		c.readQuery(raw, &problems)
	}
	return problems.Err()
}

func (c *Call) readQuery(raw string, problems *protocol.Problems) {
	query, err := url.ParseQuery(raw)
	c.Query = query
	if err != nil {
		problems.Addf("query", "%v; percent-encode each value", err)
	}
	params := c.Op.QueryParams()
	for _, name := range slices.Sorted(maps.Keys(c.Query)) {
		if i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name }); i >= 0 {
			params[i].check(c.Query[name], problems)
		} else if !c.host.Sessions || name == "conversation" { // any other may be the application's
			problems.Addf("query", "%.80q is not a parameter of this route, which takes %s", name, paramNames(params))
		}
	}
	switch named := c.Query.Get("conversation"); {
	case c.Target.Conversation == "":
		c.Target.Conversation = named
	case named != "" && named != c.Target.Conversation:
		problems.Addf("conversation", "the path and the query name different ones")
	}
}

func (p Param) check(values []string, problems *protocol.Problems) {
	switch value := values[0]; {
	case p.Repeats:
		if slices.Contains(values, "") {
			problems.Addf(p.Name, "must not be empty")
		}
	case len(values) > 1:
		problems.Addf(p.Name, "is given %d times, and takes one value", len(values))
	case p.Enum != nil && !slices.Contains(p.Enum, value):
		problems.Addf(p.Name, "must be %s, not %.80q", strings.Join(p.Enum, " or "), value)
	case p.Name == "limit":
		if n, err := strconv.Atoi(value); err != nil || n < 1 || n > protocol.MaxPageSize {
			problems.Addf(p.Name, "must be a whole number from 1 to %d, not %.80q", protocol.MaxPageSize, value)
		}
	}
}

func paramNames(params []Param) string {
	if len(params) == 0 {
		return "none"
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	return strings.Join(names, ", ")
}

// Path returns a parameter of the path, decoded.
func (c *Call) Path(name string) string {
	decoded, _ := url.PathUnescape(c.HTTP.Param(name)) // net/http has found it well formed
	return decoded
}

func (c *Call) limit() int {
	n, _ := strconv.Atoi(c.Query.Get("limit")) // checked already; 0 is none
	return n
}

func (c *Call) page() protocol.Page {
	return protocol.Page{After: c.Query.Get("after"), Limit: c.limit()}
}

func (c *Call) pageBack() protocol.PageBack {
	return protocol.PageBack{Before: c.Query.Get("before"), Limit: c.limit()}
}

func (c *Call) selection() protocol.Selection {
	return protocol.Selection{Agents: typed[protocol.AgentID](c.Query["agents"]), Resources: c.Query["resources"]}
}

func (c *Call) eventQuery() protocol.EventQuery {
	return protocol.EventQuery{
		After: protocol.Cursor(
			c.Query.Get("after"),
		),
		Limit:       c.limit(),
		Types:       typed[protocol.EventType](c.Query["types"]),
		NewestFirst: c.Query.Get("order") == "newest",
	}
}

// followQuery lets the header win, because a browser reconnects to its first URL.
func (c *Call) followQuery() protocol.EventQuery {
	query := c.eventQuery()
	if last := c.Header("Last-Event-ID"); last != "" {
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
