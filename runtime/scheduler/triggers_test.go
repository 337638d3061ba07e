package scheduler_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func tryTrigger(s *runtimetest.Fixture, document string) error {
	t := protocol.Trigger{Name: "t", Prompt: "wake up", AskIn: s.Target.Conversation}
	s.OK(json.Unmarshal([]byte(document), &t))
	return runtimetest.ErrorOf(s.Ops().SetTrigger(s.Ctx, s.Target.Agent, t))
}

// setTrigger takes a trigger's JSON, which by default is named t and asks in the fixture's conversation.
func setTrigger(s *runtimetest.Fixture, document string) {
	s.T.Helper()
	s.OK(tryTrigger(s, document))
}

func nextRuns(s *runtimetest.Fixture) map[string]time.Time {
	return must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).NextRuns
}

// dueIn moves the next time of the trigger t to that long from now, and returns it.
func dueIn(s *runtimetest.Fixture, d time.Duration) time.Time {
	due := time.Now().Add(d).UTC().Truncate(time.Millisecond)
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
		tx.TakeClock(c, "t")
		tx.SetClock(c, "t", due, due, time.Now())
	})
	return due
}

// firesAs makes the trigger t due that long ago, and checks the status of its firing.
func firesAs(s *runtimetest.Fixture, ago time.Duration, status string) protocol.EventData {
	s.T.Helper()
	before := len(s.Logged(protocol.EventTriggerFired))
	dueIn(s, -ago)
	s.AwaitLogged(protocol.EventTriggerFired, before+1)
	fired := s.Logged(protocol.EventTriggerFired)[before]
	s.Equal("the firing", fired.Trigger.Name+" "+fired.Status, "t "+status)
	return fired
}

// rowsDue counts the rows of the fixture's agent in a queue.
func rowsDue(s *runtimetest.Fixture, queue rows.Queue) (count int) {
	n := s.Running()[0]
	s.OK(n.Barrier(s.Ctx))
	s.OK(n.Store().Scan(queue.All(), func(key string, _ fsm.Row) bool {
		if strings.Contains(key, string(s.Target.Agent)+"\x00") {
			count++
		}
		return true
	}))
	return count
}

func putToSleep(s *runtimetest.Fixture) {
	must.Get(s.Ops().Stop(s.Ctx, protocol.Target{Agent: s.Target.Agent}))(s.T)
}

func isAsleep(s *runtimetest.Fixture) bool { return s.Read(s.Target).Node == nil }

func TestSavingTriggers(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.Case("every problem is named at once", func(s *runtimetest.Fixture) {
		s.OK(s.Ops().PutSecret(s.Ctx, s.Org, "PLAIN", "not base64!"))
		s.OK(s.Ops().PutSecret(s.Ctx, "", "NOT_OURS", "x"))
		s.Refused(s.TryDefine(`{"timeout": 0, "notify": "nobody", "triggers": [
			{"name": "a", "prompt": "p", "every": "0 25 * * *", "timezone": "Mars/Olympus"},
			{"name": "a", "prompt": "p", "at": "tomorrow", "run_as": "acme/@maria"},
			{"name": "c", "prompt": "p", "webhook": {"secret": "${NOT_OURS}"}},
			{"name": "d", "prompt": "p", "webhook": {"secret": "${PLAIN}", "verify": "standard"}}]}`),
			protocol.InvalidRequest,
			"timeout:", "notify:", "triggers[0].every:", "triggers[0].timezone:", "triggers[1].name:",
			"triggers[1].at:", "triggers[1].run_as:",
			"triggers[2].webhook.secret:", "triggers[3].webhook.secret:")
		s.Refused(tryTrigger(s, `{"every": "1h"}`), protocol.NotFound)
		s.DefineAgent(`{}`)
		s.Refused(tryTrigger(s, `{"webhook": {"secret": "${NONE}"}, "overlap": "x"}`), protocol.InvalidRequest,
			"webhook.secret:", "overlap:")
		setTrigger(s, `{"every": "0 9 * jAN 7"}`)
		s.Equal("the day", nextRuns(s)["t"].Weekday(), time.Sunday)
	})
	m.Case("one at a time, into the definition and the audit log", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{"instructions": "stay", "triggers": [{"name": "other", "prompt": "p", "every": "2h"}]}`)
		putToSleep(s)
		setTrigger(s, `{"every": "1h"}`)
		setTrigger(s, `{"every": "1h", "prompt": "newer"}`)
		d := must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Definition
		s.Equal("the definition", []any{d.Instructions, len(d.Triggers), d.Triggers[1].Prompt}, "[stay 2 newer]")
		s.Equal("next_run", s.Read(s.Target).NextRun, nextRuns(s)["t"])
		s.Equal("removed", must.Get(s.Ops().RemoveTrigger(s.Ctx, s.Target.Agent, "t"))(s.T).Prompt, "newer")
		s.Refused(runtimetest.ErrorOf(s.Ops().RemoveTrigger(s.Ctx, s.Target.Agent, "t")), protocol.NotFound)
		s.Equal("next_run", s.Read(s.Target).NextRun, nextRuns(s)["other"])
		s.Equal("rows due", rowsDue(s, rows.Clocks), 1)
		s.Equal("asleep", isAsleep(s), true)

		var acts []string
		query := protocol.EventQuery{Types: []protocol.EventType{eventlog.SetTrigger, eventlog.RemovedTrigger}}
		for _, event := range must.Get(s.Ops().Audit(s.Ctx, query))(s.T).Events {
			if event.Agent == s.Target.Agent {
				acts = append(acts, string(event.Type)+" "+must.Get(event.Decode())(s.T).Trigger.Name)
			}
		}
		s.Equal("the acts", acts, "[wardrik.trigger.set t wardrik.trigger.set t wardrik.trigger.removed t]")
	})
	m.Case("the next run is kept while the times are", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{"triggers": [{"name": "t", "prompt": "p", "every": "1d"}]}`)
		due := dueIn(s, time.Hour)
		s.DefineAgent(`{"triggers": [{"name": "t", "prompt": "other", "every": "1d", "timezone": "UTC"}]}`)
		setTrigger(s, `{"every": "1d", "ask_in": "C2", "overlap": "skip"}`)
		s.Equal("next runs", nextRuns(s), map[string]time.Time{"t": due})
		s.Equal("next_run where it asks", s.Read(s.Beside("C2").Target).NextRun, due)
		s.Equal("next_run elsewhere", s.Read(s.Beside("C3").Target).NextRun, nil)
		setTrigger(s, `{"every": "1d", "jitter": 600}`)
		if late := nextRuns(s)["t"].Sub(due); late < 0 || late >= 10*time.Minute {
			s.T.Errorf("jitter moved it by %s", late)
		}
		setTrigger(s, `{"every": "1d", "timezone": "Europe/Berlin"}`)
		s.Equal("a new zone starts anew", time.Until(nextRuns(s)["t"]).Round(time.Hour), 24*time.Hour)
		s.Equal("rows due", rowsDue(s, rows.Clocks), 1)
		s.DefineAgent(`{}`)
		s.Equal("rows due once it is gone", rowsDue(s, rows.Clocks)+len(nextRuns(s)), 0)
	})
	m.Case("no more than the limit", func(s *runtimetest.Fixture) {
		d := protocol.Definition{Model: s.Model}
		for i := range protocol.MaxTriggers {
			d.Triggers = append(d.Triggers, protocol.Trigger{
				Name: fmt.Sprint(i), Prompt: "p", At: "2999-01-01T00:00:00Z",
			})
		}
		must.Get(s.Ops().Define(s.Ctx, s.Target.Agent, d))(s.T)
		s.Refused(tryTrigger(s, `{"every": "1d"}`), protocol.InvalidRequest, "triggers:", "100")
		setTrigger(s, `{"name": "7", "every": "1d"}`)
		s.OK(s.Ops().Forget(s.Ctx, s.Target.Agent))
		s.Equal("rows due after forget", rowsDue(s, rows.Clocks), 0)
	})
	m.Case("run_as is the owner or the caller", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "lookup", ReadOnly: true})
		s.DefineAgent(`{}`)
		maria := protocol.Trigger{Name: "t", Prompt: "/call workers__lookup {}", Every: "1d", RunAs: s.Org + "/@maria"}
		as := func(principal string) access.Grant {
			return access.Grant{
				Principal: s.Org + principal, Roles: []protocol.Role{protocol.Definer},
				Resources: []string{s.Org + "/*"},
			}
		}
		rt := s.Runtime(s.Nodes[0])
		s.Refused(runtimetest.ErrorOf(rt.As(as("/@ana")).SetTrigger(s.Ctx, s.Target.Agent, maria)),
			protocol.InvalidRequest, "run_as:")
		s.Refused(runtimetest.ErrorOf(s.Ops().SetTrigger(s.Ctx, s.Target.Agent, maria)), protocol.InvalidRequest,
			"run_as:")
		must.Get(rt.As(as("/@maria")).SetTrigger(s.Ctx, s.Target.Agent, maria))(s.T)
		must.Get(rt.As(as("/@ana")).SetTrigger(s.Ctx, s.Target.Agent, protocol.Trigger{
			Name: "u", Prompt: "p", Every: "1d", RunAs: s.Org,
		}))(s.T)

		d := must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Definition
		s.Refused(runtimetest.ErrorOf(rt.As(as("/@ana")).Define(s.Ctx, s.Target.Agent, d)), protocol.InvalidRequest,
			"triggers[0].run_as:")
		must.Get(s.Ops().Define(s.Ctx, s.Target.Agent, d))(s.T)
		firesAs(s, 0, "asked")
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		s.Equal("the call's principal", s.Worker.Calls()[0].Meta.Principal, maria.RunAs)
	})
}

func TestClocks(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.CaseOnBoth("at wakes its agent, once", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		putToSleep(s)
		once := fmt.Sprintf(`{"at": %q}`, time.Now().Add(300*time.Millisecond).Format(time.RFC3339Nano))
		setTrigger(s, once)
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		s.Holds(s.EventNames(), "agent.started trigger.fired message.created run.started")
		s.Equal("the sender", s.Logged(protocol.EventMessageCreated)[0].Sender.ID, s.Org)
		s.Equal("the source", must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs[0].Source,
			"triggers/t")
		setTrigger(s, once)
		must.Get(s.Ops().Define(s.Ctx, s.Target.Agent,
			must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Definition))(s.T)
		s.Equal("rows due", rowsDue(s, rows.Clocks)+len(nextRuns(s)), 0)
		s.Equal("firings", len(s.Logged(protocol.EventTriggerFired)), 1)
	})
	m.CaseOnBoth("missed times", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		setTrigger(s, `{"every": "1h"}`)
		s.Holds(firesAs(s, 150*time.Minute, "asked").Reason, "missed: 3")
		s.Equal("the next time", time.Until(nextRuns(s)["t"]).Round(10*time.Minute), 30*time.Minute)
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		setTrigger(s, `{"every": "1h", "missed": "skip"}`)
		putToSleep(s)
		firesAs(s, 150*time.Minute, "missed")
		s.Equal("asleep", isAsleep(s), true)
		s.Equal("messages", len(s.Logged(protocol.EventMessageCreated)), 1)
		s.Equal("a reason for one that is only late", firesAs(s, time.Second, "asked").Reason, "")
	})
	m.CaseOnBoth("over a running turn", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		s.Send(runtimetest.Endless)
		for _, c := range [][2]string{{"skip", "busy"}, {"settle", "busy"}, {"", "busy"}, {"queue", "asked"}} {
			setTrigger(s, `{"every": "1h", "overlap": "`+c[0]+`"}`)
			firesAs(s, 0, c[1])
		}
		s.Equal("pending", s.Read(s.Target).Pending, 1)
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			var queued struct{ Due, At time.Time }
			tx.Load(c.Queued(1), &queued)
			s.Equal("the message tells its due time", queued.Due.Add(time.Hour), nextRuns(s)["t"])
			s.Equal("and is not older", queued.At.Before(queued.Due), false)
		})
		putToSleep(s)
		setTrigger(s, `{"every": "1h"}`)
		firesAs(s, 0, "busy")
		s.AwaitLogged(protocol.EventRunCompleted, 1) // the queue that was stopped goes on
	})
	m.CaseOnBoth("over a parked turn", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{}`)
		s.Send("/call workers__refund {}")
		s.Parks(protocol.ToolApproval)
		putToSleep(s)
		setTrigger(s, `{"every": "1h", "overlap": "skip"}`)
		firesAs(s, 0, "busy")
		s.Equal("asleep", isAsleep(s), true)
		setTrigger(s, `{"every": "1h"}`)
		firesAs(s, 0, "asked")
		s.Ends(protocol.RunCancelled)
		s.Equal("the resolution", s.Logged(protocol.EventRunCancelled)[0].Resolution, "settled")
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		s.Ran("")
	})
	m.Case("settle leaves a call in doubt", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))})
		s.DefineAgent(runtimetest.AllowEverything)
		s.Send("/call workers__refund {}")
		s.Entered(gate)
		s.Socket.Drop()
		s.Parks(protocol.InDoubt)
		setTrigger(s, `{"every": "1h"}`)
		firesAs(s, 0, "busy")
		s.Parks(protocol.InDoubt)
	})
	m.Case("a full queue", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		s.Send(runtimetest.Endless)
		for range protocol.MaxPendingMessages {
			s.Send("more")
		}
		setTrigger(s, `{"every": "1h", "overlap": "queue"}`)
		s.Equal("the error", firesAs(s, 0, "failed").Error.Type, protocol.RateLimited)
		s.Equal("the time is used up", nextRuns(s)["t"].After(time.Now()), true)

		setHook(s, `{}`)
		s.Refused(deliverHook(s, "d1", "{}"), protocol.RateLimited)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.OK(deliverHook(s, "d1", "{}"))
		s.Equal("firings", len(s.Logged(protocol.EventTriggerFired)), 2)
		s.OK(s.Ops().Forget(s.Ctx, s.Target.Agent))
	})
	m.Case("many at once in one conversation", func(s *runtimetest.Fixture) {
		d, at := protocol.Definition{Model: s.Model}, time.Now().Format(time.RFC3339)
		for i := range 20 {
			d.Triggers = append(d.Triggers, protocol.Trigger{Name: fmt.Sprint(i), Prompt: "p", At: at})
		}
		must.Get(s.Ops().Define(s.Ctx, s.Target.Agent, d))(s.T)
		s.Await("all have fired", func() bool { return len(nextRuns(s)) == 0 })
		s.Equal("messages", len(s.Logged(protocol.EventMessageCreated)), 20)
	})
	m.Case("a row that stands for nothing is removed", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			tx.Put(c.ClockDue("t", rows.Clock{Queued: time.Now()}), nil)
		})
		s.Await("it is gone", func() bool { return rowsDue(s, rows.Clocks) == 0 })
		s.Equal("the log", s.EventNames(), "agent.started")
	})
}

func TestEachDueTimeFiresOnceThoughNodesDie(t *testing.T) {
	s := runtimetest.StartSuite(t, 3, runtimetest.Options{}).Fixture(t, "")
	s.DefineAgent(`{"triggers": [{"name": "t", "prompt": "tick", "every": "1s", "overlap": "queue"}]}`)
	ticks := func(count int) protocol.Snapshot {
		from := *s.Read(s.Target).NextRun
		s.Await("the trigger fires", func() bool {
			return s.Read(s.Target).NextRun.Sub(from) >= time.Duration(count)*time.Second
		})
		return s.Read(s.Target)
	}
	first := ticks(1)

	owner := s.Owner(s.Target)
	s.Kill(owner)
	ticks(2)
	s.Run(owner)
	s.WaitReady()
	s.Kill(s.Leader())
	last := ticks(2)

	must.Get(s.Ops().RemoveTrigger(s.Ctx, s.Target.Agent, "t"))(t)
	since := func(snapshot protocol.Snapshot) int {
		query := protocol.EventQuery{
			After: snapshot.Cursor, Limit: protocol.MaxPageSize,
			Types: []protocol.EventType{protocol.EventMessageCreated},
		}
		return len(must.Get(s.Ops().Events(s.Ctx, s.Target, query))(t).Events)
	}
	s.Equal("a second for each message", time.Duration(since(first)-since(last))*time.Second,
		last.NextRun.Sub(*first.NextRun))
	s.OK(runtimetest.CheckLog(s.Log()))
}

func TestAScheduleRunsOnceWhenItsNodeDiesAtItsTime(t *testing.T) {
	var ts runtimetest.Traps
	m := runtimetest.StartSuite(t, 3, ts.Options())
	points := []string{"before commit", "after commit"}
	for firings, point := range points {
		m.Case(point, func(s *runtimetest.Fixture) {
			s.DefineAgent(`{"triggers": [
				{"name": "t", "prompt": "report", "every": "30 2 * * *", "timezone": "America/New_York"}]}`)
			halfPastTwo := nextRuns(s)["t"]
			// The one node that dies both owns the agent and watches the clock.
			victim := s.Leader()
			must.Get(s.Ops().Move(s.Ctx, s.Target, protocol.Move{Node: victim.Name}))(s.T)
			s.Equal("the owner", s.Owner(s.Target).Name, victim.Name)
			tr := ts.Set(s.Target, points[:firings+1], false)
			dueIn(s, 0)
			tr.Await(s)
			s.Equal("firings when the node dies", len(s.Logged(protocol.EventTriggerFired)), firings)
			s.Kill(victim)

			s.Await("the next night is due", func() bool { return !s.Read(s.Target).NextRun.Before(halfPastTwo) })
			s.AwaitLogged(protocol.EventRunCompleted, 1)
			s.Run(victim)
			s.WaitReady()
			s.Equal("rows due", rowsDue(s, rows.Clocks), 1)
			fired, messages := s.Logged(protocol.EventTriggerFired), s.Logged(protocol.EventMessageCreated)
			s.Equal("firings and messages", []int{len(fired), len(messages)}, "[1 1]")
		})
	}
}
