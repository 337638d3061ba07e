package owner

import (
	"context"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/resolve"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/turn"
)

// reconcileEffects makes what is in flight match the committed state. Nothing
// else starts a model call or a tool call, so none comes before its commit.
func (c *conversation) reconcileEffects() error {
	wanted := c.head.Effects()
	c.live.follow(c.head.State)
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
		var work func(context.Context) (turn.Input, bool)
		if effect.Call != nil {
			work = c.toolCall(*effect.Call)
		} else if err := c.loadHistory(nil); err != nil {
			return err
		} else {
			work = c.modelCall(*effect.Thinking)
		}
		c.start(effect, work)
	}
	return nil
}

// start runs work beside the conversation, and feeds it the input that work returns, if any.
func (c *conversation) start(effect turn.Effect, work func(context.Context) (turn.Input, bool)) {
	ctx, abort := context.WithCancel(c.ctx)
	if c.effects == nil {
		c.effects = map[string]context.CancelFunc{}
	}
	c.effects[effect.Key] = abort
	name := "model"
	if effect.Call != nil {
		name = effect.Call.Name
	}
	c.t.workers.Go(func() {
		c.probe(ctx, "before", name)
		if input, ok := work(ctx); ok {
			c.probe(ctx, "after", name)
			select {
			case c.outcomes <- input:
			case <-c.ctx.Done():
			}
		}
	})
}

func (c *conversation) modelCall(thinking turn.Thinking) func(context.Context) (turn.Input, bool) {
	t, agent, plan, committed := c.t, c.id.Agent.ID, c.plan, c.head.Revision
	entries := c.history.entries
	if thinking.Cut != 0 {
		entries = entries[:thinking.Cut-c.head.Context.From]
	}
	summary := c.history.summary
	return func(ctx context.Context) (turn.Input, bool) {
		// A key that was saved before the message was sent must be the one that is used.
		if plan.NeedsSettings() && !t.awaitReplica(ctx, committed) {
			return nil, false
		}
		var thought turn.Thought
		if messages := resolve.Prompt(summary, entries); thinking.Cut != 0 {
			thought = t.resolver.Summarize(ctx, agent, plan, messages, thinking.Window)
		} else {
			thought = t.resolver.Answer(ctx, agent, plan, messages, func(delta model.Delta) { c.live.write(thinking.ID, delta) })
		}
		thought.ID = thinking.ID
		return thought, ctx.Err() == nil
	}
}

// toolCall reports the outcome even of a call that was called off, since a live move needs to know its fate.
func (c *conversation) toolCall(call turn.Call) func(context.Context) (turn.Input, bool) {
	t, committed := c.t, c.head.Revision
	sending := tool.Call{
		ID: call.ID, Name: call.Name, Arguments: call.Arguments, Relies: call.Hints, Approved: call.Approved,
		Target: c.id.Target(), Run: c.head.Run.ID, Principal: c.head.Run.Sender, Hurry: c.hurry,
	}
	return func(ctx context.Context) (turn.Input, bool) {
		outcome := tool.Outcome{Fate: tool.NotSent, Text: "it was called off"}
		// The hub guards a worker's call at the socket. A server's call leaves from here.
		if strings.HasPrefix(call.Name, tool.Workers+"/") || t.awaitReplica(ctx, committed) && t.awaitContact(ctx) {
			outcome = t.resolver.CallTool(ctx, t.self, sending, func(p tool.Progress) { c.live.progress(call.ID, p) })
		}
		return turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: outcome}, true
	}
}

// prepareIfNeeded asks servers for their tools when a step could not start a run
// without them, so that the conversation stays free to take messages and cancels.
func (c *conversation) prepareIfNeeded(s *step) {
	if !s.unprepared || c.preparing {
		return
	}
	c.preparing = true
	t, patterns := c.t, c.definition.Tools
	t.workers.Go(func() {
		t.resolver.Prepare(c.ctx, c.id.Agent.ID, patterns)
		select {
		case c.prepared <- struct{}{}:
		case <-c.ctx.Done():
		}
	})
}
