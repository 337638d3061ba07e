package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// SetTrigger adds a trigger to an agent's definition, or replaces the one of that name. It wakes nothing.
func (s *Scope) SetTrigger(ctx context.Context, id protocol.AgentID, t protocol.Trigger) (protocol.Trigger, error) {
	if err := cmp.Or(s.authorize(ctx, protocol.Definer, protocol.Target{Agent: id}),
		s.svc.checkDiskSpace()); err != nil {
		return protocol.Trigger{}, err
	}
	err := s.editTriggers(ctx, id, eventlog.SetTrigger, t.Name,
		func(tx *rows.Tx, triggers []protocol.Trigger) ([]protocol.Trigger, error) {
			var problems protocol.Problems
			trigger.Check(t, "", &problems)
			s.checkTrigger(tx, id, t, triggers, "", &problems)
			if i := trigger.Index(triggers, t.Name); i >= 0 {
				triggers[i] = t
			} else if triggers = append(triggers, t); len(triggers) > protocol.MaxTriggers {
				problems.Addf("triggers", "the agent has %d, which is the limit; remove one first",
					protocol.MaxTriggers)
			}
			return triggers, problems.Err()
		})
	if err != nil {
		return protocol.Trigger{}, err
	}
	return t, nil
}

// RemoveTrigger takes a trigger out of an agent's definition, and returns it.
func (s *Scope) RemoveTrigger(
	ctx context.Context, id protocol.AgentID, name string,
) (removed protocol.Trigger, err error) {
	if err := cmp.Or(s.authorize(ctx, protocol.Definer, protocol.Target{Agent: id}),
		protocol.ValidateName("name", name)); err != nil {
		return removed, err
	}
	err = s.editTriggers(ctx, id, eventlog.RemovedTrigger, name,
		func(tx *rows.Tx, triggers []protocol.Trigger) ([]protocol.Trigger, error) {
			i := trigger.Index(triggers, name)
			if i < 0 {
				agent, _ := tx.Agent(id)
				if followUp, found := tx.TakeFollowUp(agent, name); found {
					removed = followUp.Trigger
					return triggers, nil
				}
				return nil, protocol.Errorf(protocol.NotFound, "agent %q has no trigger %q", string(id), name)
			}
			removed = triggers[i]
			return slices.Delete(triggers, i, i+1), nil
		})
	if err != nil {
		return protocol.Trigger{}, err
	}
	return removed, nil
}

// editTriggers saves an agent's definition with what edit makes of a copy of its triggers.
func (s *Scope) editTriggers(ctx context.Context, id protocol.AgentID, act protocol.EventType, name string,
	edit func(*rows.Tx, []protocol.Trigger) ([]protocol.Trigger, error),
) error {
	_, err := s.transact(ctx, func(tx *rows.Tx) (err error) {
		agent, created := tx.Agent(id)
		if created == 0 {
			return conversation.NoSuchAgent(id)
		}
		var d protocol.Definition
		tx.Load(agent.Definition(), &d)
		before := d.Triggers
		d.Triggers, err = edit(tx, slices.Clone(before))
		if err != nil {
			return err
		}
		encoded, err := encodeDocument("definition", d)
		if err != nil {
			return err
		}
		s.replace(tx, agent.Definition(), agent.DefinitionHistory(), encoded)
		s.recordTriggerAuthor(tx, agent, name, d.Triggers)
		s.audit(tx, act, eventlog.Act{Agent: &protocol.Ref{ID: string(id)}, Trigger: &protocol.Named{Name: name}})
		return setClocks(tx, agent, before, d.Triggers)
	})
	return err
}

// checkTriggers adds the problems of a definition's triggers that depend on the caller and the cluster.
func (s *Scope) checkTriggers(
	tx *rows.Tx, id protocol.AgentID, before, triggers []protocol.Trigger, problems *protocol.Problems,
) {
	for i, t := range triggers[:min(len(triggers), protocol.MaxTriggers)] {
		s.checkTrigger(tx, id, t, before, fmt.Sprintf("triggers[%d].", i), problems)
	}
}

func (s *Scope) checkTrigger(
	tx *rows.Tx, id protocol.AgentID, t protocol.Trigger, before []protocol.Trigger, prefix string,
	problems *protocol.Problems,
) {
	// Whoever writes the prompt or the instructions spends the principal's sign-ins, so only root may keep another's.
	old, _ := trigger.Find(before, t.Name)
	if as := trigger.Principal(id, t); as != id.Owner() && as != s.grant.Account() &&
		(as != old.RunAs || !s.grant.IsRoot()) {
		problems.Addf(prefix+"run_as", "must be the agent's owner, %q, or the caller, %q", id.Owner(),
			s.grant.Principal)
	}
	if t.Webhook == nil {
		return
	}
	name, ok := settings.SecretName(t.Webhook.Secret)
	if !ok {
		return // trigger.Check has said so
	}
	secret, found, err := s.svc.secrets.Open(&tx.Reader, name, id.Owner())
	tx.Fail(err)
	if !found {
		problems.Addf(prefix+"webhook.secret", "%s has no secret %s; set it with PUT /v1/secrets/%[2]s?owner=%[1]s",
			id.Owner(), name)
	} else if err := trigger.CheckSecret(*t.Webhook, secret); err != nil {
		problems.Addf(prefix+"webhook.secret", "%v", err)
	}
}

// setClocks makes an agent's clocks follow a change of its triggers. It does not
// read the clocks that stay as they are, so their firing cannot get in its way.
func setClocks(tx *rows.Tx, agent rows.Agent, before, after []protocol.Trigger) error {
	for _, old := range before {
		if t, kept := trigger.Find(after, old.Name); old.Webhook == nil && (!kept || !trigger.SameTimes(old, t)) {
			tx.TakeClock(agent.Conversation(old.AskIn), old.Name)
		}
	}
	now := wall.Now().UTC().Truncate(time.Millisecond)
	for _, t := range after {
		old, existed := trigger.Find(before, t.Name)
		same := existed && trigger.SameTimes(old, t)
		if t.Webhook != nil || same && old.AskIn == t.AskIn && old.Jitter == t.Jitter {
			continue
		}
		schedule, err := trigger.NewSchedule(t)
		if err != nil {
			return err
		}
		due := schedule.First(now)
		if same {
			due = tx.TakeClock(agent.Conversation(old.AskIn), t.Name)
		}
		if !due.IsZero() {
			tx.SetClock(agent.Conversation(t.AskIn), t.Name, due, schedule.FireAt(due, trigger.Seed(agent.ID, t)), now)
		}
	}
	return nil
}

// nextRun is when a trigger next asks in a named conversation or, for the main one, anywhere in the agent.
func (v view) nextRun(c rows.Conversation) (next *time.Time) {
	prefix := c.Agent.Clocks()
	if c.Name != "" {
		prefix = c.Clock("")
	}
	v.Clocks(c.Agent, prefix, func(_ rows.Conversation, _ string, clock rows.Clock) {
		if next == nil || clock.FireAt.Before(*next) {
			next = &clock.FireAt
		}
	})
	return next
}

// followUps lists the first of the triggers that an agent made for itself.
func (v view) followUps(agent rows.Agent) (triggers []protocol.Trigger) {
	for _, followUp := range v.FollowUps(agent, "", protocol.MaxPageSize) {
		triggers = append(triggers, followUp.Trigger)
	}
	return triggers
}

func (v view) nextRuns(agent rows.Agent) map[string]time.Time {
	next := map[string]time.Time{}
	v.Clocks(agent, agent.Clocks(), func(_ rows.Conversation, name string, clock rows.Clock) {
		next[name] = clock.FireAt
	})
	return next
}
