package protocol

// Page asks for the part of a list that follows After, which is an earlier page's Next.
type Page struct {
	After string
	Limit int
}

// PageBack asks for the newest part of a list, or the part older than Before.
type PageBack struct {
	Before string
	Limit  int
}

// Selection picks agents by ID or by resource pattern. An empty one picks all
// that the caller can reach.
type Selection struct {
	Agents    []AgentID
	Resources []string
}

// AgentQuery filters and pages the list of agents.
type AgentQuery struct {
	Selection
	Page
	Node   string
	Status Status
	// Search is text that the agent's ID must contain, in any case.
	Search string
	// Match is text that the agent's ID or display name, or the conversation's name, must contain, in any case.
	Match string
	// PerAgent, unless 0, is the most rows that one agent has on a page.
	PerAgent int
}

// EventQuery filters and pages events. A stream ignores Limit and NewestFirst.
type EventQuery struct {
	After Cursor
	Limit int
	Types []EventType
	// NewestFirst pages backwards: from After, or else from the end of the log.
	NewestFirst bool
}

// Agents is a page of conversations.
type Agents struct {
	Agents []Summary `json:"agents" doc:"A row for each conversation."`
	Next   *string   `json:"next" doc:"The after of the next page, or null at the end."`
}

// Interrupts is a page of what waits for people.
type Interrupts struct {
	Interrupts []AgentInterrupt `json:"interrupts" doc:"What waits for people."`
	Next       *string          `json:"next" doc:"The after of the next page, or null at the end."`
}

// AgentInterrupt is an interrupt and the conversation that waits on it.
type AgentInterrupt struct {
	Agent        Ref       `json:"agent" doc:"The agent that waits."`
	Conversation string    `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
	Interrupt    Interrupt `json:"interrupt" doc:"The question."`
}

// Cancelled lists the agents that had a turn to cancel.
type Cancelled struct {
	Cancelled []AgentID `json:"cancelled" doc:"The agents that had a turn to cancel."`
}

// Forgotten says what became of each agent that was to be forgotten.
type Forgotten struct {
	Forgotten []AgentID `json:"forgotten" doc:"The agents that are gone."`
	Kept      []AgentID `json:"kept" doc:"Always empty."`
	Failed    []Failure `json:"failed" doc:"The agents that remain, and why."`
}

// Failure is an agent on which an operation failed.
type Failure struct {
	ID  AgentID `json:"id" doc:"The agent's ID."`
	Why string  `json:"why" doc:"What went wrong."`
}
