package conversation_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// pointsOfTurn lists every point of a turn whose three calls leave, and then end, in that order.
// With asks, a person approves them first. A point that is missing here hangs the test.
func pointsOfTurn(order []string, asks bool) (points []string) {
	around := func(things ...string) {
		for _, thing := range things {
			points = append(points, "before "+thing, "after "+thing)
		}
	}
	around("commit", "model", "commit")
	if asks {
		around("commit")
	}
	for _, name := range order {
		points = append(points, "before workers/"+name)
	}
	for _, name := range order {
		points = append(points, "after workers/"+name)
		around("commit")
	}
	around("model", "commit")
	return points
}

// A crashCase is a turn whose owner crashes at one point, and the person who sees it through.
type crashCase struct {
	*runtimetest.Trap
	target protocol.Target
	asks   bool
	// retries says whether the person approves a call that is in doubt.
	retries bool

	permits int // how often the refund may run
	doubted bool
	reply   protocol.Reply
	err     error
}

// attend sends the message, and decides whatever it is asked, until the run ends.
func (c *crashCase) attend(ctx context.Context, root *api.Scope, worker *tooltest.Worker) {
	if !c.asks {
		c.permits = 1
	}
	request := protocol.ReplyRequest{Ask: protocol.Ask{ID: "m1", Content: "refund A1"}}
	decided := map[string]bool{}
	for c.err == nil || protocol.TypeOf(c.err) == protocol.Unavailable {
		c.reply, c.err = root.Reply(ctx, c.target, request)
		if c.err != nil {
			continue
		} else if c.reply.Status != protocol.RunWaiting {
			return
		}
		var decisions []protocol.Decision
		for _, interrupt := range c.reply.Interrupts {
			decision := protocol.Decision{ID: interrupt.ID, Decision: protocol.Approve}
			refund, doubt := interrupt.Name == "workers/refund", interrupt.Reason == protocol.InDoubt
			if runs := worker.Runs(interrupt.ToolCallID); refund && runs > c.permits || doubt && !refund {
				c.err = fmt.Errorf("after %d runs and %d permits: %+v", runs, c.permits, interrupt)
				return
			}
			c.doubted = c.doubted || doubt
			if doubt && !c.retries {
				decision.Decision = protocol.Reject
			} else if refund && !decided[interrupt.ID] {
				c.permits++
			}
			decided[interrupt.ID], decisions = true, append(decisions, decision)
		}
		_, c.err = root.Decide(ctx, c.target, decisions)
	}
}

func (c *crashCase) check(s *runtimetest.Fixture) {
	passed := c.Passed()
	failf := func(format string, args ...any) {
		s.T.Errorf("%v, crashed after %q: %s", c.target, passed, fmt.Sprintf(format, args...))
	}
	if c.err != nil || c.reply.Status != protocol.RunCompleted {
		failf("%v, %+v", c.err, c.reply)
		return
	}
	runs, keys := map[string]int{}, map[string]bool{}
	for _, call := range s.Worker.Calls() {
		if call.Meta.Run == c.reply.Run {
			runs[call.Name]++
			keys[call.Meta.IdempotencyKey] = true
		}
	}
	if runs["refund"] > c.permits || len(keys) != len(runs) {
		failf("%v ran under the keys %v, with %d permits to refund", runs, keys, c.permits)
	}
	for _, name := range []string{"lookup", "tag", "refund"} {
		ended := slices.Index(passed, "after workers/"+name)
		if ended >= 0 && slices.Contains(passed[ended:], "after commit") && runs[name] != 1 {
			failf("%s had finished, and ran %d times", name, runs[name])
		}
		if name == "refund" && c.doubted && !c.retries {
			if !strings.Contains(c.reply.Text, "It may have run.") {
				failf("the model was not told of the doubt: %q", c.reply.Text)
			}
		} else if runs[name] == 0 || !strings.Contains(c.reply.Text, name+" done") {
			failf("%s ran %d times, and the model got %q", name, runs[name], c.reply.Text)
		}
	}
	if err := runtimetest.CheckLog(s.Events(s.Running()[0], c.target)); err != nil {
		failf("%v", err)
	}
}

// crashCases has a conversation for each point of each order of the calls.
func crashCases(ts *runtimetest.Traps, agent protocol.AgentID, asks bool, orders ...string) (cases []*crashCase) {
	for o, order := range orders {
		points := pointsOfTurn(strings.Fields(order), asks)
		for i := range points {
			target := protocol.Target{Agent: agent, Conversation: fmt.Sprintf("%d-%d", o, i)}
			cases = append(cases, &crashCase{
				Trap: ts.Set(target, points[:i+1], false), target: target, asks: asks, retries: o%2 == 0,
			})
		}
	}
	return cases
}

// crashAtEveryPoint holds a conversation at each point, all on one node, and has crash take that node away.
func crashAtEveryPoint(t *testing.T, crash func(m *runtimetest.Suite, victim *clustertest.Node, release func())) {
	var ts runtimetest.Traps
	m := runtimetest.StartSuite(t, 3, ts.Options())
	victim := m.Follower()
	survivor := m.Root(m.Running(victim)[0])
	cases := map[*runtimetest.Fixture][]*crashCase{}
	for _, kind := range []struct {
		api    modeltest.API
		asks   bool
		orders []string
	}{
		{modeltest.Anthropic, false, []string{"lookup tag refund", "refund lookup tag", "tag refund lookup"}},
		{modeltest.OpenAI, false, []string{"refund tag lookup", "tag lookup refund", "lookup refund tag"}},
		{modeltest.Anthropic, true, []string{"refund tag lookup"}},
		{modeltest.OpenAI, true, []string{"lookup refund tag", "tag lookup refund"}},
	} {
		s := m.Fixture(t, "")
		s.API, s.Worker = kind.api, tooltest.NewWorker(runtimetest.ShopTools(nil)...)
		s.Provide(runtimetest.CallsEachShopTool())
		for _, n := range m.Nodes { // so some calls leave from the victim, and some through a survivor
			s.ConnectWorker(n)
		}
		s.DefineAgent(map[bool]string{
			false: runtimetest.AllowEverything, true: `{"policy": {"ask": ["*"]}}`,
		}[kind.asks])
		s.MoveTo(victim, false)
		cases[s] = crashCases(&ts, s.Target.Agent, kind.asks, kind.orders...)
	}
	each := func(do func(*runtimetest.Fixture, *crashCase)) {
		for s := range cases {
			for _, c := range cases[s] {
				do(s, c)
			}
		}
	}

	var people sync.WaitGroup
	each(func(s *runtimetest.Fixture, c *crashCase) { people.Go(func() { c.attend(s.Ctx, survivor, s.Worker) }) })
	each(func(s *runtimetest.Fixture, c *crashCase) { c.Await(s) })
	crash(m, victim, func() { each(func(_ *runtimetest.Fixture, c *crashCase) { c.Open() }) })
	people.Wait()
	m.WaitReady()

	doubted := 0
	each(func(s *runtimetest.Fixture, c *crashCase) {
		c.check(s)
		if c.doubted {
			doubted++
		}
	})
	if doubted == 0 {
		t.Error("no crash put a refund in doubt")
	}
}

func TestNoCallRunsTwiceWhereverItsOwnerIsKilled(t *testing.T) {
	crashAtEveryPoint(t, func(m *runtimetest.Suite, victim *clustertest.Node, _ func()) { m.Kill(victim) })
}

// The owner is cut off and fenced, and then carries on from each point as if nothing had happened.
func TestNoCallRunsTwiceWhereverItsOwnerFreezes(t *testing.T) {
	crashAtEveryPoint(t, func(m *runtimetest.Suite, victim *clustertest.Node, release func()) {
		self, _, err := victim.Incarnation(m.Context())
		if err != nil {
			t.Fatal(err)
		}
		m.CutOff(victim)
		clustertest.Eventually(t, "the fence", func() bool {
			_, live := m.Running(victim)[0].Roster().Live(self.Incarnation)
			return !live
		})
		release()
		m.Heal()
	})
}

// The strict provider fails the test unless the next request has exactly one result for each call.
func TestTheHistoryStaysWholeWhereverATurnIsInterrupted(t *testing.T) {
	var ts runtimetest.Traps
	m := runtimetest.StartSuite(t, 3, ts.Options())
	interruptions := map[string]func(*runtimetest.Fixture){
		"cancel": func(s *runtimetest.Fixture) { s.OK(s.Ops().Cancel(s.Ctx, s.Target, false)) },
		"stop":   func(s *runtimetest.Fixture) { must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T) },
		"move":   func(s *runtimetest.Fixture) { s.MoveTo(s.Running(s.Owner(s.Target))[0], false) },
		"kill": func(s *runtimetest.Fixture) {
			for _, call := range must.Get(s.Ops().Calls(s.Ctx, s.Target))(s.T) {
				s.OK(s.Ops().Kill(s.Ctx, s.Target, call.ID))
			}
		},
	}
	points := pointsOfTurn([]string{"tag", "refund", "lookup"}, false)
	for name, interrupt := range interruptions {
		m.CaseInBothFormats(name, func(s *runtimetest.Fixture) {
			s.Provide(runtimetest.CallsEachShopTool())
			s.Offer(runtimetest.ShopTools(nil)...)
			s.DefineAgent(runtimetest.AllowEverything)
			// Each interruption adds to one history, so later requests carry all the earlier ones.
			s = s.Beside(map[modeltest.API]string{modeltest.OpenAI: "C1"}[s.API])
			for i, point := range points {
				if strings.HasSuffix(point, "commit") {
					continue // an operation waits for the commit, and so meets one of the other points
				}
				tr := ts.Set(s.Target, points[:i+1], true)
				s.Send("refund A1")
				tr.Await(s)
				interrupt(s)
				tr.Open()
				s.Ends(map[bool]protocol.RunStatus{
					true: protocol.RunCompleted, false: protocol.RunCancelled,
				}[name == "kill"])
			}
			s.Send("once more")
			s.Completes("lookup done", "tag done", "refund done")
			for _, call := range s.Worker.Calls() {
				s.Equal("runs of "+call.Name, s.Worker.Runs(call.Meta.IdempotencyKey), 1)
			}
		})
	}
}
