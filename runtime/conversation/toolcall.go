package conversation

import (
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// sending is a call as its source is given it: to be sent or, if it awaits its result, to be checked on.
func (c *actor) sending(call turn.Call) source.Call {
	h, committed := c.host, c.head.Revision
	sending := source.Call{
		Call: tool.Call{
			ID: call.ID, Name: call.Name, Arguments: call.Arguments, Relies: call.Hints, Approved: call.Approved,
			Target: c.id.Target(), Run: c.head.Run.ID, Principal: c.head.Run.Sender,
			Timeout: c.plan.ToolOptions.Timeout(call.Name), MayWait: h.store.Level() >= capability.Level2,
			Forbidden: h.forbidden(c.id.Agent.ID, c.head.ForPolicy(&c.plan.Plan, call)),
			Hurry:     c.hurry, InTouch: h.awaitContact,
		},
		Conversation: c.id,
		Account:      c.head.Run.Account(),
		Sole:         c.head.Sole,
		Definition:   &c.plan.Pin.Definition,
		Owner:        h.self,
		Progress:     func(p tool.Progress) { c.live.progress(call.ID, p) },
		AwaitStep:    func(ctx context.Context) bool { return h.awaitReplica(ctx, committed) },
		Halting:      func() bool { return h.halting(c.id.Agent.ID) },
		AwaitLog:     h.awaitLog,
	}
	if wait := call.Wait; wait != nil {
		sending.Handle, sending.Waited = wait.Handle, wall.Now().Sub(wait.Since)
	}
	return sending
}

// toolCall reports the outcome even of a call that was called off, since a live move needs to know its fate.
func (c *actor) toolCall(key string, call turn.Call) work {
	h, sending := c.host, c.sending(call)
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		result := h.sources.Call(ctx, sending)
		if result.Release != nil {
			defer result.Release()
		}
		if result.Change == nil {
			observed.ToolEnded(result.Outcome, ctx.Err() != nil)
			// A move calls the work off and still records its outcome, so this outlasts ctx.
			staged := StageFiles(c.ctx, h.node, h.blobs, h.log, c.id, &result.Outcome)
			defer h.blobs.Discard(c.ctx, staged...)
			var taken *step
			end(func(s *step) error {
				if c.effects[key] != nil {
					taken = s
				}
				s.endCall(key, call, s.withFiles(key, call, result.Outcome, staged))
				return nil
			})
			h.releaseOrphan(sending, result.Outcome, taken)
			return
		}

		outcome, made := tool.CalledOff(), false
		end(func(s *step) error {
			if c.effects[key] == nil { // it was killed or cancelled first
				return nil
			}
			within := source.Step{Tx: s.Tx, Now: s.now, Outside: c.head.Outside, LowOnDisk: h.node.LowOnDisk()}
			within.Sender, within.CallersOnly = c.head.Acting(), c.head.RefusesDeliveries() != nil
			outcome, made = result.Change(within), true
			s.endCall(key, call, outcome)
			return nil
		})
		observed.ToolEnded(outcome, !made)
	}
}

// endCall gives the step the outcome of one sending.
func (s *step) endCall(key string, call turn.Call, outcome tool.Outcome) {
	c := s.c
	s.inputs = []turn.Input{turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: outcome}}
	switch {
	case c.effects[key] == nil: // it was killed or cancelled first
	case outcome.SignIn != "":
		s.noteSignIns(outcome.SignIn)
	case len(outcome.Offers) > 0:
		s.replanned = s.planned(c.host.plans.WithTools(c.plan, outcome.Offers))
	}
}

// awaitLog reports whether the replica caught up with the log before ctx ended.
func (h *Host) awaitLog(ctx context.Context) bool {
	return until(ctx, func() error { return h.node.Barrier(ctx) })
}
