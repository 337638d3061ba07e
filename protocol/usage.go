package protocol

// UsageQuery picks, groups and pages usage.
type UsageQuery struct {
	Selection
	Page
	// From and To are the first and the last day, in UTC, such as 2026-03-31. Either may be empty.
	From, To string
	// By is owner, agent, model, day or template. The default is owner.
	By string
}

// UsageReport is a page of usage.
type UsageReport struct {
	Rows []UsageRow `json:"rows" doc:"A row for each key, in the order of the keys."`
	Next *string    `json:"next" doc:"The after of the next page, or null at the end."`
}

// UsageRow is what one owner, agent, model, day or template used.
type UsageRow struct {
	Key    string  `json:"key" doc:"The owner, agent, model, day or template. It is empty for no model or template."`
	Tokens int64   `json:"tokens" doc:"Input and output tokens together."`
	USD    float64 `json:"usd" doc:"US dollars, tools included."`
	Runs   int64   `json:"runs" doc:"The runs that ended."`
}

// Conversations is a page of one agent's conversations.
type Conversations struct {
	Conversations []Summary `json:"conversations" doc:"The main conversation, and then the others by name."`
	Next          *string   `json:"next" doc:"The after of the next page, or null at the end."`
}

// SharedBudget is an imposed budget that all the agents it covers draw on.
type SharedBudget struct {
	Resources []string `json:"resources" doc:"The agents that it covers: all, if this is empty."`
	BudgetUse
}
