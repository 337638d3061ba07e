package conversation

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// step is one command in the making: the machine's step, and the change of owner around it.
type step struct {
	*rows.Tx
	c       *actor
	request *request
	now     time.Time

	// Its builder sets these.
	inputs []turn.Input
	// causes are logged ahead of the events that the inputs make.
	causes []turn.Event
	// wakes claims the conversation for this node, if it sleeps.
	wakes bool
	// holds leaves whatever could start to the next step.
	holds bool
	leave *leave
	// receipt is saved for the Ask among the inputs, with the rest of it filled in.
	receipt *rows.Receipt
	// act goes into the audit log, if the step changes anything.
	act protocol.EventType
	// replanned replaces the current run's plan: a sign-in has brought it more tools, or it has other models.
	replanned *plan.Plan

	// Computing it sets these. encodedHead stays nil if nothing changed.
	out         turn.Output
	next        *plan.Plan
	sender      string // for whom next was planned
	unprepared  bool
	checksMeter bool
	pause       time.Duration // before an unprepared run is planned again
	head        rows.Head
	encodedHead []byte
	// position is where it was committed.
	position fsm.Position
}

// leave gives the conversation up: to another node or, if to is zero, to sleep.
type leave struct {
	to     cluster.Member
	reason string
}

// compute runs the machine, and turns what it did into writes.
func (s *step) compute() (refusal error) {
	c := s.c
	stays := s.leave == nil && (c.owned() || s.wakes || c.timedOut(s.now))
	holding := !stays || s.holds || c.state() == moving
	env := turn.Env{Now: s.now, Rand: c.rand, World: s, Holding: holding, Rewound: c.host.rewound}
	env.Level, env.Directory = c.host.store.Level(), directory{s}
	if s.restartsModels() {
		s.replanned = s.replanModels()
	}
	if c.head.Run != nil {
		env.Plan = &cmp.Or(s.replanned, c.plan).Plan
	}
	s.out, refusal = turn.Step(c.head.State, env, s.inputs...)
	if refusal != nil {
		return refusal
	}
	s.head = c.head
	s.head.State = s.out.State

	events := s.out.Events
	if len(s.causes) > 0 {
		events = slices.Concat(s.causes, events)
	}
	switch {
	case stays && !c.owned():
		events = append([]turn.Event{s.changeOwner(c.host.self, "failover")}, events...)
	case s.leave != nil:
		events = append(events, s.changeOwner(s.leave.to, s.leave.reason))
	case s.answersParent():
		events = append(events, s.changeOwner(cluster.Member{}, "idle"))
	}
	s.head.Sequence += uint64(len(events))
	s.savePin()
	s.countUsage()
	s.updateReservation()
	s.saveDelegation()

	encoded, err := rows.Encode(&s.head)
	s.Fail(err)
	if bytes.Equal(encoded, c.encodedHead) {
		return nil
	}
	s.encodedHead = encoded
	s.Put(c.id.Head(), encoded)
	eventlog.Append(s.Tx, c.id, s.now, c.head.Sequence+1, events)
	s.saveOutput()
	s.requireModel()
	s.recordInputs()
	s.saveReceipt(events)
	s.saveNotices(events)
	s.markUnposted()
	s.updateIndexes()
	s.askForDigest()
	s.audit()
	return nil
}

// restartsModels reports whether the step may take up a run that is stuck before a model call.
// Changing the agent's model is a way out of that, so such a run follows the change.
func (s *step) restartsModels() bool {
	run := s.c.head.Run
	return run != nil && (run.Stalled() || run.Gate != nil && s.request != nil && s.request.Op == Decide)
}

// changeOwner writes the new owner into the head, and returns the event that says so.
func (s *step) changeOwner(to cluster.Member, reason string) turn.Event {
	c := s.c
	s.head.Owner, s.head.Node = to.Incarnation, to.Name
	event := turn.Event{Data: protocol.EventData{Agent: &protocol.Ref{ID: string(c.id.Agent.ID)}, Node: to.Name}}
	switch {
	case to.Incarnation == 0:
		event.Type, event.Data.Node, event.Data.Reason = protocol.EventAgentStopped, c.host.self.Name, reason
	case c.owned() || c.head.Owner != 0 && c.head.Busy():
		event.Type, event.Data.From, event.Data.Reason = protocol.EventAgentMoved, c.head.Node, reason
	default:
		event.Type, event.Data.Status = protocol.EventAgentStarted, string(c.head.AwakeStatus())
	}
	if to.Incarnation != 0 && to.Incarnation != c.host.self.Incarnation {
		s.Checks = append(s.Checks, to.Alive())
		s.Put(rows.Handed(to.Incarnation)+c.id.Key(), nil)
	}
	return event
}

// savePin writes a plan once for all the runs that follow it while the conversation is awake.
func (s *step) savePin() {
	switch plan := s.newPlan(); {
	case s.head.Owner == 0 && s.head.Run == nil && s.head.Pin != "":
		s.head.Pin = ""
		s.Delete(s.c.id.Pin())
	case plan != nil && plan.Hash != s.head.Pin:
		s.head.Pin = plan.Hash
		s.Put(s.c.id.Pin(), plan.Encoded)
	}
}

// newPlan is the plan that the conversation follows after the step, or nil if it keeps its own.
func (s *step) newPlan() *plan.Plan {
	if s.out.Plan != nil {
		return s.next
	}
	return s.replanned
}

func (s *step) saveOutput() {
	id, before, out := s.c.id, s.c.head, &s.out
	if out.Cleared {
		cleared := id.Entries(before.FirstKept, before.History)
		s.DeleteRange(cleared.From, cleared.To)
		s.Delete(id.Summary())
		s.dropBlobs()
	}
	for i := range out.Entries {
		s.Save(id.Entry(before.History+uint64(i)), &out.Entries[i])
	}
	if out.Summary != nil {
		s.Put(id.Summary(), []byte(*out.Summary))
	}
	for number := before.Started(); number < min(out.State.Started(), before.Admitted); number++ {
		s.Delete(id.Queued(number))
	}
	for _, message := range out.Queued {
		s.Save(id.Queued(message.Number), message)
	}
	for _, ended := range out.Ended {
		s.Save(id.Run(ended.Number), ended.Record)
	}
	for _, verdict := range out.Verdicts {
		s.Put(id.Verdict(verdict.ID), []byte(verdict.Decision))
	}
	for _, budget := range out.Granted {
		s.Grant(id.Agent, s.now, budget)
	}
	s.Charge(id.Agent, s.now, out.Spend)
}

func (s *step) updateIndexes() {
	id, before := s.c.id, s.c.head
	old, current := before.IndexKeys(id), s.head.IndexKeys(id)
	for i := range old {
		if old[i] != current[i] && old[i] != "" {
			s.Delete(old[i])
		}
		if old[i] != current[i] && current[i] != "" {
			s.Put(current[i], nil)
		}
	}
	var change rows.Counts
	// Defining an agent counts its main conversation.
	if before.Revision == 0 && id.Name != "" {
		change.Conversations = 1
	}
	if s.head.Parked() {
		change.Parked++
	}
	if before.Parked() {
		change.Parked--
	}
	s.Count(id.Agent, change)
}

func (s *step) audit() {
	if s.act == "" {
		return
	}
	act := eventlog.ActBy(s.request.Principal, s.request.Token)
	act.Agent, act.Conversation, act.Node = &protocol.Ref{ID: string(s.c.id.Agent.ID)}, s.c.id.Name, s.request.Move.Node
	eventlog.AppendAct(s.Tx, s.now, s.act, act)
}
