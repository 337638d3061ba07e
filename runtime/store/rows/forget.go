package rows

import (
	"math"
	"time"
)

// Expiries has the conversations that are removed at a set time.
const Expiries Queue = "x"

// ExpiresAt is present until that time, whatever has become of the conversation.
func (c Conversation) ExpiresAt(at time.Time) string { return Expiries.At(at, c.Key()) }

// Unindex takes a conversation out of the indexes in which its head puts it.
func (tx *Tx) Unindex(c Conversation, head Head) {
	known := head.IndexKeys(c)
	keys := known[:]
	if head.Damaged {
		keys = tx.SearchIndexes(c)
		tx.ReleaseLost(c)
	}
	for _, key := range keys {
		if key != "" {
			tx.Delete(key)
		}
	}
}

// ForgetConversation removes all the rows of a conversation. The command must check that head is current.
func (tx *Tx) ForgetConversation(c Conversation, head Head, now time.Time) {
	posts, released := head.Abandon()
	tx.Post(c, head.Revision, now, posts)
	tx.Unlink(c, released)
	for _, followUp := range tx.FollowUps(c.Agent, c.FollowUpPrefix(), math.MaxInt) {
		tx.TakeFollowUp(c.Agent, followUp.Trigger.Name)
	}

	var change Counts
	// The main conversation is counted for as long as its agent is defined.
	if c.Name != "" {
		change.Conversations = -1
	}
	if head.Parked() || head.Damaged && tx.Get(c.Interrupted()).Revision != 0 {
		change.Parked = -1
	}
	tx.Count(c.Agent, change)
	tx.Unindex(c, head)
	tx.Release(c, head.Reserved)
	tx.Delete(c.Head())
	tx.Delete(c.Fault())
	tx.DeletePrefix(c.row("", ""))
}
