package conversation

import (
	"context"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/resolve"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// reconcileEffects makes what is in flight match the committed state. Nothing
// else starts a model call or a tool call, so none comes before its commit.
func (c *actor) reconcileEffects() error {
	wanted := c.head.Effects()
	for key, abort := range c.effects {
		if !slices.ContainsFunc(wanted, func(e turn.Effect) bool { return e.Key == key }) {
			abort()
			delete(c.effects, key)
		}
	}
	for _, effect := range wanted {
		if c.effects[effect.Key] != nil {
			continue
		}
		switch {
		case effect.Call == nil:
			if err := c.loadHistory(nil); err != nil {
				return err
			}
			c.start(effect, c.modelCall(*effect.Thinking, effect.Model))
		case effect.Call.OnFiles():
			c.start(effect, c.fileCall(effect.Key, *effect.Call))
		default:
			c.start(effect, c.toolCall(effect.Key, *effect.Call))
		}
	}
	return nil
}

// work is an effect. It runs beside the conversation until it is done or ctx calls it
// off. It tells observed how it went. It may call end once, which returns when the step of its outcome has been taken.
type work func(ctx context.Context, observed telemetry.Call, end func(build func(*step) error))

// outcome is the step that ends an effect.
type outcome struct {
	build func(*step) error
	taken chan struct{}
}

func (c *actor) start(effect turn.Effect, do work) {
	ctx, abort := context.WithCancel(c.ctx)
	if c.effects == nil {
		c.effects = map[string]context.CancelFunc{}
	}
	c.effects[effect.Key] = abort
	name := "model"
	if effect.Call != nil {
		name = effect.Call.Name
	}
	observed := c.host.telemetry.BeginEffect(c.span, effect)
	c.host.workers.Go(func() {
		c.probe(ctx, "before", name)
		do(ctx, observed, func(build func(*step) error) {
			c.probe(ctx, "after", name)
			o := outcome{build: build, taken: make(chan struct{})}
			select {
			case c.outcomes <- o:
				<-o.taken
			case <-c.ctx.Done():
			}
		})
	})
}

func calledOff() tool.Outcome { return tool.Outcome{Fate: tool.NotSent, Text: "it was called off"} }

func (c *actor) modelCall(thinking turn.Thinking, name string) work {
	h, committed := c.host, c.head.Revision
	call := resolve.ModelCall{
		Agent: c.id.Agent.ID, Plan: c.plan, Model: name,
		OnServed: func(served model.Served) { c.live.serve(thinking.ID, served) },
	}
	entries := c.history.entries
	if thinking.Cut != 0 {
		entries = entries[:thinking.Cut-c.head.Context.From]
	}
	summary := c.history.summary
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		// A key that was saved before the message was sent must be the one that is used.
		if call.NeedsSettings() && !h.awaitReplica(ctx, committed) {
			observed.ModelEnded(turn.Thought{}, true)
			return
		}
		var thought turn.Thought
		if call.Messages = resolve.Prompt(summary, entries); thinking.Cut != 0 {
			thought = h.resolver.Summarize(ctx, call, thinking.Window)
		} else {
			thought = h.resolver.Answer(ctx, call, func(delta model.Delta) { c.live.write(thinking.ID, delta) })
		}
		observed.ModelEnded(thought, ctx.Err() != nil)
		if thought.ID = thinking.ID; ctx.Err() == nil {
			end(applying(thought))
		}
	}
}

// toolCall reports the outcome even of a call that was called off, since a live move needs to know its fate.
func (c *actor) toolCall(key string, call turn.Call) work {
	h, committed := c.host, c.head.Revision
	sending := tool.Call{
		ID: call.ID, Name: call.Name, Arguments: call.Arguments, Relies: call.Hints, Approved: call.Approved,
		Target: c.id.Target(), Run: c.head.Run.ID, Principal: c.head.Run.Sender, Hurry: c.hurry, InTouch: h.awaitContact,
	}
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		outcome := calledOff()
		// The hub guards a worker's call at the socket. A server's call leaves from here.
		if strings.HasPrefix(call.Name, tool.Workers+"/") || h.awaitReplica(ctx, committed) && h.awaitContact(ctx) {
			outcome = h.resolver.CallTool(ctx, h.self, sending, func(p tool.Progress) { c.live.progress(call.ID, p) })
		}
		observed.ToolEnded(outcome, ctx.Err() != nil)
		end(c.callEnded(key, turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: outcome}))
	}
}

// prepareIfNeeded asks servers for their tools when a step could not start a run
// without them, so that the conversation stays free to take messages and cancels.
func (c *actor) prepareIfNeeded(s *step) {
	if !s.unprepared || c.preparing {
		return
	}
	c.preparing = true
	h, patterns, sender := c.host, c.definition.Tools, s.sender
	h.workers.Go(func() {
		h.resolver.Prepare(c.ctx, c.id.Agent.ID, sender, patterns)
		select {
		case c.prepared <- struct{}{}:
		case <-c.ctx.Done():
		}
	})
}
