package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/conversation"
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

// A trap leads a conversation through points one by one, and holds all of it at the last.
type trap struct {
	points []string
	// attentive holds only the effects at the last point, so that operations can still commit.
	attentive bool
	sprung    chan struct{} // closed once the conversation is held
	opened    chan struct{} // closed to let it go, for good
	spring    func()
	open      func()

	mu    sync.Mutex
	owner fsm.Position
	next  int
	held  bool
	moved chan struct{} // closed and replaced when next changes
}

// traps is a probe, with a *trap for each of some protocol.Targets.
type traps struct{ sync.Map }

func (ts *traps) options() runtimetest.Options {
	return runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
			if found, ok := ts.Load(at.Target); ok {
				found.(*trap).pass(ctx, at)
			}
		}
	}}
}

func (ts *traps) set(target protocol.Target, points []string, attentive bool) *trap {
	tr := &trap{points: points, attentive: attentive, sprung: make(chan struct{}), opened: make(chan struct{}), moved: make(chan struct{})}
	tr.spring, tr.open = sync.OnceFunc(func() { close(tr.sprung) }), sync.OnceFunc(func() { close(tr.opened) })
	ts.Store(target, tr)
	return tr
}

func (tr *trap) pass(ctx context.Context, at conversation.Point) {
	if ctx.Err() != nil && tr.attentive {
		return // an effect of an earlier turn, which was called off
	}
	for {
		moved := tr.advance(at)
		if moved == nil {
			return
		}
		select {
		case <-moved:
		case <-tr.opened:
			return
		case <-ctx.Done():
			tr.spring()
			return
		}
	}
}

// advance returns nil if the conversation may go on from at, and else what to wait on.
func (tr *trap) advance(at conversation.Point) <-chan struct{} {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.owner == 0 {
		tr.owner = at.Owner
	}
	switch {
	case at.Owner != tr.owner: // its successor runs free
		tr.spring()
	case tr.held && tr.attentive && strings.HasSuffix(at.Name, "commit"):
	case at.Name == "before commit" && tr.next > 0 && tr.points[tr.next-1] == at.Name: // a refused step, computed anew
	case at.Name != tr.points[tr.next]:
		return tr.moved
	case tr.next == len(tr.points)-1:
		tr.held = true
		tr.spring()
		return tr.moved
	default:
		tr.next++
		close(tr.moved)
		tr.moved = make(chan struct{})
	}
	return nil
}

// passed lists the points that lie behind the conversation, and the one where it is held.
func (tr *trap) passed() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.points[:tr.next+1]
}

func (tr *trap) await(s *shop) {
	s.t.Helper()
	select {
	case <-tr.sprung:
	case <-s.ctx.Done():
		s.t.Fatalf("%v got no further than %q", s.target, tr.passed())
	}
}

// A crashCase is a turn whose owner crashes at one point, and the person who sees it through.
type crashCase struct {
	*trap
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
		if c.reply, c.err = root.Reply(ctx, c.target, request); c.err != nil {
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
			if c.doubted = c.doubted || doubt; doubt && !c.retries {
				decision.Decision = protocol.Reject
			} else if refund && !decided[interrupt.ID] {
				c.permits++
			}
			decided[interrupt.ID], decisions = true, append(decisions, decision)
		}
		_, c.err = root.Decide(ctx, c.target, decisions)
	}
}

func (c *crashCase) check(s *shop) {
	passed := c.passed()
	failf := func(format string, args ...any) {
		s.t.Errorf("%v, crashed after %q: %s", c.target, passed, fmt.Sprintf(format, args...))
	}
	if c.err != nil || c.reply.Status != protocol.RunCompleted {
		failf("%v, %+v", c.err, c.reply)
		return
	}
	runs, keys := map[string]int{}, map[string]bool{}
	for _, call := range s.worker.Calls() {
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
func crashCases(ts *traps, agent protocol.AgentID, asks bool, orders ...string) (cases []*crashCase) {
	for o, order := range orders {
		points := pointsOfTurn(strings.Fields(order), asks)
		for i := range points {
			target := protocol.Target{Agent: agent, Conversation: fmt.Sprintf("%d-%d", o, i)}
			cases = append(cases, &crashCase{trap: ts.set(target, points[:i+1], false), target: target, asks: asks, retries: o%2 == 0})
		}
	}
	return cases
}

// crashAtEveryPoint holds a conversation at each point, all on one node, and has crash take that node away.
func crashAtEveryPoint(t *testing.T, crash func(m *mall, victim *clustertest.Node, release func())) {
	var ts traps
	m := openMall(t, 3, ts.options())
	victim := m.Follower()
	survivor := m.Root(m.Running(victim)[0])
	cases := map[*shop][]*crashCase{}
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
		s := m.shop(t, "")
		s.api, s.worker = kind.api, tooltest.NewWorker(shopTools(nil)...)
		s.provide(callsEachShopTool())
		for _, n := range m.Nodes { // so some calls leave from the victim, and some through a survivor
			s.connect(n)
		}
		s.define(map[bool]string{false: allowEverything, true: `{"policy": {"ask": ["*"]}}`}[kind.asks])
		s.moveTo(victim, false)
		cases[s] = crashCases(&ts, s.target.Agent, kind.asks, kind.orders...)
	}
	each := func(do func(*shop, *crashCase)) {
		for s := range cases {
			for _, c := range cases[s] {
				do(s, c)
			}
		}
	}

	var people sync.WaitGroup
	each(func(s *shop, c *crashCase) { people.Go(func() { c.attend(s.ctx, survivor, s.worker) }) })
	each(func(s *shop, c *crashCase) { c.await(s) })
	crash(m, victim, func() { each(func(_ *shop, c *crashCase) { c.open() }) })
	people.Wait()
	m.WaitReady()

	doubted := 0
	each(func(s *shop, c *crashCase) {
		if c.check(s); c.doubted {
			doubted++
		}
	})
	if doubted == 0 {
		t.Error("no crash put a refund in doubt")
	}
}

func TestNoCallRunsTwiceWhereverItsOwnerIsKilled(t *testing.T) {
	crashAtEveryPoint(t, func(m *mall, victim *clustertest.Node, _ func()) { m.Kill(victim) })
}

// The owner is cut off and fenced, and then carries on from each point as if nothing had happened.
func TestNoCallRunsTwiceWhereverItsOwnerFreezes(t *testing.T) {
	crashAtEveryPoint(t, func(m *mall, victim *clustertest.Node, release func()) {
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

func (s *shop) moveTo(n *clustertest.Node, live bool) protocol.Summary {
	s.t.Helper()
	summary, err := s.root().Move(s.ctx, s.target, protocol.Move{Node: n.Name, Live: live})
	if s.ok(err); summary.Node == nil || *summary.Node != n.Name {
		s.t.Fatalf("after a move to %s: %+v", n.Name, summary)
	}
	return summary
}

// The strict provider fails the test unless the next request has exactly one result for each call.
func TestTheHistoryStaysWholeWhereverATurnIsInterrupted(t *testing.T) {
	var ts traps
	m := openMall(t, 3, ts.options())
	interruptions := map[string]func(*shop){
		"cancel": func(s *shop) { s.ok(s.root().Cancel(s.ctx, s.target, false)) },
		"stop":   func(s *shop) { must.Get(s.root().Stop(s.ctx, s.target))(s.t) },
		"move":   func(s *shop) { s.moveTo(s.Running(s.Owner(s.target))[0], false) },
		"kill": func(s *shop) {
			for _, call := range must.Get(s.root().Calls(s.ctx, s.target))(s.t) {
				s.ok(s.root().Kill(s.ctx, s.target, call.ID))
			}
		},
	}
	points := pointsOfTurn([]string{"tag", "refund", "lookup"}, false)
	for name, interrupt := range interruptions {
		m.runInBothFormats(name, func(s *shop) {
			s.provide(callsEachShopTool())
			s.offer(shopTools(nil)...)
			s.define(allowEverything)
			// Each interruption adds to one history, so later requests carry all the earlier ones.
			s = s.beside(map[modeltest.API]string{modeltest.OpenAI: "C1"}[s.api])
			for i, point := range points {
				if strings.HasSuffix(point, "commit") {
					continue // an operation waits for the commit, and so meets one of the other points
				}
				tr := ts.set(s.target, points[:i+1], true)
				s.send("refund A1")
				tr.await(s)
				interrupt(s)
				tr.open()
				s.ends(map[bool]protocol.RunStatus{true: protocol.RunCompleted, false: protocol.RunCancelled}[name == "kill"])
			}
			s.send("once more")
			s.completes("lookup done", "tag done", "refund done")
			for _, call := range s.worker.Calls() {
				s.equal("runs of "+call.Name, s.worker.Runs(call.Meta.IdempotencyKey), 1)
			}
		})
	}
}
