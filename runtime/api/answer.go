package api

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Answer says where the run of an earlier message stands, with its answer if it has one. It does not wait.
func (s *Scope) Answer(ctx context.Context, target protocol.Target, message string) (protocol.Reply, error) {
	reply, err := readChat(ctx, s, target, func(v view, c rows.Conversation) (protocol.Reply, error) {
		receipt, cursor, err := v.receipt(c, message)
		if err != nil {
			return protocol.Reply{}, err
		}
		reply := protocol.Reply{Status: protocol.RunRunning, Message: message, Run: receipt.Run, Cursor: cursor}
		conversation.Standing(v.Reader, c, v.FullHead(c), receipt.Number, &reply)
		return reply, nil
	})
	if s.asChatter(protocol.Reader) {
		reply = s.chatterView().reply(reply)
	}
	return reply, err
}

// AnswerEvents streams the run of an earlier message from its beginning, as ReplyEvents did.
func (s *Scope) AnswerEvents(
	ctx context.Context, target protocol.Target, message string,
) (iter.Seq2[protocol.Event, error], error) {
	return s.followAnswer(ctx, target, message, protocol.EventQuery{}, time.Now().Add(defaultReplyTimeout))
}

// FollowAnswer takes up a reply's stream after a cursor. It ends as ReplyEvents does, but has no timeout.
func (s *Scope) FollowAnswer(
	ctx context.Context, target protocol.Target, message string, q protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	return s.followAnswer(ctx, target, message, q, time.Time{})
}

func (s *Scope) followAnswer(
	ctx context.Context, target protocol.Target, message string, q protocol.EventQuery, deadline time.Time,
) (iter.Seq2[protocol.Event, error], error) {
	return readChat(ctx, s, target, func(v view, c rows.Conversation) (iter.Seq2[protocol.Event, error], error) {
		receipt, cursor, err := v.receipt(c, message)
		if err != nil {
			return nil, err
		}
		q.After = cmp.Or(q.After, cursor)
		filter, err := parseEventQuery(q, protocol.EventTypes())
		f := s.followConversation(v, c, filter, q)
		f.confine(receipt.Run, receipt.Number, deadline)
		return f.events(ctx), err
	})
}

// Answering returns the ID of the message whose run is under way or waiting, or "".
func (s *Scope) Answering(ctx context.Context, target protocol.Target) (string, error) {
	return readChat(ctx, s, target, func(v view, c rows.Conversation) (string, error) {
		if run := v.Head(c).Run; run != nil {
			return run.MessageID, nil
		}
		return "", nil
	})
}

// receipt finds a message that a caller sent, and the place in the log just before it.
func (v view) receipt(c rows.Conversation, message string) (receipt rows.Receipt, _ protocol.Cursor, _ error) {
	stored := v.Load(c.Receipt(message), &receipt)
	if stored != 0 {
		return receipt, eventlog.Cursor{Position: stored, Ordinal: receipt.Ordinal}.Encode(), nil
	}
	// A run can wait for longer than its receipt is kept. It began at some time after its agent did.
	if head := v.Head(c); head.Run != nil && head.Run.MessageID == message {
		_, created := v.Agent(c.Agent.ID)
		return rows.Receipt{Number: head.Started() - 1, Run: head.Run.ID}, eventlog.End(created).Encode(), nil
	}
	return receipt, "", protocol.Errorf(protocol.NotFound,
		"the conversation has had no message %.80q in the last 24 hours", message)
}

// confine has a follower send only one run's events, until that ends or parks, or the deadline passes.
func (f *follower) confine(run string, number uint64, deadline time.Time) {
	f.run, f.deadline = run, deadline
	f.until = func(head rows.Head) bool { return head.Ended(number) || head.Waits() }
}

// Addressable lists the agents that the caller may send to. A chatter is not told of other people's.
func (s *Scope) Addressable(ctx context.Context) ([]protocol.AgentID, error) {
	role := protocol.Messenger
	if s.asChatter(role) {
		role = protocol.Chatter
	}
	sel, err := s.selector(ctx, role, protocol.Selection{})
	if err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) (ids []protocol.AgentID, _ error) {
		v.agents(sel, "", func(agent rows.Agent) bool {
			if role == protocol.Messenger || agent.ID.User() == "" || agent.ID.Owner() == s.grant.Principal {
				ids = append(ids, agent.ID)
			}
			return len(ids) < maxListed
		})
		return ids, nil
	})
}
