package protocol

import (
	"encoding/json"
	"time"
)

// Caller is who sent a request, and what they may do.
type Caller struct {
	Principal Ref      `json:"principal" doc:"Whom the caller acts as."`
	Roles     []Role   `json:"roles" enum:"reader,messenger,approver,definer,worker,owner,chatter" doc:"What the caller may do."`
	Resources []string `json:"resources" doc:"Patterns of the resources that the caller reaches."`
	Token     *Token   `json:"token,omitempty" doc:"The caller's token, unless the application vouches for them."`
}

// Fleet is the connected workers that offer the same tools to the same agents.
type Fleet struct {
	Nodes     []string      `json:"nodes" doc:"The node that each worker is connected to."`
	Resources []string      `json:"resources" doc:"Patterns of the agents that they serve."`
	Tools     []OfferedTool `json:"tools" doc:"What they offer."`
	Names     []string      `json:"names,omitempty" doc:"What they call themselves, each name once."`
	Skipped   []SkippedTool `json:"skipped,omitempty" doc:"Tools that they list and that cannot be used: up to 16 of each worker's."`
}

// SkippedTool is a tool that no agent is offered.
type SkippedTool struct {
	Name string `json:"name" doc:"The name that it was listed under."`
	Why  string `json:"why" doc:"What is wrong with it."`
}

// OfferedTool is a tool, with what its worker promises about it.
type OfferedTool struct {
	Name        string          `json:"name" doc:"The tool's real name, such as workers/refund."`
	Description string          `json:"description,omitempty" doc:"What the model is told of it."`
	Schema      json.RawMessage `json:"schema" doc:"The JSON Schema of its arguments."`
	ReadOnly    bool            `json:"read_only" doc:"Whether it changes nothing."`
	Idempotent  bool            `json:"idempotent" doc:"Whether a call may be sent twice."`
	OpenWorld   bool            `json:"open_world" doc:"Whether its results are outside content."`
}

// Spending is what all of an agent's conversations have used, and how that stands against its budgets.
type Spending struct {
	Today   Spend       `json:"today" doc:"Since midnight UTC, without its subagents' spend."`
	Total   Spend       `json:"total" doc:"Since the agent was created, likewise."`
	Budgets []BudgetUse `json:"budgets" doc:"Its own budget, and those that Settings imposes."`
}

// BudgetUse is a budget in its current period.
type BudgetUse struct {
	USD       *float64  `json:"usd,omitempty" doc:"The cap in US dollars."`
	Tokens    *int64    `json:"tokens,omitempty" doc:"The cap in tokens."`
	Per       string    `json:"per" enum:"turn,day,week,month,total" doc:"The period."`
	Since     time.Time `json:"since,omitzero" doc:"When the day, week or month began."`
	Spent     *Spend    `json:"spent,omitempty" doc:"What was used in the period. For a turn, see the runs."`
	Grants    int64     `json:"grants" doc:"How many more times people have granted the amount in this period."`
	Exhausted bool      `json:"exhausted" doc:"Whether the next model call will ask, or be refused."`
	Shared    bool      `json:"shared,omitempty" doc:"Whether other agents draw on it too."`
	Reserved  *Spend    `json:"reserved,omitempty" doc:"What is set aside in a shared budget for calls that have not ended."`
}

// Traffic is the cluster's recent work. Each node remembers its own share, and forgets it when it stops.
type Traffic struct {
	Interval Seconds        `json:"interval" doc:"The seconds that each point covers."`
	Points   []TrafficPoint `json:"points" doc:"The last half hour, oldest first. The last point is still filling."`
}

// TrafficPoint is the work of one interval.
type TrafficPoint struct {
	At       time.Time `json:"at" doc:"When the interval began."`
	Turns    int64     `json:"turns" doc:"The runs that ended."`
	Failed   int64     `json:"failed" doc:"How many of them failed."`
	MedianMS int64     `json:"median_ms" doc:"Their median duration in milliseconds, to within about 10%."`
	P95MS    int64     `json:"p95_ms" doc:"The 95th percentile of their durations, likewise."`
	Spent    Spend     `json:"spent" doc:"What model and tool calls used."`
}
