package rows

import (
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	erasures = "Ve"
	// PendingErasures has, by owner, the ID of each erasure that is not done.
	PendingErasures = "Vp"
	// DoneErasures has the erasures whose rows are removed at a set time.
	DoneErasures Queue = "erased"
)

// Erasure is an erasure with all that a new leader needs to go on with it.
type Erasure struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
	// By is the principal who asked for it.
	By        string    `json:"by"`
	Requested time.Time `json:"requested"`
	// Asked is when it was last asked for, and so began or started over.
	Asked time.Time `json:"asked"`
	Done  time.Time `json:"done,omitzero"`

	Step     string          `json:"step,omitempty"`
	Progress ErasureProgress `json:"progress,omitzero"`
	Removed  protocol.Erased `json:"removed"`
}

// ErasureProgress is how far an erasure has come within its step.
type ErasureProgress struct {
	// Began is the position at which the step began. While it is 0, the row's revision is that position.
	Began fsm.Position `json:"began,omitempty"`
	// Agent, Part and After are where a pass over the rows goes on.
	Agent protocol.AgentID `json:"agent,omitempty"`
	Part  int              `json:"part,omitempty"`
	After []byte           `json:"after,omitempty"`
	// Passes counts those that have ended, and Found means that this one has found something.
	Passes int  `json:"passes,omitempty"`
	Found  bool `json:"found,omitempty"`
	// Waiting names the members whose files may still hold the bytes.
	Waiting []string `json:"waiting,omitempty"`
}

// ErasureKey holds an Erasure.
func ErasureKey(id string) string { return erasures + id }

func sharedIn(id string) string { return ErasureKey(id) + "\x00" }

// ErasuresBack visits the erasures, newest first, from the one with that ID or else from the newest.
func (r *Reader) ErasuresBack(id string, visit func(Erasure) (more bool)) {
	keys := fsm.Prefix(erasures)
	if id != "" {
		keys.To = sharedIn(id)
	}
	keys.Reverse = true
	r.Scan(keys, func(key string, row fsm.Row) bool {
		if strings.Contains(key, "\x00") { // one of its shared conversations
			return true
		}
		var e Erasure
		r.Decode(key, row, &e)
		return visit(e)
	})
}

// ListShared notes a conversation that an erasure leaves.
func (tx *Tx) ListShared(id string, target protocol.Target) {
	tx.Put(sharedIn(id)+string(target.Agent)+"\x00"+target.Conversation, nil)
}

// Shared visits what ListShared noted.
func (r *Reader) Shared(id string, visit func(protocol.Target)) {
	r.Scan(fsm.Prefix(sharedIn(id)), func(key string, _ fsm.Row) bool {
		agent, name, _ := strings.Cut(key[len(sharedIn(id)):], "\x00")
		visit(protocol.Target{Agent: protocol.AgentID(agent), Conversation: name})
		return true
	})
}

// DeleteErasure removes all of an erasure's rows.
func (tx *Tx) DeleteErasure(id string) {
	tx.Delete(ErasureKey(id))
	tx.deleteIfAny(fsm.Prefix(sharedIn(id)))
}

// secretsOf is an owner's secrets and, for an org, its people's.
func secretsOf(owner string) []fsm.Range {
	return []fsm.Range{fsm.Prefix(Secret(owner, "")), fsm.Prefix(Secrets + owner + "/")}
}

// SecretNames visits an owner's secrets and, for an org, its people's.
func (r *Reader) SecretNames(owner string, visit func(owner, name string)) {
	for _, keys := range secretsOf(owner) {
		r.Scan(keys, func(key string, _ fsm.Row) bool {
			owner, name, _ := strings.Cut(key[len(Secrets):], "\x00")
			visit(owner, name)
			return true
		})
	}
}

// DeleteSecrets removes those that SecretNames visits.
func (tx *Tx) DeleteSecrets(owner string) {
	for _, keys := range secretsOf(owner) {
		tx.deleteIfAny(keys)
	}
}

// Mailboxes starts the mailboxes of all the agent's conversations.
func (a Agent) Mailboxes() string { return a.Prefix() + "i" }
