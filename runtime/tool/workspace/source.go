package workspace

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Source offers the tools over an agent's workspace.
type Source struct {
	Store   *fsm.Store
	Writers *Turnstile
	Blobs   *blob.Store
	Room    *admit.Control
}

// UsedBy reports whether a definition names any of the tools.
func UsedBy(d protocol.Definition) bool {
	return slices.Contains(d.Tools, tool.All) || slices.Contains(tool.Sources(d.Tools), tool.Files)
}

// Offer is the same for every agent.
func (Source) Offer(*rows.Tx, source.Query) source.Offer { return source.Offer{Specs: Tools()} }

// Prepare has nothing to wait for.
func (Source) Prepare(context.Context, source.Query) {}

// Call reads beside the conversation, since a search can take long. A write only
// waits there for its turn: the step that records its result makes it.
func (s Source) Call(ctx context.Context, sent source.Call) source.Result {
	call := Call{
		Name: sent.Name, Arguments: sent.Arguments,
		Agent: sent.Conversation.Agent, Workspace: sent.Definition.Workspace, Blobs: s.Blobs,
		Memory: sent.Definition.Memory, Sole: sent.Sole,
	}
	if !Changes(call.Name) {
		if !sent.AwaitLog(ctx) {
			return source.Result{Outcome: tool.CalledOff()}
		}
		view := s.Store.View()
		defer view.Close()
		return source.Result{Outcome: call.Look(ctx, s.Room, rows.NewReader(view))}
	}

	leave, err := s.Writers.Enter(ctx, call.Target())
	if err != nil {
		return source.Result{Outcome: tool.CalledOff()}
	}
	sent.AwaitLog(ctx) // so that the step reads what the last writer left
	return source.Result{Release: leave, Change: func(step source.Step) tool.Outcome {
		if step.LowOnDisk && call.Grows() {
			return tool.Outcome{Fate: tool.Answered, IsError: true, Text: "the cluster is low on disk space"}
		}
		return call.Change(step.Tx, step.Outside)
	}}
}
