package rows

import (
	"math"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

// Copies starts the rows of the copies that are under way.
const Copies = "Yk"

// Copying is a fork or an import that takes several commands. Nobody sees its rows until the last one, which writes
// the agent's key or the conversation's head.
type Copying struct {
	// Until is when it counts as abandoned.
	Until time.Time `json:"until"`
	// NewAgent means that all the agent's rows are the copy's.
	NewAgent bool `json:"new_agent,omitempty"`
}

// Copying holds the Copying that writes the conversation.
func (c Conversation) Copying() string { return Copies + c.Key() }

// AbandonCopy removes what an unfinished copy has written.
func (tx *Tx) AbandonCopy(c Conversation, copying Copying) {
	tx.Delete(c.Copying())
	if copying.NewAgent {
		tx.DeletePrefix(c.Agent.Prefix())
		return
	}
	// A message may have begun the conversation meanwhile. Its rows have replaced the copy's first ones.
	head := tx.HeadOrDamaged(c)
	if head.Damaged {
		return
	}
	ended := head.Started()
	if head.Run != nil {
		ended--
	}
	tx.DeleteRange(c.Entry(head.History), c.Entry(math.MaxUint64))
	tx.DeleteRange(c.Run(ended), c.Run(math.MaxUint64))
}

// SweepCopies removes one copy whose node has died, and reports whether there was any.
func (tx *Tx) SweepCopies(now time.Time) (found bool) {
	tx.Scan(fsm.Prefix(Copies), func(key string, row fsm.Row) bool {
		var copying Copying
		tx.Decode(key, row, &copying)
		found = now.After(copying.Until)
		if found {
			tx.Require(key, row.Revision)
			tx.AbandonCopy(ParseConversation(key[len(Copies):]), copying)
		}
		return !found
	})
	return found
}
