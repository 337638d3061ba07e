// Package tool is the vocabulary for calling tools, whoever offers them. Its
// subpackage source says what a source of tools is, and worker, server and
// workspace are the kinds.
//
// It is internal to Wardrik and may change in any release.
package tool

import (
	"context"
	"encoding/json"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// Spec describes a tool. Runs pin it, so its JSON is a stored format.
type Spec struct {
	Name        string          `json:"name"` // the real name, source/tool
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema"`
	Hints       Hints           `json:"hints,omitzero"`
}

// Hints are what a tool's makers promise about it.
type Hints struct {
	ReadOnly   bool `json:"read_only,omitempty"`
	Idempotent bool `json:"idempotent,omitempty"`
	// Outside means that results are outside content.
	Outside bool `json:"outside,omitempty"`
	// Connects marks the tool of our own that signs in to a server, and lists its tools.
	Connects bool `json:"connects,omitempty"`
	// Traits are read through TraitsOf.
	Traits
}

// Repeatable reports whether a call that may have run can be sent again.
func (h Hints) Repeatable() bool { return h.ReadOnly || h.Idempotent }

// Meet returns the hints that are safe to rely on when either may be the truth.
func (h Hints) Meet(other Hints) Hints {
	return Hints{
		ReadOnly:   h.ReadOnly && other.ReadOnly,
		Idempotent: h.Idempotent && other.Idempotent,
		Outside:    h.Outside || other.Outside,
	}
}

// Keeps reports whether h still makes every promise that a call relied on.
func (h Hints) Keeps(relied Hints) bool {
	return (h.ReadOnly || !relied.ReadOnly) && (h.Idempotent || !relied.Idempotent)
}

// Call is one sending of a tool call.
type Call struct {
	ID        string          `json:"id"` // also the idempotency key
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Target    protocol.Target `json:"target"`
	Run       string          `json:"run"`
	Principal string          `json:"principal,omitempty"`
	// Relies holds the hints on which the call was let through. A tool that no
	// longer makes those promises is not sent the call: its fate is Changed.
	Relies Hints `json:"relies,omitzero"`
	// Approved means that a person let it run, so it waits longer for a worker.
	Approved bool `json:"approved,omitempty"`
	// Timeout is how long it may take, if its agent's Options say.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Secrets are those that the tool was given, which its result must not repeat.
	Secrets []string `json:"-"`
	// MayWait means that the cluster's level lets its outcome be Awaiting.
	MayWait bool `json:"may_wait,omitempty"`
	// Forbidden, unless nil, reports whether Settings denies it by now. It is for a call that has had to wait.
	Forbidden func() bool `json:"-"`
	// Leaving, unless nil, is called as it is handed to its tool.
	Leaving func() `json:"-"`
	// Hurry, once closed, ends a wait for a worker as NotSent. It does nothing to a call that has left.
	Hurry <-chan struct{} `json:"-"`
	// InTouch waits until the node may still send for the conversation, and reports whether it may.
	InTouch func(context.Context) bool `json:"-"`
}

// Fate is what is known of a call once it is over.
type Fate string

// The fates of a call.
const (
	Answered   Fate = "answered"     // the tool gave a result or an error
	NotSent    Fate = "not_sent"     // it certainly did not run
	Changed    Fate = "changed"      // it was not sent, because a hint that it relied on is gone
	MayHaveRun Fate = "may_have_run" // it was sent, and no answer came
	Awaiting   Fate = "awaiting"     // it arrived, and its result comes later
	Withheld   Fate = "withheld"     // it was not sent, because it was Forbidden
)

// Outcome is the end of one sending.
type Outcome struct {
	Fate Fate `json:"fate"`
	// Text is what the model is given: the result, the tool's error, or why no
	// answer came. It is valid UTF-8, cut to protocol.MaxToolResultBytes.
	Text string `json:"text,omitempty"`
	// Beside is what the content says that structuredContent does not. The model gets it after Text.
	Beside string `json:"beside,omitempty"`
	// Structured means that Text is the JSON of the result's structuredContent.
	Structured   bool   `json:"structured,omitempty"`
	IsError      bool   `json:"is_error,omitempty"`
	Truncated    bool   `json:"truncated,omitempty"`
	CostMicroUSD *int64 `json:"cost_micro_usd,omitempty"`
	// Outside means that whoever answered marks the result as outside content.
	Outside bool `json:"outside,omitempty"`
	// Unauthorized means that the call was NotSent because a server refused its credentials.
	Unauthorized bool `json:"unauthorized,omitempty"`
	// SignIn is the provider at which the principal must sign in before a call that was NotSent can be.
	SignIn string `json:"-"`
	// Offers are the tools that a call which Connects has found.
	Offers []Spec `json:"-"`
	// Files are the images and documents in the result. Text says of each that it is NotShown.
	Files []File `json:"files,omitempty"`
	// Attachments take the place of Files, once the conversation's owner has stored them.
	Attachments []model.Attachment `json:"-"`

	// The rest is for a call that is Awaiting. Handle is the source's own short name for the work.
	Handle string `json:"handle,omitempty"`
	// Within, if set, takes the place of DefaultTimeout.
	Within time.Duration `json:"within,omitempty"`
	// CheckAfter, if set, is when the source is to be asked how the work stands. Otherwise the result is brought.
	CheckAfter *time.Duration `json:"check_after,omitempty"`
	// Running means that the tool has not answered at all: a node holds the call open.
	Running bool `json:"running,omitempty"`
	// Receiver is the principal of the worker that has the call.
	Receiver string `json:"receiver,omitempty"`
}

// CalledOff is the outcome of a call whose context ended before it was sent.
func CalledOff() Outcome { return Outcome{Fate: NotSent, Text: "it was called off"} }

// Progress is how far a running call has come.
type Progress struct {
	Done  float64  `json:"done"`
	Total *float64 `json:"total,omitempty"`
}
