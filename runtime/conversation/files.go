package conversation

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// fileCall reads beside the conversation, since a search can take long. A write
// only waits there for its turn: the step that records its result makes it.
func (c *actor) fileCall(key string, call turn.Call) work {
	h := c.host
	files := workspace.Call{Name: call.Name, Arguments: call.Arguments, Agent: c.id.Agent, Workspace: c.plan.Pin.Definition.Workspace}
	ended := func(outcome tool.Outcome) turn.Input {
		return turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: outcome}
	}
	if !workspace.Changes(call.Name) {
		return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
			outcome := h.look(ctx, files)
			observed.ToolEnded(outcome, ctx.Err() != nil)
			end(applying(ended(outcome)))
		}
	}
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		outcome, made := calledOff(), false
		defer func() { observed.ToolEnded(outcome, !made) }()
		leave, err := h.resolver.Files.Enter(ctx, files.Target())
		if err != nil {
			end(applying(ended(outcome)))
			return
		}
		defer leave()
		h.awaitLog(ctx) // so that the step reads what the last writer left
		end(func(s *step) error {
			switch {
			case c.effects[key] == nil: // it was killed or cancelled first
				return nil
			case h.node.LowOnDisk() && files.Grows():
				outcome = tool.Outcome{Fate: tool.Answered, IsError: true, Text: "the cluster is low on disk space"}
			default:
				outcome = files.Change(s.Tx, c.head.Outside)
			}
			s.inputs, made = []turn.Input{ended(outcome)}, true
			return nil
		})
	}
}

// look shows every write that was acknowledged, on any node, before the call.
func (h *Host) look(ctx context.Context, files workspace.Call) tool.Outcome {
	if !h.awaitLog(ctx) {
		return calledOff()
	}
	view := h.store.View()
	defer view.Close()
	return files.Look(ctx, rows.NewReader(view))
}

// awaitLog reports whether the replica caught up with the log before ctx ended.
func (h *Host) awaitLog(ctx context.Context) bool {
	for h.node.Barrier(ctx) != nil {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	return true
}
