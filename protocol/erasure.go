package protocol

import "time"

// ErasureStatus says whether an erasure has ended.
type ErasureStatus string

// The statuses of an erasure.
const (
	ErasurePending ErasureStatus = "pending"
	// ErasureDone means that no member's files hold the bytes, and the bucket does not.
	ErasureDone ErasureStatus = "done"
)

// Erasure is the removal of all that a person or an org has.
type Erasure struct {
	ID     string        `json:"id" doc:"The erasure's ID."`
	Owner  string        `json:"owner" doc:"The person or the org."`
	Status ErasureStatus `json:"status" enum:"pending,done" doc:"It is done once no member's files, and no bucket, hold the bytes."`
	Step   string        `json:"step,omitempty" enum:"tokens,inputs,agents,conversations,sign-ins,records,bucket,disks" doc:"What it is removing, while it is pending."`

	WaitingFor []string `json:"waiting_for" doc:"The nodes that are down, or have yet to clear their files."`
	Removed    Erased   `json:"removed" doc:"What has gone so far."`
	Shared     []Target `json:"shared" doc:"The conversations that they wrote in and others share, which stay."`
	Unlisted   int      `json:"unlisted,omitempty" doc:"How many more of those there are: past the first 1,000, or beyond the caller's reach."`

	RequestedAt time.Time `json:"requested_at" doc:"When it was asked for."`
	DoneAt      time.Time `json:"done_at,omitzero" doc:"When it ended."`
}

// Erasures is a page of erasures.
type Erasures struct {
	Erasures []Erasure `json:"erasures" doc:"The erasures, newest first."`
	Next     *string   `json:"next" doc:"The after of the next page, or null at the end."`
}

// Erased counts what an erasure has removed. A crash can leave a few conversations and files uncounted.
type Erased struct {
	Tokens        int `json:"tokens" doc:"Their tokens."`
	Agents        int `json:"agents" doc:"Their agents."`
	Conversations int `json:"conversations" doc:"Their conversations with others' agents."`
	Files         int `json:"files" doc:"Their digests and memories in others' workspaces."`
}
