package protocol

// Subagent is another agent, which a definition offers to its model as a tool.
type Subagent struct {
	Agent       AgentID `json:"agent" doc:"The agent that is called."`
	Description string  `json:"description,omitempty" doc:"Tells the model when to call it."`
}

// Parent is the call by which one agent handed work to another.
type Parent struct {
	Agent        AgentID `json:"agent" doc:"The agent that made the call."`
	Conversation string  `json:"conversation,omitempty" doc:"Its conversation, unless that is the main one."`
	Run          string  `json:"run" doc:"Its run."`
	Call         string  `json:"call" doc:"The call."`
}

// Target is the conversation that made the call.
func (p Parent) Target() Target { return Target{Agent: p.Agent, Conversation: p.Conversation} }

// Delegated is the part of a run's tokens and cost that its subagents used, and theirs in turn.
type Delegated struct {
	InputTokens  int64 `json:"input_tokens" doc:"The tokens sent."`
	OutputTokens int64 `json:"output_tokens" doc:"The tokens written."`
	CostMicroUSD int64 `json:"cost_micro_usd" doc:"The cost in millionths of a US dollar."`
}
