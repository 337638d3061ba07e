package conversation

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/telemetry"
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
		if effect.Call != nil {
			c.start(effect, c.toolCall(effect.Key, *effect.Call))
			continue
		}
		if err := c.loadHistory(nil); err != nil {
			return err
		}
		c.start(effect, c.withinSharedBudgets(c.modelCall(*effect.ModelCall, effect.Model)))
	}
	return nil
}

// work is an effect. It runs beside the conversation until it is done or ctx calls it off. It tells
// observed how it went. It may call end once, which returns when the step of its outcome has been taken.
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
	c.spawn(func() {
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

// startsModelCall reports whether the step leaves a model call in flight that was not before it.
func (s *step) startsModelCall() bool {
	id := s.head.ModelCallID()
	return id != "" && id != s.c.head.ModelCallID()
}

// requireModel makes sure that a model call which the step starts uses any key that was saved before it.
func (s *step) requireModel() {
	if s.startsModelCall() {
		s.c.host.models.Require(s.Tx, s.c.id.Agent.ID, s.head.Run.Model)
	}
}

func (c *actor) modelCall(started turn.ModelCall, name string) work {
	h, committed := c.host, c.head.Revision
	call := gateway.Call{
		Agent: c.id.Agent.ID, Conversation: c.id, Plan: c.plan, Model: name,
		OnServed: func(served model.Served) { c.live.serve(started.ID, served) },
	}
	entries := c.history.entries
	if started.Cut != 0 {
		entries = entries[:started.Cut-c.head.Context.From]
	}
	summary, entries := c.history.summary, gateway.WithDates(c.plan, entries)
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		growStack(0)
		call.Messages = gateway.Prompt(summary, entries)
		// Attachments' bytes are read from the replica. For the key, see requireModel.
		if slices.ContainsFunc(call.Messages, model.Message.HasAttachments) && !h.awaitReplica(ctx, committed) {
			observed.ModelEnded(turn.ModelEnded{}, true)
			return
		}
		var ended turn.ModelEnded
		if started.Cut != 0 {
			ended = h.models.Summarize(ctx, call, started.Window)
		} else {
			ended = h.models.Answer(ctx, call, func(delta model.Delta) { c.live.write(started.ID, delta) })
		}
		observed.ModelEnded(ended, ctx.Err() != nil)
		ended.ID = started.ID
		if ctx.Err() == nil {
			end(applying(ended))
		}
	}
}
