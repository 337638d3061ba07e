package conversation

import (
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// What trigger.fired says came of it.
const (
	firedAsked  = "asked"
	firedBusy   = "busy"
	firedMissed = "missed"
	firedFailed = "failed"
)

// Firing is a trigger's call on a conversation.
type Firing struct {
	Trigger string `json:"trigger"`
	// Clock is the revision of the clock that the leader saw come due.
	Clock fsm.Position `json:"clock,omitempty"`

	// The rest is a webhook's. Verified are the rows by which it proved itself.
	// If one has changed, the answer is a Conflict.
	Verified []fsm.Check `json:"verified,omitempty"`
	Delivery string      `json:"delivery,omitempty"`
	Text     string      `json:"text,omitempty"`
}

// fire consumes a trigger's due time, if it has come. The check on its clock
// makes that happen once, however often and to whomever the time is offered.
func (c *actor) fire(req *request) error {
	if err := c.log(req).Await(c.ctx, req.Firing.Clock); err != nil {
		return err
	}
	if err := c.loadDefinition(); err != nil {
		return err
	}
	_, err := c.commit(nil, func(s *step) error {
		if t, ok := s.trigger(req.Firing.Trigger); ok {
			return s.consume(t)
		}
		return s.consumeFollowUp(req.Firing.Trigger)
	})
	return err
}

// trigger returns one of the definition's, and has the step check that it still is.
func (s *step) trigger(name string) (protocol.Trigger, bool) {
	d := s.c.definition
	s.RequireDefinition(s.c.id.Agent, &d)
	return trigger.Find(d.Triggers, name)
}

func (s *step) consume(t protocol.Trigger) error {
	id := s.c.id
	schedule, err := trigger.NewSchedule(t)
	if err != nil {
		return err
	}
	due, seed := s.TakeClock(id, t.Name), trigger.Seed(id.Agent.ID, t)
	advance := schedule.Advance(due, s.now, seed)
	if advance.Next.Equal(due) {
		s.DropWrites()
		return nil
	}
	if !advance.Next.IsZero() {
		s.SetClock(id, t.Name, advance.Next, schedule.FireAt(advance.Next, seed), s.now)
	}

	data := protocol.EventData{Status: firedMissed}
	if advance.Missed > 0 {
		data.Reason = fmt.Sprintf("due times missed: %d, from %s", advance.Missed, due.Format(time.RFC3339))
	}
	if advance.Ask {
		data.Status, data.Error = s.askFor(t, turn.Message{Texts: []string{t.Prompt}, Due: due})
	}
	s.recordFiring(t, data)
	return nil
}

// receive takes in a webhook's delivery, or finds that it has come before.
func (c *actor) receive(req *request) error {
	f := req.Firing
	_, err := c.commit(req, func(s *step) error {
		t, ok := s.trigger(f.Trigger)
		if !ok || !s.stillHold(f.Verified) {
			return protocol.Errorf(protocol.Conflict,
				"the trigger or its secret changed while the delivery was on its way")
		}
		if f.Delivery != "" {
			key := c.id.Agent.Delivery(t.Name, f.Delivery)
			if s.delivered(key) {
				return nil
			}
			s.saveDelivery(key)
		}
		status, refusal := s.askFor(t, turn.Message{Texts: []string{f.Text}, Outside: true})
		if refusal != nil {
			return refusal // unlike a clock, its sender can try again
		}
		s.recordFiring(t, protocol.EventData{Status: status})
		return nil
	})
	return err
}

func (s *step) stillHold(checks []fsm.Check) bool {
	return !slices.ContainsFunc(checks, func(row fsm.Check) bool { return s.Get(row.Key).Revision != row.Revision })
}

// delivered reports whether a delivery's ID has come within the time for which it is recognised.
func (s *step) delivered(key string) bool {
	var until time.Time
	s.Load(key, &until)
	return s.now.Before(until)
}

func (s *step) saveDelivery(key string) {
	until := s.now.Add(trigger.RepeatWindow)
	s.Save(key, until)
	s.Put(rows.Deliveries.At(until, key), nil)
}

// askFor sends a trigger's message as its overlap allows, and returns the firing's status.
func (s *step) askFor(t protocol.Trigger, message turn.Message) (status string, failure *protocol.Error) {
	head := s.c.head
	if refusal := head.RefusesDeliveries(); refusal != nil {
		return firedFailed, refusal
	}
	// Even a firing that asks nothing wakes a queue that was stopped: else it would find it busy for ever.
	s.wakes = head.Busy()
	switch overlap := trigger.WithDefaults(t).Overlap; {
	case head.Pending() >= protocol.MaxPendingMessages && overlap == trigger.OverlapQueue:
		return firedFailed, protocol.Errorf(protocol.RateLimited,
			"the trigger's conversation has %d messages waiting, which is the limit", head.Pending())
	case overlap == trigger.OverlapQueue, head.Run == nil && head.Pending() == 0:
	case overlap == trigger.OverlapSettle && canSettle(head):
		s.inputs = []turn.Input{turn.Cancel{Resolution: "settled"}}
	default:
		return firedBusy, nil
	}
	message.ID = fmt.Sprintf("msg_%08x%016x", s.c.rand.Uint32(), s.c.rand.Uint64())
	var authors rows.Authors
	s.Load(s.c.id.Agent.Authors(), &authors)
	message.Sender, message.Source = authors.Sender(s.c.id.Agent.ID, t), "triggers/"+t.Name
	message.Sender = s.c.definition.Sender(s.c.id.Agent.ID, message.Sender)
	s.wakes, s.inputs = true, append(s.inputs, turn.Ask(message))
	return firedAsked, nil
}

// canSettle reports whether a parked turn may give way to a new message.
// One with a call that may have run is a person's to end.
func canSettle(head rows.Head) bool {
	mayHaveRun := func(call turn.Call) bool {
		return call.Child != nil || call.Doubtful || call.Question != nil && call.Question.Reason == protocol.InDoubt
	}
	hasRoom := head.Pending() < protocol.MaxPendingMessages
	return head.Parked() && hasRoom && !slices.ContainsFunc(head.Run.Calls, mayHaveRun)
}

func (s *step) recordFiring(t protocol.Trigger, data protocol.EventData) {
	data.Trigger = &protocol.Named{Name: t.Name}
	s.causes = []turn.Event{{Type: protocol.EventTriggerFired, Subject: "triggers/" + t.Name, Data: data}}
}
