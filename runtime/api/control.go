package api

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// fanOut bounds how many conversations one operation acts on at a time.
	fanOut = 32
	// A request's decisions, and what a person says with each.
	maxDecisions   = 128
	maxRemarkBytes = 16 << 10
)

// Cancel ends the running or parked turn and, with dropQueue, the messages that wait behind it.
func (s *Scope) Cancel(ctx context.Context, target protocol.Target, dropQueue bool) error {
	if err := s.authorizeChat(ctx, protocol.Messenger, target); err != nil {
		return err
	}
	_, err := s.routeChat(ctx, target, conversation.Request{Op: conversation.Cancel, DropQueue: dropQueue})
	return err
}

// Clear empties a conversation's history and timeline.
func (s *Scope) Clear(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	if err := s.authorize(ctx, protocol.Messenger, target); err != nil {
		return protocol.Snapshot{}, err
	}
	return s.commandAndRead(ctx, target, conversation.Request{Op: conversation.Clear})
}

// Kill ends one tool call with an error result. The run goes on.
func (s *Scope) Kill(ctx context.Context, target protocol.Target, call string) error {
	if err := protocol.ValidateName("call", call); err != nil {
		return err
	}
	_, err := s.command(ctx, protocol.Messenger, target, conversation.Request{Op: conversation.Kill, Call: call})
	return err
}

// Decide answers interrupts, all of them or none, and returns the verdicts as recorded.
func (s *Scope) Decide(
	ctx context.Context, target protocol.Target, decisions []protocol.Decision,
) ([]protocol.Decision, error) {
	recorded, problems := record(decisions)
	if err := cmp.Or(s.authorize(ctx, protocol.Approver, target), problems.Err()); err != nil {
		return nil, err
	}
	if err := s.requireFieldLevels(ctx, struct {
		Decisions []protocol.Decision `json:"decisions"`
	}{recorded}); err != nil {
		return nil, err
	}
	if err := s.decideWhereAsked(ctx, target, recorded); err != nil {
		return nil, err
	}
	verdicts := make([]protocol.Decision, len(recorded))
	for i, decision := range recorded {
		verdicts[i] = protocol.Decision{ID: decision.ID, Decision: decision.Decision}
	}
	return verdicts, nil
}

// record checks decisions, and puts their verdicts in the form in which they are recorded.
func record(decisions []protocol.Decision) (recorded []protocol.Decision, problems protocol.Problems) {
	if len(decisions) == 0 || len(decisions) > maxDecisions {
		problems.Addf("decisions", "must list 1 to %d decisions", maxDecisions)
		return nil, problems
	}
	seen := map[string]bool{}
	for i, decision := range decisions {
		path := fmt.Sprintf("decisions[%d]", i)
		if err := protocol.ValidateName(path+".id", decision.ID); err != nil {
			problems = append(problems, err.Error())
		} else if seen[decision.ID] {
			problems.Addf(path+".id", "%q is decided twice", decision.ID)
		}
		seen[decision.ID] = true
		switch decision.Decision {
		case protocol.Approve:
			decision.Decision = protocol.Approved
		case protocol.Reject:
			decision.Decision = protocol.Rejected
		default:
			problems.Addf(path+".decision", "must be approve or reject")
		}
		if max(len(decision.Note), len(decision.Reason)) > maxRemarkBytes {
			problems.Addf(path, "a note or a reason is at most %d bytes", maxRemarkBytes)
		}
		if decision.Arguments != nil {
			decision.Arguments = checkArguments(decision, path+".arguments", &problems)
		}
		recorded = append(recorded, decision)
	}
	return recorded, problems
}

// Approve is Decide with one approval. The model is given the note with the call's result.
func (s *Scope) Approve(
	ctx context.Context, target protocol.Target, interrupt, note string,
) ([]protocol.Decision, error) {
	return s.Decide(ctx, target, []protocol.Decision{{ID: interrupt, Decision: protocol.Approve, Note: note}})
}

// Deny is Decide with one rejection. The model is given the reason in place of a result.
func (s *Scope) Deny(
	ctx context.Context, target protocol.Target, interrupt, reason string,
) ([]protocol.Decision, error) {
	return s.Decide(ctx, target, []protocol.Decision{{ID: interrupt, Decision: protocol.Reject, Reason: reason}})
}

// Spawn wakes an agent.
func (s *Scope) Spawn(ctx context.Context, id protocol.AgentID) (protocol.Summary, error) {
	main := protocol.Target{Agent: id}
	if err := s.authorize(ctx, protocol.Definer, main); err != nil {
		return protocol.Summary{}, err
	}
	snapshot, err := s.commandAndRead(ctx, main, conversation.Request{Op: conversation.Spawn})
	return snapshot.Summary, err
}

// Stop cancels a running turn and puts a conversation to sleep: without one, all of the agent's.
func (s *Scope) Stop(ctx context.Context, target protocol.Target) (protocol.Summary, error) {
	if err := s.authorize(ctx, protocol.Definer, target); err != nil {
		return protocol.Summary{}, err
	}
	return s.commandAll(ctx, target, conversation.Request{Op: conversation.Stop}, s.svc.isActive)
}

// Move starts a conversation on another node: without one, all of the agent's.
func (s *Scope) Move(ctx context.Context, target protocol.Target, move protocol.Move) (protocol.Summary, error) {
	if err := cmp.Or(target.Validate(), s.authorizeOperator(ctx),
		protocol.ValidateName("node", move.Node)); err != nil {
		return protocol.Summary{}, err
	}
	// The rest have nothing to carry, and will wake beside the main one.
	return s.commandAll(ctx, target, conversation.Request{Op: conversation.Move, Move: move},
		func(head rows.Head) bool {
			return s.svc.isActive(head) || head.Parked()
		})
}

// Runtime says what an awake agent uses, over all of its conversations.
func (s *Scope) Runtime(ctx context.Context, id protocol.AgentID) (total protocol.Runtime, err error) {
	if err := s.authorize(ctx, protocol.Reader, protocol.Target{Agent: id}); err != nil {
		return total, err
	}
	targets, err := s.conversations(ctx, id, s.svc.isActive)
	if err != nil {
		return total, err
	}
	var mu sync.Mutex
	err = each(targets, func(target protocol.Target) error {
		response, err := s.route(ctx, target, conversation.Request{Op: conversation.Measure})
		if err != nil {
			return unlessNotFound(err)
		}
		mu.Lock()
		defer mu.Unlock()
		one := response.Runtime
		if total.Node == "" || target.Conversation == "" {
			total.Agent, total.Node = id, one.Node
		}
		total.MemoryBytes += one.MemoryBytes
		total.Processes += one.Processes
		total.MessageQueue += one.MessageQueue
		total.Reductions += one.Reductions
		return nil
	})
	if err == nil && total.Node == "" {
		err = conversation.Asleep(id)
	}
	return total, err
}

func (s *Scope) commandAndRead(
	ctx context.Context, target protocol.Target, request conversation.Request,
) (protocol.Snapshot, error) {
	if _, err := s.route(ctx, target, request); err != nil {
		return protocol.Snapshot{}, err
	}
	return queryAgent(ctx, s, target, s.svc.snapshot)
}

// commandAll acts on the named conversation or else on the main one, and then on each other that also picks.
func (s *Scope) commandAll(
	ctx context.Context, target protocol.Target, request conversation.Request, also func(rows.Head) bool,
) (protocol.Summary, error) {
	snapshot, err := s.commandAndRead(ctx, target, request)
	if err != nil || target.Conversation != "" {
		return snapshot.Summary, err
	}
	targets, err := s.conversations(ctx, target.Agent, also)
	return snapshot.Summary, cmp.Or(err, each(targets, func(other protocol.Target) (err error) {
		if other != target {
			_, err = s.route(ctx, other, request)
		}
		return err
	}))
}

// conversations lists those of an agent whose heads pick accepts.
func (s *Scope) conversations(
	ctx context.Context, id protocol.AgentID, pick func(rows.Head) bool,
) ([]protocol.Target, error) {
	return queryAgent(ctx, s, protocol.Target{Agent: id},
		func(v view, main rows.Conversation) (targets []protocol.Target, _ error) {
			v.Heads(main.Agent, fsm.Prefix(main.Agent.Heads()), func(c rows.Conversation, head rows.Head) bool {
				if pick(head) && v.quarantineCause(c, head) == "" {
					targets = append(targets, c.Target())
				}
				return true
			})
			return targets, nil
		})
}

// each does all of the work, a bounded amount at a time, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// unlessNotFound passes over what went to sleep, or was forgotten, while an operation on many was under way.
func unlessNotFound(err error) error {
	if protocol.TypeOf(err) == protocol.NotFound {
		return nil
	}
	return err
}
