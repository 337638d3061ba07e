package conversation

import (
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// recordInputs keeps what it takes to rebuild each model call's request. A plain turn adds one small row: a pin or a
// summary is copied only as it is replaced.
func (s *step) recordInputs() {
	c, before := s.c, &s.c.head
	if c.host.store.Level() < capability.Level2 {
		return
	}
	if before.Pin != "" && before.Pin != s.head.Pin {
		s.KeepPin(c.id, before.Pin, s.storedPin())
	}
	if s.out.Summary != nil && before.Context.Summary > 0 {
		s.Put(c.id.EarlierSummary(before.Context.From), []byte(c.history.summary))
	}
	if s.out.Cleared {
		s.DeletePrefix(c.id.Inputs())
	}
	if s.startsModelCall() {
		id, run := s.head.ModelCallID(), s.head.Run
		call := rows.ModelCall{ID: id, Model: run.Model, Pin: s.head.Pin, From: s.head.Context.From, To: s.head.History}
		if run.ModelCall.Cut != 0 {
			call.To, call.Window = run.ModelCall.Cut, run.ModelCall.Window
		}
		encoded, err := rows.Encode(&call)
		s.Fail(err)
		s.Append(c.id.ModelCalls(s.head.Started()-1), encoded)
	}
}

// storedPin is the conversation's pin as of before the step.
func (s *step) storedPin() *rows.Pin {
	if plan := s.c.plan; plan != nil && plan.Hash == s.c.head.Pin {
		return &plan.Pin
	}
	var pin rows.Pin
	// No run needs it any more, so damage to it must not stop the conversation.
	s.readOwn(func(r *rows.Reader) { r.Tolerate(func(r *rows.Reader) { r.Load(s.c.id.Pin(), &pin) }) })
	return &pin
}
