package api

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Read returns where a conversation stands. It wakes nothing, and creates nothing.
func (s *Scope) Read(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	return readAgent(ctx, s, target, s.svc.snapshot)
}

// Calls lists an awake conversation's tool calls in flight.
func (s *Scope) Calls(ctx context.Context, target protocol.Target) ([]protocol.RunningCall, error) {
	return readAgent(ctx, s, target, func(v view, c rows.Conversation) ([]protocol.RunningCall, error) {
		head := v.Head(c)
		if !s.svc.isActive(head) && len(head.Awaited()) == 0 {
			return nil, conversation.Asleep(target.Agent)
		}
		return head.RunningCalls(wall.Now()), nil
	})
}

func (svc *Service) snapshot(v view, c rows.Conversation) (protocol.Snapshot, error) {
	head := v.readableHead(c)
	return protocol.Snapshot{
		Summary: svc.summary(v, c, head), Agent: protocol.Ref{ID: string(c.Agent.ID)},
		Activity: head.Activity(), Interrupts: head.Interrupts(), Cursor: v.cursor(head),
	}, nil
}

// cursor is where a conversation's log stands.
func (v view) cursor(head rows.Head) protocol.Cursor {
	return eventlog.End(cmp.Or(head.Revision, v.position)).Encode()
}

func (svc *Service) summary(v view, c rows.Conversation, head rows.Head) protocol.Summary {
	summary := protocol.Summary{
		ID: c.Agent.ID, Conversation: c.Name, Status: protocol.Asleep, Pending: head.Pending(), NextRun: v.nextRun(c),
		SpentToday: inDollars(v.SpentToday(c.Agent, wall.Now())), Parent: head.Parent(),
	}
	summary.Deferred = len(head.Deferred())
	summary.Quarantine = v.quarantineCause(c, head)
	if summary.Quarantine != "" {
		return summary
	}
	if head.Parked() || svc.isActive(head) {
		summary.Status = head.AwakeStatus()
	}
	if member, live := svc.node.Roster().Live(head.Owner); live {
		summary.Node = &member.Name
	}
	return summary
}

// isActive reports whether a conversation is awake, or has work that failover is about to resume.
func (svc *Service) isActive(head rows.Head) bool {
	_, live := svc.node.Roster().Live(head.Owner)
	return live || head.Owner != 0 && head.Busy()
}

// pageBytes ends a page of large items early, so that it takes bounded memory.
const pageBytes = 16 << 20

// pageSize checks a limit, of which 0 means fallback.
func pageSize(limit, fallback int) (int, error) {
	if limit < 0 || limit > protocol.MaxPageSize {
		return 0, protocol.Errorf(protocol.InvalidRequest, "limit: must be from 1 to %d", protocol.MaxPageSize)
	}
	return cmp.Or(limit, fallback), nil
}

func notAPage(field string) error {
	return protocol.Errorf(protocol.InvalidRequest,
		"%s: this is not a place in this list; use the next of an earlier page, unchanged", field)
}
