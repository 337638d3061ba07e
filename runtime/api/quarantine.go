package api

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxQuarantinesListed keeps the cluster's status small, whatever has gone wrong.
const maxQuarantinesListed = 20

// addQuarantines counts the quarantined conversations, and names the first of those that the caller may read.
func (s *Scope) addQuarantines(v view, nodes *protocol.Nodes) {
	v.Scan(fsm.Prefix(rows.Faults), func(key string, _ fsm.Row) bool {
		c := rows.ParseConversation(key[len(rows.Faults):])
		fault := v.Fault(c)
		if !fault.Quarantined || !v.Exists(c.Agent) {
			return true
		}
		nodes.Quarantined++
		if len(nodes.Quarantines) < maxQuarantinesListed && access.Permits(s.grant.Resources, c.Agent.ID) {
			nodes.Quarantines = append(nodes.Quarantines, protocol.Quarantine{
				Agent: protocol.Ref{ID: string(c.Agent.ID)}, Conversation: c.Name,
				Cause: fault.Cause, Node: fault.Node, Since: fault.At,
			})
		}
		return true
	})
}

// quarantineCause is "" unless the conversation is quarantined, or will be when a node next loads it.
func (v view) quarantineCause(c rows.Conversation, head rows.Head) string {
	if head.Damaged {
		return conversation.CauseDamage
	}
	if fault := v.Fault(c); fault.Quarantined {
		return fault.Cause
	}
	return ""
}

// readableHead is FullHead for lists and statuses, which one damaged conversation must not fail.
func (v view) readableHead(c rows.Conversation) (head rows.Head) {
	damaged := v.Tolerate(func(r *rows.Reader) { head = r.FullHead(c) })
	if damaged {
		return v.HeadOrDamaged(c)
	}
	return head
}
