package scheduler

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// historyPasses is how many passes are made in the time for which history is kept, and at least one an hour.
	historyPasses = 8
	// historyHeads is how many heads one call looks at, beside those that it removes.
	historyHeads = 4096
	historyPage  = 256
)

// historyKeeper walks through the conversations, and removes those that have been quiet for longer than Settings
// keeps them. It needs no index, so a change of the setting applies to them all.
type historyKeeper struct {
	*expirer
	// The pass goes on in this agent, after the head with this key.
	agent rows.Agent
	after string
	// The next pass is due at next, or as soon as Settings is at another revision.
	next     time.Time
	revision fsm.Position
}

func (k *historyKeeper) run(ctx context.Context) {
	if _, limited := k.life(); !limited {
		return
	}
	r := rows.NewReader(k.store)
	revision := k.settings.Read(r).Revision
	if k.agent.ID == "" && revision == k.revision && time.Now().Before(k.next) {
		return
	}
	// A new leader's replica may not yet have the Settings that keep history for longer.
	if k.node.Barrier(ctx) != nil {
		return
	}
	if k.agent.ID == "" {
		k.revision = revision
	}
	for looked := 0; looked < historyHeads && ctx.Err() == nil && k.node.IsLeader(); looked++ {
		page := r.Page(fsm.Prefix(k.agent.Heads()).After(k.after), historyPage)
		for _, row := range page {
			removed := k.removeIfQuiet(ctx, k.agent.Conversation(row.Key[len(k.agent.Heads()):]))
			if !removed {
				looked++
			}
			k.after = row.Key
		}
		if len(page) == historyPage {
			continue
		}
		var more bool
		k.agent, more = r.AgentFrom(k.agent.ID + "\x00")
		k.after = ""
		if !more {
			life, _ := k.life()
			k.next = time.Now().Add(min(life/historyPasses, expiryInterval))
			return
		}
	}
}

func (k *historyKeeper) life() (life time.Duration, limited bool) {
	return settings.History(k.settings.Read(rows.NewReader(k.store)).Settings)
}

func (k *historyKeeper) removeIfQuiet(ctx context.Context, c rows.Conversation) bool {
	r := rows.NewReader(k.store)
	head := r.Head(c)
	last := lastMessage(r, c, head)
	life, limited := k.life()
	if !limited || r.Err() != nil || last.IsZero() || min(k.now().Sub(last), k.now().Sub(head.Copied)) < life {
		return false
	}
	// A message that has come since makes this a conflict. The next pass meets any other failure again.
	_, err := k.router.Route(ctx, c.Target(), conversation.Request{Op: conversation.Forget, Admitted: &head.Admitted})
	return err == nil
}

// lastMessage is when a conversation last had a message or an answer. It is zero if it has had none, or is at work.
// It reads only rows that never go to the bucket.
func lastMessage(r *rows.Reader, c rows.Conversation, head rows.Head) time.Time {
	switch {
	case head.Admitted == 0, head.Run != nil && !head.Waits():
		return time.Time{}
	case head.Pending() > 0:
		var queued turn.Message
		r.Load(c.Queued(head.Admitted-1), &queued)
		return queued.At
	case head.Run != nil:
		return head.Run.StartedAt
	}
	var record turn.Record
	r.Load(c.Run(head.Admitted-1), &record)
	return record.FinishedAt
}
