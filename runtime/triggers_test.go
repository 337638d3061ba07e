package runtime_test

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

func (s *shop) tryTrigger(document string) error {
	t := protocol.Trigger{Name: "t", Prompt: "wake up", AskIn: s.target.Conversation}
	s.ok(json.Unmarshal([]byte(document), &t))
	return errorOf(s.root().SetTrigger(s.ctx, s.target.Agent, t))
}

// setTrigger takes a trigger's JSON, which by default is named t and asks in the shop's conversation.
func (s *shop) setTrigger(document string) {
	s.t.Helper()
	s.ok(s.tryTrigger(document))
}

func (s *shop) nextRuns() map[string]time.Time {
	return must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).NextRuns
}

// editRows commits a transaction on the rows of the shop's conversation, as only time or a long history otherwise could.
func (s *shop) editRows(edit func(tx *rows.Tx, c rows.Conversation)) {
	s.t.Helper()
	n := s.Running()[0]
	s.await("the rows are edited", func() bool {
		s.ok(n.Barrier(s.ctx))
		tx := rows.NewTx(n.Store(), n.Store().NewID())
		agent, _ := tx.Agent(s.target.Agent)
		edit(tx, agent.Conversation(s.target.Conversation))
		return must.Get(n.Commit(s.ctx, &tx.Command))(s.t).Outcome == fsm.Applied
	})
}

// dueIn moves the next time of the trigger t to that long from now, and returns it.
func (s *shop) dueIn(d time.Duration) time.Time {
	due := time.Now().Add(d).UTC().Truncate(time.Millisecond)
	s.editRows(func(tx *rows.Tx, c rows.Conversation) {
		tx.TakeClock(c, "t")
		tx.SetClock(c, "t", due, due, time.Now())
	})
	return due
}

// firesAs makes the trigger t due that long ago, and checks the status of its firing.
func (s *shop) firesAs(ago time.Duration, status string) protocol.EventData {
	s.t.Helper()
	before := len(s.logged(protocol.EventTriggerFired))
	s.dueIn(-ago)
	s.awaitLogged(protocol.EventTriggerFired, before+1)
	fired := s.logged(protocol.EventTriggerFired)[before]
	s.equal("the firing", fired.Trigger.Name+" "+fired.Status, "t "+status)
	return fired
}

// rowsDue counts the rows of the shop's agent in a queue.
func (s *shop) rowsDue(queue rows.Queue) (count int) {
	n := s.Running()[0]
	s.ok(n.Barrier(s.ctx))
	s.ok(n.Store().Scan(queue.All(), func(key string, _ fsm.Row) bool {
		if strings.Contains(key, string(s.target.Agent)+"\x00") {
			count++
		}
		return true
	}))
	return count
}

func (s *shop) putToSleep() {
	must.Get(s.root().Stop(s.ctx, protocol.Target{Agent: s.target.Agent}))(s.t)
}

func (s *shop) isAsleep() bool { return s.Read(s.target).Node == nil }

func TestSavingTriggers(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.run("every problem is named at once", func(s *shop) {
		s.ok(s.root().PutSecret(s.ctx, s.org, "PLAIN", "not base64!"))
		s.ok(s.root().PutSecret(s.ctx, "", "NOT_OURS", "x"))
		s.refused(s.tryDefine(`{"timeout": 0, "notify": "nobody", "triggers": [
			{"name": "a", "prompt": "p", "every": "0 25 * * *", "timezone": "Mars/Olympus"},
			{"name": "a", "prompt": "p", "at": "tomorrow", "run_as": "acme/@maria"},
			{"name": "c", "prompt": "p", "webhook": {"secret": "${NOT_OURS}"}},
			{"name": "d", "prompt": "p", "webhook": {"secret": "${PLAIN}", "verify": "standard"}}]}`), protocol.InvalidRequest,
			"timeout:", "notify:", "triggers[0].every:", "triggers[0].timezone:", "triggers[1].name:", "triggers[1].at:", "triggers[1].run_as:",
			"triggers[2].webhook.secret:", "triggers[3].webhook.secret:")
		s.refused(s.tryTrigger(`{"every": "1h"}`), protocol.NotFound)
		s.define(`{}`)
		s.refused(s.tryTrigger(`{"webhook": {"secret": "${NONE}"}, "overlap": "x"}`), protocol.InvalidRequest, "webhook.secret:", "overlap:")
		s.setTrigger(`{"every": "0 9 * jAN 7"}`)
		s.equal("the day", s.nextRuns()["t"].Weekday(), time.Sunday)
	})
	m.run("one at a time, into the definition and the audit log", func(s *shop) {
		s.define(`{"instructions": "stay", "triggers": [{"name": "other", "prompt": "p", "every": "2h"}]}`)
		s.putToSleep()
		s.setTrigger(`{"every": "1h"}`)
		s.setTrigger(`{"every": "1h", "prompt": "newer"}`)
		d := must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).Definition
		s.equal("the definition", []any{d.Instructions, len(d.Triggers), d.Triggers[1].Prompt}, "[stay 2 newer]")
		s.equal("next_run", s.Read(s.target).NextRun, s.nextRuns()["t"])
		s.equal("removed", must.Get(s.root().RemoveTrigger(s.ctx, s.target.Agent, "t"))(s.t).Prompt, "newer")
		s.refused(errorOf(s.root().RemoveTrigger(s.ctx, s.target.Agent, "t")), protocol.NotFound)
		s.equal("next_run", s.Read(s.target).NextRun, s.nextRuns()["other"])
		s.equal("rows due", s.rowsDue(rows.Clocks), 1)
		s.equal("asleep", s.isAsleep(), true)

		var acts []string
		query := protocol.EventQuery{Types: []protocol.EventType{eventlog.SetTrigger, eventlog.RemovedTrigger}}
		for _, event := range must.Get(s.root().Audit(s.ctx, query))(s.t).Events {
			if event.Agent == s.target.Agent {
				acts = append(acts, string(event.Type)+" "+must.Get(event.Decode())(s.t).Trigger.Name)
			}
		}
		s.equal("the acts", acts, "[wardrik.trigger.set t wardrik.trigger.set t wardrik.trigger.removed t]")
	})
	m.run("the next run is kept while the times are", func(s *shop) {
		s.define(`{"triggers": [{"name": "t", "prompt": "p", "every": "1d"}]}`)
		due := s.dueIn(time.Hour)
		s.define(`{"triggers": [{"name": "t", "prompt": "other", "every": "1d", "timezone": "UTC"}]}`)
		s.setTrigger(`{"every": "1d", "ask_in": "C2", "overlap": "skip"}`)
		s.equal("next runs", s.nextRuns(), map[string]time.Time{"t": due})
		s.equal("next_run where it asks", s.Read(s.beside("C2").target).NextRun, due)
		s.equal("next_run elsewhere", s.Read(s.beside("C3").target).NextRun, nil)
		s.setTrigger(`{"every": "1d", "jitter": 600}`)
		if late := s.nextRuns()["t"].Sub(due); late < 0 || late >= 10*time.Minute {
			s.t.Errorf("jitter moved it by %s", late)
		}
		s.setTrigger(`{"every": "1d", "timezone": "Europe/Berlin"}`)
		s.equal("a new zone starts anew", time.Until(s.nextRuns()["t"]).Round(time.Hour), 24*time.Hour)
		s.equal("rows due", s.rowsDue(rows.Clocks), 1)
		s.define(`{}`)
		s.equal("rows due once it is gone", s.rowsDue(rows.Clocks)+len(s.nextRuns()), 0)
	})
	m.run("no more than the limit", func(s *shop) {
		d := protocol.Definition{Model: s.model}
		for i := range protocol.MaxTriggers {
			d.Triggers = append(d.Triggers, protocol.Trigger{Name: fmt.Sprint(i), Prompt: "p", At: "2999-01-01T00:00:00Z"})
		}
		must.Get(s.root().Define(s.ctx, s.target.Agent, d))(s.t)
		s.refused(s.tryTrigger(`{"every": "1d"}`), protocol.InvalidRequest, "triggers:", "100")
		s.setTrigger(`{"name": "7", "every": "1d"}`)
		s.ok(s.root().Forget(s.ctx, s.target.Agent))
		s.equal("rows due after forget", s.rowsDue(rows.Clocks), 0)
	})
	m.run("run_as is the owner or the caller", func(s *shop) {
		s.offer(tooltest.Tool{Name: "lookup", ReadOnly: true})
		s.define(`{}`)
		maria := protocol.Trigger{Name: "t", Prompt: "/call workers__lookup {}", Every: "1d", RunAs: s.org + "/@maria"}
		as := func(principal string) access.Grant {
			return access.Grant{Principal: s.org + principal, Roles: []protocol.Role{protocol.Definer}, Resources: []string{s.org + "/*"}}
		}
		rt := s.Runtime(s.Nodes[0])
		s.refused(errorOf(rt.As(as("/@ana")).SetTrigger(s.ctx, s.target.Agent, maria)), protocol.InvalidRequest, "run_as:")
		s.refused(errorOf(s.root().SetTrigger(s.ctx, s.target.Agent, maria)), protocol.InvalidRequest, "run_as:")
		must.Get(rt.As(as("/@maria")).SetTrigger(s.ctx, s.target.Agent, maria))(s.t)
		must.Get(rt.As(as("/@ana")).SetTrigger(s.ctx, s.target.Agent, protocol.Trigger{Name: "u", Prompt: "p", Every: "1d", RunAs: s.org}))(s.t)

		d := must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).Definition
		s.refused(errorOf(rt.As(as("/@ana")).Define(s.ctx, s.target.Agent, d)), protocol.InvalidRequest, "triggers[0].run_as:")
		must.Get(s.root().Define(s.ctx, s.target.Agent, d))(s.t)
		s.firesAs(0, "asked")
		s.awaitLogged(protocol.EventRunCompleted, 1)
		s.equal("the call's principal", s.worker.Calls()[0].Meta.Principal, maria.RunAs)
	})
}

func TestClocks(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.runOnBoth("at wakes its agent, once", func(s *shop) {
		s.define(`{}`)
		s.putToSleep()
		once := fmt.Sprintf(`{"at": %q}`, time.Now().Add(300*time.Millisecond).Format(time.RFC3339Nano))
		s.setTrigger(once)
		s.awaitLogged(protocol.EventRunCompleted, 1)
		s.holds(s.story(), "agent.started trigger.fired message.created run.started")
		s.equal("the sender", s.logged(protocol.EventMessageCreated)[0].Sender.ID, s.org)
		s.equal("the source", must.Get(s.root().Runs(s.ctx, s.target, protocol.PageBack{}))(s.t).Runs[0].Source, "triggers/t")
		s.setTrigger(once)
		must.Get(s.root().Define(s.ctx, s.target.Agent, must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).Definition))(s.t)
		s.equal("rows due", s.rowsDue(rows.Clocks)+len(s.nextRuns()), 0)
		s.equal("firings", len(s.logged(protocol.EventTriggerFired)), 1)
	})
	m.runOnBoth("missed times", func(s *shop) {
		s.define(`{}`)
		s.setTrigger(`{"every": "1h"}`)
		s.holds(s.firesAs(150*time.Minute, "asked").Reason, "missed: 3")
		s.equal("the next time", time.Until(s.nextRuns()["t"]).Round(10*time.Minute), 30*time.Minute)
		s.awaitLogged(protocol.EventRunCompleted, 1)
		s.setTrigger(`{"every": "1h", "missed": "skip"}`)
		s.putToSleep()
		s.firesAs(150*time.Minute, "missed")
		s.equal("asleep", s.isAsleep(), true)
		s.equal("messages", len(s.logged(protocol.EventMessageCreated)), 1)
		s.equal("a reason for one that is only late", s.firesAs(time.Second, "asked").Reason, "")
	})
	m.runOnBoth("over a running turn", func(s *shop) {
		s.define(`{}`)
		s.send(endless)
		for _, c := range [][2]string{{"skip", "busy"}, {"settle", "busy"}, {"", "busy"}, {"queue", "asked"}} {
			s.setTrigger(`{"every": "1h", "overlap": "` + c[0] + `"}`)
			s.firesAs(0, c[1])
		}
		s.equal("pending", s.Read(s.target).Pending, 1)
		s.editRows(func(tx *rows.Tx, c rows.Conversation) {
			var queued struct{ Due, At time.Time }
			tx.Load(c.Queued(1), &queued)
			s.equal("the message tells its due time", queued.Due.Add(time.Hour), s.nextRuns()["t"])
			s.equal("and is not older", queued.At.Before(queued.Due), false)
		})
		s.putToSleep()
		s.setTrigger(`{"every": "1h"}`)
		s.firesAs(0, "busy")
		s.awaitLogged(protocol.EventRunCompleted, 1) // the queue that was stopped goes on
	})
	m.runOnBoth("over a parked turn", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{}`)
		s.send("/call workers__refund {}")
		s.parks(protocol.ToolApproval)
		s.putToSleep()
		s.setTrigger(`{"every": "1h", "overlap": "skip"}`)
		s.firesAs(0, "busy")
		s.equal("asleep", s.isAsleep(), true)
		s.setTrigger(`{"every": "1h"}`)
		s.firesAs(0, "asked")
		s.ends(protocol.RunCancelled)
		s.equal("the resolution", s.logged(protocol.EventRunCancelled)[0].Resolution, "settled")
		s.awaitLogged(protocol.EventRunCompleted, 1)
		s.ran("")
	})
	m.run("settle leaves a call in doubt", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))})
		s.define(allowEverything)
		s.send("/call workers__refund {}")
		s.entered(gate)
		s.socket.Drop()
		s.parks(protocol.InDoubt)
		s.setTrigger(`{"every": "1h"}`)
		s.firesAs(0, "busy")
		s.parks(protocol.InDoubt)
	})
	m.run("a full queue", func(s *shop) {
		s.define(`{}`)
		s.send(endless)
		for range protocol.MaxPendingMessages {
			s.send("more")
		}
		s.setTrigger(`{"every": "1h", "overlap": "queue"}`)
		s.equal("the error", s.firesAs(0, "failed").Error.Type, protocol.RateLimited)
		s.equal("the time is used up", s.nextRuns()["t"].After(time.Now()), true)

		s.setHook(`{}`)
		s.refused(s.deliverHook("d1", "{}"), protocol.RateLimited)
		s.ok(s.root().Cancel(s.ctx, s.target, false))
		s.ok(s.deliverHook("d1", "{}"))
		s.equal("firings", len(s.logged(protocol.EventTriggerFired)), 2)
		s.ok(s.root().Forget(s.ctx, s.target.Agent))
	})
	m.run("many at once in one conversation", func(s *shop) {
		d, at := protocol.Definition{Model: s.model}, time.Now().Format(time.RFC3339)
		for i := range 20 {
			d.Triggers = append(d.Triggers, protocol.Trigger{Name: fmt.Sprint(i), Prompt: "p", At: at})
		}
		must.Get(s.root().Define(s.ctx, s.target.Agent, d))(s.t)
		s.await("all have fired", func() bool { return len(s.nextRuns()) == 0 })
		s.equal("messages", len(s.logged(protocol.EventMessageCreated)), 20)
	})
	m.run("a row that stands for nothing is removed", func(s *shop) {
		s.define(`{}`)
		s.editRows(func(tx *rows.Tx, c rows.Conversation) { tx.Put(c.ClockDue("t", rows.Clock{Queued: time.Now()}), nil) })
		s.await("it is gone", func() bool { return s.rowsDue(rows.Clocks) == 0 })
		s.equal("the log", s.story(), "agent.started")
	})
}

func TestEachDueTimeFiresOnceThoughNodesDie(t *testing.T) {
	s := openMall(t, 3, runtimetest.Options{}).shop(t, "")
	s.define(`{"triggers": [{"name": "t", "prompt": "tick", "every": "1s", "overlap": "queue"}]}`)
	ticks := func(count int) protocol.Snapshot {
		from := *s.Read(s.target).NextRun
		s.await("the trigger fires", func() bool { return s.Read(s.target).NextRun.Sub(from) >= time.Duration(count)*time.Second })
		return s.Read(s.target)
	}
	first := ticks(1)

	owner := s.Owner(s.target)
	s.Kill(owner)
	ticks(2)
	s.Run(owner)
	s.WaitReady()
	s.Kill(s.Leader())
	last := ticks(2)

	must.Get(s.root().RemoveTrigger(s.ctx, s.target.Agent, "t"))(t)
	since := func(snapshot protocol.Snapshot) int {
		query := protocol.EventQuery{After: snapshot.Cursor, Limit: protocol.MaxPageSize, Types: []protocol.EventType{protocol.EventMessageCreated}}
		return len(must.Get(s.root().Events(s.ctx, s.target, query))(t).Events)
	}
	s.equal("a second for each message", time.Duration(since(first)-since(last))*time.Second, last.NextRun.Sub(*first.NextRun))
	s.ok(runtimetest.CheckLog(s.log()))
}

func TestAScheduleRunsOnceWhenItsNodeDiesAtItsTime(t *testing.T) {
	var ts traps
	m := openMall(t, 3, ts.options())
	points := []string{"before commit", "after commit"}
	for firings, point := range points {
		m.run(point, func(s *shop) {
			s.define(`{"triggers": [
				{"name": "t", "prompt": "report", "every": "30 2 * * *", "timezone": "America/New_York"}]}`)
			halfPastTwo := s.nextRuns()["t"]
			// The one node that dies both owns the agent and watches the clock.
			victim := s.Leader()
			must.Get(s.root().Move(s.ctx, s.target, protocol.Move{Node: victim.Name}))(s.t)
			s.equal("the owner", s.Owner(s.target).Name, victim.Name)
			tr := ts.set(s.target, points[:firings+1], false)
			s.dueIn(0)
			tr.await(s)
			s.equal("firings when the node dies", len(s.logged(protocol.EventTriggerFired)), firings)
			s.Kill(victim)

			s.await("the next night is due", func() bool { return !s.Read(s.target).NextRun.Before(halfPastTwo) })
			s.awaitLogged(protocol.EventRunCompleted, 1)
			s.Run(victim)
			s.WaitReady()
			s.equal("rows due", s.rowsDue(rows.Clocks), 1)
			fired, messages := s.logged(protocol.EventTriggerFired), s.logged(protocol.EventMessageCreated)
			s.equal("firings and messages", []int{len(fired), len(messages)}, "[1 1]")
		})
	}
}
