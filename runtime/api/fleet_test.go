package api_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// fleet is a fixture whose org has a template.
type fleet struct{ *runtimetest.Fixture }

func (s fleet) id() protocol.TemplateID { return protocol.TemplateID(s.Org + "/base") }

func (s fleet) publish(d protocol.Definition, draft bool) int {
	d.Model = s.Model
	return must.Get(s.Ops().PutTemplate(s.Ctx, s.id(), d, draft))(s.T)
}

func (s fleet) rollOut(version int, percent float64) {
	must.Get(s.Ops().RollOut(s.Ctx, s.id(), protocol.Rollout{Version: version, Percent: &percent}))(s.T)
}

// member defines another agent of the org.
func (s fleet) member(name any, d protocol.Definition) fleet {
	other := *s.Fixture
	other.Target = protocol.Target{Agent: protocol.AgentID(fmt.Sprint(s.Org, "/", name))}
	must.Get(s.Ops().Define(s.Ctx, other.Target.Agent, d))(s.T)
	return fleet{&other}
}

func (s fleet) turn() protocol.Run {
	s.Send("hello")
	s.Completes()
	return s.lastRun()
}

func (s fleet) lastRun() protocol.Run {
	return must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs[0]
}

func (s fleet) as(principal string, resources string, roles ...protocol.Role) *api.Scope {
	grant := access.Grant{Principal: principal, Roles: roles, Resources: strings.Fields(resources)}
	return s.Runtime(s.Running()[0]).As(grant)
}

func (s fleet) impose(budget protocol.Budget, shared bool) {
	s.Configure(func(document *protocol.Settings) {
		document.Imposed = append(document.Imposed, protocol.Imposed{
			Policy: protocol.Policy{Budget: &budget}, Resources: []string{s.Org + "/*"}, Shared: shared,
		})
	})
}

func (s fleet) sharedBudget() protocol.SharedBudget {
	budgets := must.Get(s.as("x", s.Org+"/*", protocol.Reader).SharedBudgets(s.Ctx))(s.T)
	s.Equal("budgets in reach", len(budgets), 1)
	return budgets[0]
}

func TestFleet(t *testing.T) {
	var sabotage saboteur
	m := runtimetest.StartSuite(t, 3, sabotage.options())
	for _, c := range []struct {
		name string
		run  func(fleet)
	}{
		{"a canary grows, is compared and is rolled back", canaryAndRollback},
		{"the way back has only versions that were live", wayBack},
		{"a running turn keeps its version", runningTurnKeepsVersion},
		{"vars and keys", varsAndKeys},
		{"a template gives no more than the definer could", noMoreThanTheDefiner},
		{"a template's writer is an author", writerIsAnAuthor},
		{"200 agents at once pass a shared cap by less than one call", crowdUnderSharedCap},
		{"forgetting keeps imposed spend and usage", forgettingKeepsSpend},
		{"an approval grants a shared budget again", sharedBudgetAsks},
		{"a template's channels must exist", unknownChannel},
		{"quarantine ends a reservation", func(s fleet) { quarantineReleases(s, &sabotage) }},
		{"a damaged head keeps no reservation", damageReleases},
		{"replays and digests wait in the same line", callsAsideReserve},
		{"reservations end", reservationsEnd}, // it kills a node
	} {
		m.Case(c.name, func(s *runtimetest.Fixture) { c.run(fleet{s}) })
	}
}

func canaryAndRollback(s fleet) {
	s.publish(protocol.Definition{Instructions: "one"}, false)
	var members []fleet
	for i := range 12 {
		members = append(members, s.member(i, protocol.Definition{Template: s.id()}))
	}
	onSecond := func() map[protocol.AgentID]bool {
		found := map[protocol.AgentID]bool{}
		for _, each := range members {
			if each.turn().Template.Version == 2 {
				found[each.Target.Agent] = true
			}
		}
		return found
	}
	s.Equal("version", s.publish(protocol.Definition{Instructions: "two"}, true), 2)
	s.Equal("agents on a draft", len(onSecond()), 0)

	s.rollOut(2, 40)
	few := onSecond()
	s.rollOut(2, 75)
	more := onSecond()
	for agent := range few {
		s.Equal("stays in the share", more[agent], true)
	}
	s.Equal("the share grew", 0 < len(few) && len(few) < len(more) && len(more) < 12, true)
	compared := must.Get(s.Ops().Template(s.Ctx, s.id(), 0))(s.T).Comparison
	s.Equal("runs of the canary", compared[1].Runs, len(few)+len(more))
	s.Equal("runs of the live version since", compared[0].Runs, 24-len(few)-len(more))

	s.rollOut(2, 100)
	s.Equal("agents on the live version", len(onSecond()), 12)
	must.Get(s.Ops().Stop(s.Ctx, members[0].Target))(s.T)
	s.rollOut(1, 100)
	s.Equal("a sleeper", s.Read(members[0].Target).Status, protocol.Asleep)
	s.Equal("agents after the rollback", len(onSecond()), 0)

	s.Refused(s.Ops().DeleteTemplate(s.Ctx, s.id()), protocol.Conflict, "(12)")
	s.member(0, protocol.Definition{Model: s.Model})
	for _, each := range members[1:] {
		s.OK(s.Ops().Forget(s.Ctx, each.Target.Agent))
	}
	s.OK(s.Ops().DeleteTemplate(s.Ctx, s.id()))
}

func wayBack(s fleet) {
	wasLive := func() string { return fmt.Sprint(must.Get(s.Ops().Template(s.Ctx, s.id(), 0))(s.T).WasLive) }
	for _, draft := range []bool{false, false, true, false} {
		s.publish(protocol.Definition{}, draft)
	}
	s.rollOut(3, 50)
	s.rollOut(4, 100)
	s.Equal("past a draft that had a trial", wasLive(), "[2 1]")
	s.rollOut(2, 100)
	s.Equal("after a rollback", wasLive(), "[1]")
	s.rollOut(3, 100)
	s.Equal("without what was rolled back", wasLive(), "[2 1]")

	for range 50 {
		s.publish(protocol.Definition{}, true)
	}
	s.Equal("when the oldest versions have gone", wasLive(), "[2]")
	s.rollOut(2, 100)
}

func runningTurnKeepsVersion(s fleet) {
	s.Offer(tooltest.Tool{Name: "refund"})
	s.publish(protocol.Definition{Tools: []string{"workers/*"}}, false)
	agent := s.member("a", protocol.Definition{Template: s.id()})
	s.AwaitTools(agent.Target.Agent)
	agent.Send(runtimetest.RefundOf("A1"))
	interrupt := agent.Parks(runtimetest.AsksFirst)[0]
	s.publish(protocol.Definition{}, false)
	agent.Approve(interrupt)
	agent.Completes()
	s.Equal("the parked run's version", agent.lastRun().Template.Version, 1)
	s.Equal("its calls that failed", agent.lastRun().ToolErrors, 0)
	s.Equal("the next run's version", agent.turn().Template.Version, 2)
}

func varsAndKeys(s fleet) {
	_, err := s.Ops().PutTemplate(s.Ctx, s.id(), protocol.Definition{
		Model: "nowhere:x", Template: s.id(), Timeout: new(protocol.Seconds(-1)),
	}, false)
	s.Refused(err, protocol.InvalidRequest, "template:", "timeout:", "model:")

	s.publish(protocol.Definition{Instructions: "For {{who}}.", Tools: []string{"files"}}, false)
	_, err = s.Ops().Define(s.Ctx, s.Target.Agent, protocol.Definition{Template: s.id()})
	s.Refused(err, protocol.InvalidRequest, "vars.who")

	vars := map[string]string{"who": "{{who}}"}
	agent := s.member("a", protocol.Definition{Template: s.id(), Vars: vars, Tools: []string{}})
	resolved := must.Get(s.Ops().Resolved(s.Ctx, agent.Target.Agent))(s.T)
	s.Equal("instructions", resolved.Definition.Instructions, "For {{who}}.")
	s.Equal("sources of tools", len(resolved.Servers), 0)

	s.member("own", protocol.Definition{Template: s.id(), Instructions: "Its own."})
	s.member("b", protocol.Definition{Template: s.id(), Vars: map[string]string{"who": "B", "language": "Welsh"}})
	other := s.member("c", protocol.Definition{Template: s.id(), Vars: vars})
	version := s.publish(protocol.Definition{
		Instructions: "For {{who}} in {{language}}, {{tone}}.", Vars: map[string]string{"tone": "kindly"},
	}, false)
	missing := func() map[string]int64 { return must.Get(s.Ops().Template(s.Ctx, s.id(), version))(s.T).MissingVars }
	s.Equal("missing", missing(), "map[language:2]")
	agent.Send("hello")
	agent.Ends(protocol.RunFailed, "vars.language")
	s.OK(s.Ops().Forget(s.Ctx, other.Target.Agent))
	s.Equal("missing once one is forgotten", missing(), "map[language:1]")
	s.member("a", protocol.Definition{Template: s.id(), Vars: map[string]string{"who": "A", "language": "Irish"}})
	s.Equal("missing once the other has it", missing(), "map[]")
}

func noMoreThanTheDefiner(s fleet) {
	s.publish(protocol.Definition{}, false)
	own := protocol.Definition{Template: s.id()}
	_, err := s.Ops().Define(s.Ctx, "elsewhere/a", own)
	s.Refused(err, protocol.InvalidRequest, "serves only")
	_, err = s.as("x", s.Org+"/agent/*", protocol.Definer, protocol.Reader).Define(s.Ctx, s.Target.Agent, own)
	s.Refused(err, protocol.InvalidRequest, "no template")

	mute := s.as("x", s.Org+"/*", protocol.Definer, protocol.Reader)
	must.Get(mute.Define(s.Ctx, s.Target.Agent, own))(s.T)
	trusted := s.member("trusted", own)
	child := s.member("child", protocol.Definition{Model: s.Model})
	delegating := protocol.Definition{Subagents: map[string]protocol.Subagent{"child": {Agent: child.Target.Agent}}}
	_, err = mute.PutTemplate(s.Ctx, s.id(), delegating, false)
	s.Refused(err, protocol.InvalidRequest, "subagents.child.agent")

	s.publish(delegating, false)
	for agent, failures := range map[fleet]int{trusted: 0, s: 1} {
		agent.Send(`/call subagents__child {"content":"hi"}`)
		agent.Completes()
		s.Equal("calls that failed", agent.lastRun().ToolErrors, failures)
	}
	_, err = mute.Define(s.Ctx, s.Target.Agent, own)
	s.Refused(err, protocol.InvalidRequest, "subagents.child.agent")
}

func writerIsAnAuthor(s fleet) {
	maria := s.Org + "/@maria"
	for name, writer := range map[string]string{"own": maria, "other": s.Org + "/@jon"} {
		base := protocol.Definition{Model: s.Model}
		must.Get(s.as(writer, s.Org+"/*", protocol.Definer).PutTemplate(s.Ctx, s.id(), base, false))(s.T)
		agent := s.member("@maria/"+name, protocol.Definition{
			Template: s.id(), Triggers: []protocol.Trigger{{Name: "t", Prompt: "hi", Every: "1s"}},
		})
		s.Await("the trigger fires", func() bool { return len(agent.Logged(protocol.EventMessageCreated)) > 0 })
		s.Equal("sent as her", agent.Logged(protocol.EventMessageCreated)[0].Sender.ID == maria, writer == maria)
		s.OK(s.Ops().Forget(s.Ctx, agent.Target.Agent))
	}
}

func crowdUnderSharedCap(s fleet) {
	s.Provide(runtimetest.Costing100(modeltest.Echo))
	s.impose(protocol.Budget{USD: new(0.00095), Per: "total", OnExhausted: "deny"}, true)
	s.publish(protocol.Definition{ModelOptions: &protocol.ModelOptions{MaxTokens: new(100)}}, false)
	members := make([]fleet, 200)
	var defining, asking sync.WaitGroup
	for i := range members {
		defining.Go(func() { members[i] = s.member(i, protocol.Definition{Template: s.id()}) })
	}
	defining.Wait()
	for _, each := range members {
		asking.Go(func() { each.Send("hello") })
	}
	asking.Wait()
	completed := 0
	for _, each := range members {
		if each.Reply().Status == protocol.RunCompleted {
			completed++
		} else {
			each.Ends(protocol.RunFailed, "budget_exhausted")
		}
	}
	s.Equal("model calls", len(s.Provider.Requests()), 10)
	s.Equal("runs that completed", completed, 10)
	budget := s.sharedBudget()
	s.Equal("spent", *budget.Spent, protocol.Spend{Tokens: 1000, USD: 0.001})
	s.Equal("reserved", *budget.Reserved, protocol.Spend{})
}

func forgettingKeepsSpend(s fleet) {
	s.Provide(runtimetest.Costing100(modeltest.Echo))
	s.impose(protocol.Budget{Tokens: new(int64(300)), Per: "total", OnExhausted: "deny"}, false)
	s.publish(protocol.Definition{}, false)
	agent := s.member("a", protocol.Definition{Template: s.id()})
	agent.turn()
	fleet{agent.Beside("C1")}.turn()
	listed := must.Get(s.Ops().Conversations(s.Ctx, agent.Target.Agent, protocol.Page{Limit: 1}))(s.T)
	s.Equal("the main one's spend", listed.Conversations[0].SpentToday.Tokens, 100)
	listed = must.Get(s.Ops().Conversations(s.Ctx, agent.Target.Agent, protocol.Page{After: *listed.Next}))(s.T)
	s.Equal("the next page", listed.Conversations[0].Conversation, "C1")

	for _, status := range []protocol.RunStatus{protocol.RunCompleted, protocol.RunFailed} {
		s.OK(s.Ops().Forget(s.Ctx, agent.Target.Agent))
		agent = s.member("a", protocol.Definition{Template: s.id()})
		agent.Send("hello")
		agent.Ends(status)
	}
	s.OK(s.Ops().Forget(s.Ctx, agent.Target.Agent))

	reader := s.as("x", s.Org+"/*", protocol.Reader)
	report := func(q protocol.UsageQuery) protocol.UsageReport { return must.Get(reader.UsageReport(s.Ctx, q))(s.T) }
	for by, key := range map[string]any{"": s.Org, "agent": agent.Target.Agent, "model": s.Model, "template": s.id()} {
		want := []protocol.UsageRow{{Key: fmt.Sprint(key), Tokens: 300, USD: 0.0003, Runs: 4}}
		s.Equal("usage by "+by, fmt.Sprint(report(protocol.UsageQuery{By: by}).Rows), fmt.Sprint(want))
	}

	first := time.Now().UTC().AddDate(0, 0, -10)
	s.member("shop", protocol.Definition{Model: s.Model})
	s.EditRows(func(tx *rows.Tx, _ rows.Conversation) {
		for i := range 27 {
			id := protocol.AgentID(fmt.Sprint(s.Org, "/old", i/3))
			tx.CountUsage(rows.Usage{Day: first.AddDate(0, 0, i%3), Agent: id, Runs: 1})
		}
	})
	q := protocol.UsageQuery{By: "agent", Page: protocol.Page{Limit: 2}}
	q.From, q.To = first.Format(time.DateOnly), first.AddDate(0, 0, 1).Format(time.DateOnly)
	var runs []int64
	for next := new(""); next != nil; {
		q.After = *next
		page := report(q)
		for _, row := range page.Rows {
			runs = append(runs, row.Runs)
		}
		next = page.Next
	}
	s.Equal("two days, in pages", fmt.Sprint(runs), "[2 2 2 2 2 2 2 2 2]")
	s.EditRows(func(tx *rows.Tx, _ rows.Conversation) { tx.EraseUsage(s.Org) })
	s.Equal("rows after an erasure", len(report(protocol.UsageQuery{}).Rows), 0)
}

func sharedBudgetAsks(s fleet) {
	s.Provide(runtimetest.Costing100(modeltest.Echo))
	s.impose(protocol.Budget{Tokens: new(int64(200)), Per: "month"}, true)
	plain := protocol.Definition{Model: s.Model}
	first, second := s.member("a", plain), s.member("b", plain)
	first.turn()
	second.turn()
	first.Send("hello")
	first.Approve(first.Parks(protocol.ModelApproval)[0])
	first.Completes()
	second.turn()
	s.Equal("exhausted", s.sharedBudget().Exhausted, true)

	s.Target = first.Target
	for days, tokens := range []int64{400, 0} {
		s.EditRows(func(tx *rows.Tx, _ rows.Conversation) { tx.SweepUsage(time.Now().AddDate(0, 0, 40*days)) })
		s.Equal("the meter after a sweep", s.sharedBudget().Spent.Tokens, tokens)
	}
}

func unknownChannel(s fleet) {
	_, err := s.Ops().PutTemplate(s.Ctx, s.id(), protocol.Definition{Channels: []string{"slak"}}, false)
	s.Refused(err, protocol.InvalidRequest, "channels", "slak")
}

func quarantineReleases(s fleet, sabotage *saboteur) {
	s.impose(protocol.Budget{Tokens: new(int64(3000)), Per: "total"}, true)
	plain := protocol.Definition{Model: s.Model}
	holder, waiter := s.member("holder", plain), s.member("waiter", plain)
	holder.Send(runtimetest.Endless)
	s.Equal("one call holds all that is left", s.sharedBudget().Reserved.Tokens > 3000, true)

	sabotage.set(talk{target: holder.Target}, panicAt("before commit"))
	s.Await("it is quarantined", func() bool {
		_, err := s.Ops().Ask(s.Ctx, holder.Target, protocol.Ask{Content: "hello"})
		s.Refused(err, protocol.Internal)
		return s.Read(holder.Target).Quarantine != ""
	})
	sabotage.set(talk{target: holder.Target}, nil)
	s.Equal("reserved in quarantine", *s.sharedBudget().Reserved, protocol.Spend{})
	waiter.turn()
	must.Get(s.Ops().Clear(s.Ctx, holder.Target))(s.T)
	s.Equal("reserved after a clear", *s.sharedBudget().Reserved, protocol.Spend{})
}

func callsAsideReserve(s fleet) {
	s.Provide(runtimetest.Costing100(modeltest.Echo))
	s.DefineAgent(`{"model_options": {"max_tokens": 100}, "memory": true}`)
	run := s.turn()
	var talks []*runtimetest.Fixture
	for i := range 8 {
		talks = append(talks, s.Beside(fmt.Sprint(i)))
		talks[i].Send("hello")
		talks[i].Completes()
	}
	before := len(s.Provider.Requests())
	s.impose(protocol.Budget{Tokens: new(int64(250)), Per: "total"}, true)
	var calling sync.WaitGroup
	for _, talk := range talks {
		calling.Go(func() { _, _ = s.Ops().Stop(s.Ctx, talk.Target) }) // which has it digested
		calling.Go(func() {
			if _, err := s.Ops().Replay(s.Ctx, s.Target, run.ID, protocol.ReplayOptions{}); err != nil {
				s.Refused(err, protocol.Conflict, "budget")
			}
		})
	}
	calling.Wait()
	s.Await("every digest is written or put off, and nothing is reserved", func() bool {
		soon := rows.Digests.All()
		soon.To = rows.Digests.At(time.Now().Add(5*time.Second), "")
		due := rows.NewReader(s.Running()[0].Store()).Page(soon, 1)
		budget := s.sharedBudget()
		return len(due) == 0 && budget.Exhausted && *budget.Reserved == protocol.Spend{}
	})
	s.Equal("model calls", len(s.Provider.Requests())-before, 3)
}

func damageReleases(s fleet) {
	s.impose(protocol.Budget{Tokens: new(int64(3000)), Per: "total"}, true)
	for name, meet := range map[string]func(protocol.Target){
		"quarantined": func(target protocol.Target) { _, _ = s.Ops().Ask(s.Ctx, target, protocol.Ask{Content: "hi"}) },
		"cleared":     func(target protocol.Target) { _, _ = s.Ops().Clear(s.Ctx, target) },
		"forgotten":   func(target protocol.Target) { s.OK(s.Ops().Forget(s.Ctx, target.Agent)) },
	} {
		holder := s.member(name, protocol.Definition{Model: s.Model})
		holder.Send(runtimetest.Endless)
		s.Equal("one call holds all that is left", s.sharedBudget().Reserved.Tokens > 3000, true)
		holder.EditRows(func(tx *rows.Tx, c rows.Conversation) { tx.Put(c.Head(), []byte("{damaged")) })
		meet(holder.Target)
		s.Await("nothing is reserved once it is "+name, func() bool {
			return *s.sharedBudget().Reserved == protocol.Spend{}
		})
	}
}

func reservationsEnd(s fleet) {
	s.impose(protocol.Budget{Tokens: new(int64(3000)), Per: "total"}, true)
	plain := protocol.Definition{Model: s.Model}
	holder, waiter := s.member("holder", plain), s.member("waiter", plain)
	holder.Send(runtimetest.Endless)
	held := s.sharedBudget().Reserved.Tokens
	s.Equal("one call holds all that is left", held > 3000, true)

	waiter.Send("hello")
	s.OK(s.Ops().Cancel(s.Ctx, waiter.Target, false))
	s.Equal("the cost of a call that was never sent", waiter.lastRun().InputTokens, 0)
	waiter.Send("hello")
	s.OK(s.Ops().Forget(s.Ctx, holder.Target.Agent))
	waiter.Completes()

	holder = s.member("holder", plain)
	doomed := s.Running()[2]
	holder.MoveTo(doomed, false)
	holder.Send(runtimetest.Endless)
	s.Kill(doomed)
	holder.AwaitLogged(protocol.EventMessageStarted, 2)
	s.Equal("reserved after a failover", s.sharedBudget().Reserved.Tokens, held)
	s.OK(s.Ops().Cancel(s.Ctx, holder.Target, false))
	s.Equal("reserved at the end", *s.sharedBudget().Reserved, protocol.Spend{})
}
