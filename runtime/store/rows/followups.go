package rows

import (
	"crypto/sha256"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// FollowUp is a trigger that an agent made for itself. It is no part of the definition, so that defining the agent
// again does not drop it. Its AskIn is the conversation that made it.
type FollowUp struct {
	Trigger protocol.Trigger `json:"trigger"`
	Sender  turn.Sender      `json:"sender"`
}

// FollowUp holds the FollowUp whose trigger has that name. With no name it is the prefix of them all.
func (a Agent) FollowUp(trigger string) string { return a.Prefix() + "s" + trigger }

// FollowUpPrefix starts the names of the conversation's follow-ups, and of no other's.
func (c Conversation) FollowUpPrefix() string {
	digest := sha256.Sum256([]byte(c.Name))
	return fmt.Sprintf("self.%x.", digest[:8])
}

// FollowUps lists up to limit of those whose names have a prefix.
func (r *Reader) FollowUps(a Agent, prefix string, limit int) (list []FollowUp) {
	r.Scan(fsm.Prefix(a.FollowUp(prefix)), func(key string, row fsm.Row) bool {
		var followUp FollowUp
		r.Decode(key, row, &followUp)
		list = append(list, followUp)
		return len(list) < limit
	})
	return list
}

// TakeFollowUp removes a follow-up with its clock.
func (tx *Tx) TakeFollowUp(a Agent, trigger string) (followUp FollowUp, found bool) {
	if tx.Load(a.FollowUp(trigger), &followUp) == 0 {
		return followUp, false
	}
	tx.Delete(a.FollowUp(trigger))
	tx.TakeClock(a.Conversation(followUp.Trigger.AskIn), trigger)
	return followUp, true
}
