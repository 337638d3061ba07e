package conversation_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const schedulesFreely = `{"tools": ["self/*"], "policy": {"allow": ["*"]}}`

func followUpsOf(s *runtimetest.Fixture) []protocol.Trigger {
	return must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).FollowUps
}

// makeDue brings a follow-up's time forward to now.
func makeDue(s *runtimetest.Fixture, name string) {
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
		now := time.Now().Add(-time.Second)
		tx.TakeClock(c, name)
		tx.SetClock(c, name, now, now, time.Now())
	})
}

// followUpCases share the cluster of TestSubagents.
func followUpCases(m *runtimetest.Suite) {
	m.Case("a follow-up comes where it was asked for, from the same sender", func(s *runtimetest.Fixture) {
		s = s.Beside("C1")
		s.Offer(tooltest.Tool{Name: "browse", ReadOnly: true, OpenWorld: true})
		s.DefineAgent(`{"tools": ["self/*", "workers/*"]}`)
		s.Send("/call workers__browse {}")
		s.Completes()
		ann := actingAs(s, s.Org+"/*", protocol.Messenger)
		s.Last = runtimetest.Say(`/call self_schedule {"prompt":"check A1","at":"2100-01-01T00:00:00Z"}`)
		s.Last.ID = "from-ann"
		must.Get(ann.Ask(s.Ctx, s.Target, s.Last.Ask))(s.T)
		s.Approve(s.Parks(runtimetest.AsksFirst)[0])
		s.Completes("2100-01-01")
		must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
		s.DefineAgent(schedulesFreely)

		makeDue(s, followUpsOf(s)[0].Name)
		s.AwaitLogged(protocol.EventRunCompleted, 3)
		created := s.Logged(protocol.EventMessageCreated)[2]
		s.Equal("the message", created.Message.Text(), "check A1")
		s.Equal("its sender", created.Sender.ID, s.Org+"/@ann")
		s.Equal("what is left", len(followUpsOf(s)), 0)
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) { s.Equal("outside content", tx.Head(c).Outside, true) })
	})

	m.Case("a follow-up ends once its agent has lost the tools", func(s *runtimetest.Fixture) {
		s.DefineAgent(schedulesFreely)
		s.Send(`/call self_schedule {"prompt":"again","every":"1d"}`)
		s.Completes("again")
		s.DefineAgent(`{}`)
		makeDue(s, followUpsOf(s)[0].Name)
		s.AwaitLogged(protocol.EventTriggerFired, 1)
		s.Equal("the firing", s.Logged(protocol.EventTriggerFired)[0].Status, "failed")
		s.Equal("messages", len(s.Logged(protocol.EventMessageCreated)), 1)
		s.Equal("follow-ups", len(followUpsOf(s)), 0)
	})

	m.Case("a follow-up that could never be delivered is refused at once", func(s *runtimetest.Fixture) {
		s = s.Beside("C1")
		s.DefineAgent(schedulesFreely)
		ann := actingAs(s, s.Org+"/*", protocol.Chatter)
		for _, name := range []string{"self_schedule", "self_trigger_set"} {
			call := runtimetest.Say("/call " + name + ` {"name":"x","prompt":"p","every":"1d"}`)
			s.Holds(must.Get(ann.Reply(s.Ctx, s.Target, call))(s.T).Text, "cannot have follow-ups")
		}
		s.Equal("follow-ups", len(followUpsOf(s)), 0)
	})

	m.Case("self changes only its conversation's own follow-ups", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{"tools": ["self/*"], "policy": {"allow": ["*"]},
			"triggers": [{"name": "daily", "prompt": "report", "every": "1d", "run_as": "deployment"}]}`)
		for _, step := range [][2]string{
			{`self_trigger_remove {"name":"daily"}`, "no follow-up"},
			{`self_trigger_set {"name":"x","prompt":"p","every":"1d","run_as":"boss"}`, "did not run"},
			{`self_trigger_set {"name":"x","prompt":"p","webhook":{"secret":"${S}"}}`, "did not run"},
			{`self_schedule {"prompt":"p","at":"2020-01-01T00:00:00Z"}`, "no time in the future"},
			{`self_schedule {"prompt":"p"}`, "exactly one of at and every"},
			{`self_schedule {"prompt":"p","every":"1d","timezone":"Mars"}`, "timezone"},
			{`self_trigger_set {"name":"daily","prompt":"mine","every":"2d"}`, `"next"`},
			{`self_schedule {"name":"daily","prompt":"p","every":"1d"}`, "already"},
			{`self_trigger_set {"name":"daily","prompt":"changed","every":"3d"}`, "changed"},
			{`self_read {}`, `"prompt":"changed"`},
			{`self_definition_read {}`, `"triggers":[{"name":"daily","prompt":"report","every":"1d"}]`},
		} {
			s.Send("/call " + step[0])
			s.Completes(step[1])
		}
		other := s.Beside("other")
		other.Send(`/call self_read {}`, `/call self_trigger_remove {"name":"daily"}`)
		other.Completes(`"follow_ups":[]`, "no follow-up")
		other.Send(strings.Repeat(`/call self_schedule {"prompt":"p","every":"1d"}`+"\n", 21))
		other.Completes("which is the limit")
		s.Equal("follow-ups", len(followUpsOf(s)), 21)

		s.Send(`/call self_trigger_remove {"name":"daily"}`)
		s.Completes("changed")
		must.Get(s.Ops().RemoveTrigger(s.Ctx, s.Target.Agent, followUpsOf(s)[0].Name))(s.T)
		s.Equal("follow-ups", len(followUpsOf(s)), 19)
	})

	m.CaseInEveryFormat("the date never changes what was sent before", func(s *runtimetest.Fixture) {
		s.Provide(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "noted"} })
		s.DefineAgent(schedulesFreely)
		for range 2 {
			s.Send("hello")
			s.Completes("noted")
		}
		requests := s.Provider.Requests()
		first, second := requests[0], requests[1]
		s.Holds(fmt.Sprint(first.Messages), s.Log()[1].Time.UTC().Format("2006-01-02"))
		s.Equal("the instructions", second.Instructions, first.Instructions)
		s.Equal("the prefix", second.Messages[:len(first.Messages)], first.Messages)
	})
}
