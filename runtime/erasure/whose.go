package erasure

import (
	"encoding/json"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Stake is an owner's part in a conversation of another's agent.
type Stake int

const (
	// None means that they sent it no message.
	None Stake = iota
	// Shared means that they wrote in it, and that it is others' too.
	Shared
	// Whole means that it is theirs: they began it, it was delegated or copied from theirs, or only they wrote in it.
	Whole
)

// began reports whether the head alone shows that a conversation is the owner's.
func (o Owner) began(c rows.Conversation, head rows.Head) bool {
	return o.HasAny(head.Whose(c))
}

// StakeIn reads a conversation's senders if its head does not settle the matter. r must see cold rows.
func (o Owner) StakeIn(r *rows.Reader, c rows.Conversation, head rows.Head) Stake {
	onlyAnother := head.Began.Principal != "" && !head.Began.Joined && len(head.Began.For) == 0
	switch {
	case o.began(c, head):
		return Whole
	case onlyAnother:
		return None
	}
	var theirs, others bool
	eachSender(r, c, func(sender string) bool {
		theirs, others = theirs || o.Has(sender), others || !o.Has(sender)
		return !theirs || !others
	})
	switch {
	case theirs && !others:
		return Whole
	case theirs:
		return Shared
	}
	return None
}

// eachEntry visits a range of a history, until visit returns false.
func eachEntry(r *rows.Reader, keys fsm.Range, visit func(role model.Role, sender string) bool) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		var entry struct {
			Role   model.Role `json:"role"`
			Sender string     `json:"sender"`
		}
		r.Decode(key, row, &entry)
		return visit(entry.Role, entry.Sender)
	})
}

// eachSender visits the senders of a conversation's messages, some twice, until visit returns false. It reads both the
// history and the events, since clearing removes the one and retention the other.
func eachSender(r *rows.Reader, c rows.Conversation, visit func(sender string) bool) {
	more := true
	eachEntry(r, fsm.Prefix(c.Series(rows.HistorySeries)), func(role model.Role, sender string) bool {
		more = role != model.User || visit(sender)
		return more
	})
	if !more {
		return
	}
	r.Scan(fsm.Prefix(c.Events()), func(_ string, row fsm.Row) bool {
		batch, err := eventlog.DecodeBatch(row.Value)
		r.Fail(err)
		for _, record := range batch.Records {
			if more && record.Type == protocol.EventMessageCreated {
				var data struct {
					Sender protocol.Ref `json:"sender"`
				}
				r.Fail(json.Unmarshal(record.Data, &data))
				more = visit(data.Sender.ID)
			}
		}
		return more
	})
}
