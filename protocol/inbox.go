package protocol

import "time"

// Inbox is a page of what waits for people, oldest first.
type Inbox struct {
	Waiting []Waiting `json:"waiting" doc:"What waits, oldest first."`
	Total   int       `json:"total" doc:"How many match, on all pages together."`
	Next    *string   `json:"next" doc:"The after of the next page, or null at the end."`
}

// InboxCount is how much waits for people, counted only as far as is cheap.
type InboxCount struct {
	Waiting int  `json:"waiting" doc:"How many interrupts wait, up to 99."`
	More    bool `json:"more" doc:"Whether there are more than that."`
}

// Waiting is an interrupt, with who caused it and when.
type Waiting struct {
	AgentInterrupt
	Sender  *Ref      `json:"sender,omitempty" doc:"Who sent the message that its run answers."`
	AskedAt time.Time `json:"asked_at" doc:"When the run began to wait for it."`
	Expires time.Time `json:"expires,omitzero" doc:"When it is rejected, unless someone has decided."`
}
