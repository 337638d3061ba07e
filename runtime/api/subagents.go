package api

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/subagent"
)

func (s *Scope) bindSubagents(tx *rows.Tx, agent rows.Agent, d protocol.Definition) error {
	return subagent.Bind(tx, agent, d.Subagents, s.mayMessage)
}

func (s *Scope) mayMessage(child protocol.AgentID) bool {
	return s.grant.Has(protocol.Messenger) && s.grant.Reaches(child.Resource())
}

// asker is a conversation with the decisions on its own interrupts.
type asker struct {
	target    protocol.Target
	decisions []protocol.Decision
	// chain is the calls that wait for its run, from the root's on.
	chain []protocol.Parent
}

// decideWhereAsked takes each decision to the conversation that asked: the target, or a subagent below it. Each
// conversation takes all of its decisions or none. Nothing is decided unless the caller may decide all.
func (s *Scope) decideWhereAsked(ctx context.Context, target protocol.Target, decisions []protocol.Decision) error {
	askers, err := s.askers(ctx, target, decisions)
	if err != nil {
		return err
	}
	for _, a := range askers {
		request := conversation.Request{Op: conversation.Decide, Decisions: a.decisions}
		if _, err := s.route(ctx, a.target, request); err != nil {
			return err
		}
		// The parents would hear of it in a moment. This way the caller's next read of one shows it already.
		for _, parent := range slices.Backward(a.chain) {
			_, _ = s.svc.host.Route(ctx, parent.Target(), conversation.Request{Op: conversation.Collect})
		}
	}
	return nil
}

// askers sorts decisions by who asked. The caller must be an approver of the target already.
func (s *Scope) askers(ctx context.Context, target protocol.Target, decisions []protocol.Decision) ([]asker, error) {
	return queryAgent(ctx, s, target, func(v view, c rows.Conversation) (askers []asker, _ error) {
		for _, decision := range decisions {
			from := target
			v.Load(c.Asker(decision.ID), &from)
			if !s.grant.Reaches(from.Agent.Resource()) {
				return nil, protocol.Errorf(protocol.Forbidden,
					"interrupt %q is from the subagent %q, and only its approver decides it", decision.ID, from.Agent)
			}
			i := slices.IndexFunc(askers, func(a asker) bool { return a.target == from })
			if i < 0 {
				i, askers = len(askers), append(askers, asker{target: from, chain: v.chain(from)})
			}
			askers[i].decisions = append(askers[i].decisions, decision)
		}
		return askers, nil
	})
}

func (v view) chain(target protocol.Target) []protocol.Parent {
	agent, _ := v.Agent(target.Agent)
	if run := v.HeadOrDamaged(agent.Conversation(target.Conversation)).Run; run != nil && run.Caller != nil {
		return run.Caller.Chain
	}
	return nil
}

// askerOf is the conversation in which one of the target's interrupts is decided.
func (s *Scope) askerOf(ctx context.Context, target protocol.Target, interrupt string) (protocol.Target, error) {
	if err := s.authorize(ctx, protocol.Approver, target); err != nil {
		return target, err
	}
	askers, err := s.askers(ctx, target, []protocol.Decision{{ID: interrupt}})
	if err != nil {
		return target, err
	}
	return askers[0].target, nil
}
