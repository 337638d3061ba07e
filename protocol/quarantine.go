package protocol

import (
	"time"
)

// Quarantine is a conversation that was set aside, because no node could run it.
type Quarantine struct {
	Agent        Ref       `json:"agent" doc:"The agent."`
	Conversation string    `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
	Cause        string    `json:"cause" doc:"What went wrong."`
	Node         string    `json:"node" doc:"The node whose log has the details."`
	Since        time.Time `json:"since" doc:"When it was set aside."`
}
