package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/replay"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

const (
	// replayTime bounds one replay, and meterTime the counting of a call whose caller has left.
	replayTime = 10 * time.Minute
	meterTime  = 10 * time.Second
	// stepsSearched bounds how far back TemplateRuns looks among all agents' steps.
	stepsSearched = 1_000_000
)

// Replay takes a recorded turn again, with the definition that the agent has now and the changes in options. It calls
// the model and no tool, and stores only what the model calls cost.
func (s *Scope) Replay(
	ctx context.Context, target protocol.Target, run string, options protocol.ReplayOptions,
) (none protocol.Replay, err error) {
	if err := s.authorizeAtLevel2(ctx, protocol.Definer, target, "a replay"); err != nil {
		return none, err
	}
	if options.Version < 0 {
		return none, invalidField("version", "must be a whole number from 1")
	}
	if err := s.require(ctx, protocol.Reader); err != nil {
		return none, err
	}
	r, err := queryAgent(ctx, s, target, func(v view, c rows.Conversation) (*replaying, error) {
		return s.prepareReplay(v, c, run, options)
	})
	if err != nil {
		return none, err
	}
	result := protocol.Replay{
		RecordedRun: protocol.RecordedRun{Agent: target.Agent, Conversation: target.Conversation, Run: run},
		Message:     turn.Publish(r.recorded[0].Message).Text(), Recorded: replay.TakeOf(r.record, r.recorded[1:]),
	}
	bounded, cancel := context.WithTimeout(ctx, replayTime)
	defer cancel()
	result.Replayed, err = replay.Run(bounded, r.inputs.plan, r.recorded[1:], r.answer)
	if ctx.Err() == nil && bounded.Err() != nil {
		return none, protocol.Errorf(protocol.Conflict, "the replay took longer than %s", replayTime)
	}
	replay.Compare(&result)
	return result, s.svc.public(ctx, err)
}

// replaying is a replay's record, and its way to the model.
type replaying struct {
	s            *Scope
	conversation rows.Conversation
	record       turn.Record
	// recorded is the run's entries, and inputs is what its first answer was made from, but with the plan to try.
	recorded []turn.Entry
	inputs   inputs
	spent    turn.Spend
}

func (s *Scope) prepareReplay(
	v view, c rows.Conversation, run string, options protocol.ReplayOptions,
) (*replaying, error) {
	recorded, err := v.recording(c, run)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(recorded.calls, func(call recordedCall) bool { return call.Window == 0 })
	switch {
	case recorded.Status != protocol.RunCompleted && recorded.Status != protocol.RunFailed || first < 0:
		return nil, protocol.Errorf(protocol.Conflict, "only a run that called a model, and completed or failed, "+
			"can be replayed")
	case recorded.calls[first].To != recorded.From+1:
		return nil, notRecorded()
	}
	r := &replaying{s: s, conversation: c, record: recorded.Record, recorded: v.Entries(c, recorded.From, recorded.To)}
	if r.inputs, err = recorded.inputs(v, recorded.calls[first].ModelCall); err != nil {
		return nil, err
	}
	d, err := s.definitionToTry(v, c.Agent, options)
	if err != nil {
		return nil, err
	}
	then := r.inputs.plan.Pin
	d.Output = cmp.Or(d.Output, then.Definition.Output) // which may have been the message's own
	remembered := then.Definition.Instructions[len(then.Definition.Instructions)-then.Context:]
	r.inputs.plan, err = recorded.plans.New(s.svc.settings.Read(v.Reader).Settings, c.Agent.ID, d,
		s.toolsToTry(c.Agent, &d.Definition, then))
	if err == nil && remembered != "" && d.Memory.On() {
		r.inputs.plan, err = recorded.plans.WithContext(r.inputs.plan, remembered, then.Outside)
	}
	if err == nil && r.inputs.plan.Broken != nil {
		err = r.inputs.plan.Broken
	}
	return r, err
}

func (s *Scope) definitionToTry(v view, agent rows.Agent, options protocol.ReplayOptions) (rows.Definition, error) {
	d := v.Definition(agent)
	if options.Version != 0 {
		if d.Base == nil {
			return d, invalidField("version", "agent %q has no template", agent.ID)
		}
		d.Base = &protocol.TemplateRef{ID: d.Base.ID, Version: options.Version}
		var base rows.TemplateVersion
		if !s.grant.Reaches(d.Base.ID.Resource()) || v.Load(rows.TemplateVersionKey(*d.Base), &base) == 0 {
			return d, invalidField("version", "%v", noSuchVersion(*d.Base))
		}
		var own protocol.Definition
		v.Load(agent.Definition(), &own)
		d.Definition, d.Problems = template.Apply(base.Definition, own)
	}
	if options.Model != "" {
		d.Model, d.Fallback = options.Model, nil
	}
	return d, plan.CheckDefinition(d.Definition).Err()
}

// toolsToTry are the recorded tools that a definition still asks for, and any others of its own that are known without
// asking a server. So a replay needs no worker to be connected.
func (s *Scope) toolsToTry(agent rows.Agent, d *protocol.Definition, then rows.Pin) []tool.Spec {
	named, _ := tool.Select(then.Definition.Tools, then.Tools)
	stillNamed, _ := tool.Select(d.Tools, then.Tools)
	has := func(specs []tool.Spec, spec tool.Spec) bool {
		return slices.ContainsFunc(specs, func(other tool.Spec) bool { return other.Name == spec.Name })
	}
	kept := slices.DeleteFunc(slices.Clone(then.Tools), func(spec tool.Spec) bool {
		return has(named, spec) && !has(stillNamed, spec)
	})
	asked := source.Query{Agent: agent, Definition: d, Principal: s.grant.Account()}
	return tool.Merge(kept, s.svc.sources.Offer(rows.NewTx(s.svc.store, fsm.ID{}), asked).Choose().Specs)
}

// answer makes a model call that the agent's budgets allow, and counts it against them.
func (r *replaying) answer(ctx context.Context, added []turn.Entry) (ended turn.ModelEnded, err error) {
	if _, err := query(ctx, r.s, r.checkBudgets); err != nil {
		return ended, err
	}
	in := r.inputs
	in.entries = slices.Concat(in.entries, added)
	call := in.call(in.plan.Models[0].Name)
	call.Agent, call.Conversation = r.conversation.Agent.ID, r.conversation
	// No prompt of the recorded run was larger than all of them, and this one adds no more than the replay has used.
	prompt := r.record.InputTokens + int64(in.plan.Overhead) + r.spent.Tokens
	release, room := r.s.svc.host.ReserveAside(ctx, in.plan, call.Model, prompt, new(in.plan.ModelOptions()))
	defer release()
	if !room {
		return ended, cmp.Or(ctx.Err(), error(protocol.Errorf(protocol.Conflict, "the agent's shared budget is spent")))
	}
	ended = r.s.svc.models.Answer(ctx, call, func(model.Delta) {})
	return ended, cmp.Or(r.meter(ctx, ended), ctx.Err())
}

func (r *replaying) checkBudgets(v view) (struct{}, error) {
	for _, budget := range r.inputs.plan.Policy.Budgets() {
		spent := budget.Spent(r.spent.Tokens, r.spent.MicroUSD, 0)
		if budget.Per != policy.PerTurn {
			spent = v.Spent(r.conversation.Agent, wall.Now(), budget, turn.Spend{})
		}
		if spent {
			return struct{}{}, protocol.Errorf(protocol.Conflict, "the agent's budget of %s is spent", budget)
		}
	}
	return struct{}{}, nil
}

// meter commits whatever has become of the caller and its token, since the provider bills all the same.
func (r *replaying) meter(ctx context.Context, ended turn.ModelEnded) error {
	p, agent := r.inputs.plan, r.conversation.Agent
	used := rows.Usage{Day: wall.Now(), Agent: agent.ID, Model: p.Models[0].Name}
	used.Tokens = ended.Response.Usage.Input + ended.Response.Usage.Output
	if ended.Cost != nil {
		used.MicroUSD = ended.Cost.MicroUSD
	}
	if p.Template != nil {
		used.Template = p.Template.ID
	}
	if used.Spend == (turn.Spend{}) {
		return nil
	}
	r.spent = r.spent.Plus(used.Spend)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), meterTime)
	defer cancel()
	_, err := store.Commit(ctx, r.s.svc.node, store.Transaction{Build: func(tx *rows.Tx) error {
		if tx.Exists(agent) {
			tx.Charge(agent, used.Day, used.Spend)
			tx.CountUsage(used)
		}
		tx.ChargeShared(p.Policy.Budgets(), used.Day, used.Spend, 1)
		return nil
	}})
	return err
}

// TemplateRuns lists the newest completed runs of a template's agents that the caller can reach, newest first.
func (s *Scope) TemplateRuns(ctx context.Context, id protocol.TemplateID, limit int) ([]protocol.RecordedRun, error) {
	if err := s.authorizeTemplate(ctx, protocol.Reader, id); err != nil {
		return nil, err
	}
	limit, err := pageSize(limit, protocol.DefaultPageSize)
	if err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.RecordedRun, error) {
		if v.Get(rows.TemplateKey(id)).Revision == 0 {
			return nil, noSuchTemplate(id)
		}
		runs, uses, searched := []protocol.RecordedRun{}, map[rows.Agent]bool{}, 0
		steps := fsm.Prefix(rows.AllEvents)
		steps.Reverse = true
		v.Scan(steps, func(key string, row fsm.Row) bool {
			c, _ := rows.ParseIndexEntry(row.Value)
			if _, known := uses[c.Agent]; !known && template.Serves(id, c.Agent.ID) {
				var own protocol.Definition
				v.Load(c.Agent.Definition(), &own)
				uses[c.Agent] = own.Template == id && s.grant.Reaches(c.Agent.ID.Resource())
			}
			if uses[c.Agent] {
				runs = append(runs, completedIn(eventlog.Load(v.Reader, c, fsm.PositionOf(key)), c)...)
			}
			searched++
			return len(runs) < limit && searched < stepsSearched && ctx.Err() == nil
		})
		return runs[:min(len(runs), limit)], ctx.Err()
	})
}

func completedIn(batch eventlog.Batch, c rows.Conversation) (runs []protocol.RecordedRun) {
	for _, record := range batch.Records {
		if record.Type == protocol.EventRunCompleted {
			runs = append(runs, protocol.RecordedRun{Agent: c.Agent.ID, Conversation: c.Name, Run: record.Run})
		}
	}
	return runs
}
