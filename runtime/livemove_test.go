package runtime_test

import (
	"context"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// elsewhere is a running node that does not own the shop's conversation.
func (s *shop) elsewhere() *clustertest.Node { return s.Running(s.Owner(s.target))[0] }

// follow streams the conversation through a node, from a cursor. The function that it returns
// reads on to the next event of a type, and also gives the text of the answer so far.
func (s *shop) follow(n *clustertest.Node, from protocol.Cursor) func(protocol.EventType) (protocol.EventData, string) {
	next, stop := iter.Pull2(must.Get(s.Root(n).Follow(s.ctx, s.target, protocol.EventQuery{After: from}))(s.t))
	s.t.Cleanup(stop)
	text := ""
	return func(until protocol.EventType) (protocol.EventData, string) {
		s.t.Helper()
		for {
			event, err, more := next()
			if s.ok(err); !more {
				s.t.Fatalf("the stream ended before %s", until)
			}
			data := must.Get(event.Decode())(s.t)
			switch event.Type {
			case protocol.EventMessageStarted:
				text = ""
			case protocol.EventMessageDelta:
				text += data.Delta
			}
			if event.Type == until {
				return data, text
			}
		}
	}
}

// beginLiveMove returns once the owner has taken a live move in hand, with a function that waits for the move.
func (s *shop) beginLiveMove(to *clustertest.Node) (wait func()) {
	handled := func() int64 { return must.Get(s.root().Runtime(s.ctx, s.target.Agent))(s.t).Reductions }
	before, done := handled(), make(chan error, 1)
	go func() {
		_, err := s.Root(to).Move(s.ctx, s.target, protocol.Move{Node: to.Name, Live: true})
		done <- err
	}()
	// Each look is an input too, so only the move can make the count jump.
	s.await("the move to begin", func() bool {
		before++
		return handled() != before
	})
	return func() {
		s.t.Helper()
		s.ok(<-done)
		s.equal("the node", s.Owner(s.target).Name, to.Name)
	}
}

func (s *shop) awakeOn(n *clustertest.Node) (agents int) {
	for _, node := range must.Get(s.root().Nodes(s.ctx))(s.t).Nodes {
		if node.Name == n.Name {
			agents = node.Agents
		}
	}
	return agents
}

func TestMovesWithWorkInFlight(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	m.run("a node counts what is handed to it", func(s *shop) {
		s.parkOnRefund(`{}`)
		to := s.elsewhere()
		s.moveTo(to, true)
		s.await("the count", func() bool { return s.awakeOn(to) == 1 })
	})
	m.runOnBoth("a live move lets calls finish, and starts the rest on the new node", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(shopTools(gate.Then)...)
		s.define(allowEverything)
		accepted := s.send(strings.Repeat(refundOf("A1")+"\n", 9))
		for range 8 {
			s.entered(gate)
		}
		read, moved := s.follow(s.Owner(s.target), accepted.Cursor), s.beginLiveMove(s.elsewhere())
		gate.Open()
		moved()
		_, streamed := read(protocol.EventRunCompleted)
		s.equal("what the reader got", streamed, s.completes().Text)
		s.holds(s.story(), "tool_call.completed agent.moved tool_call.started tool_call.completed message.started")
		s.equal("refunds", len(s.worker.Calls()), 9)
	})
	m.runInEveryFormat("a live move lets a model call finish, and its opaque data goes along", func(s *shop) {
		hold := modeltest.NewGate()
		s.provide(modeltest.Script(
			modeltest.Reply{Reasoning: "hm", Text: "one two", Hold: hold, Sealed: true, Calls: []modeltest.Call{{Name: "workers__lookup"}}},
			modeltest.Reply{Text: "all done"},
		))
		s.offer(shopTools(nil)...)
		s.define(`{}`)
		read := s.follow(s.Nodes[0], s.send("go").Cursor)
		read(protocol.EventMessageDelta)
		moved := s.beginLiveMove(s.elsewhere())
		hold.Release()
		moved()
		_, first := read(protocol.EventMessageCompleted)
		_, second := read(protocol.EventRunCompleted)
		s.equal("what the reader got", []string{first, second}, []string{"one two", "all done"})
		s.completes()
		s.holds(s.story(), "message.completed agent.moved tool_call.started")
		s.equal("model calls", len(s.fake.Requests()), 2)
	})
	m.run("a live move does not wait for a call that has no worker", func(s *shop) {
		asked := s.parkOnRefund(`{}`)
		s.socket.Drop()
		s.await("the tool to go", func() bool { return len(must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).Missing) > 0 })
		s.approve(asked)
		patient := s.ctx
		var cancel func()
		s.ctx, cancel = context.WithTimeout(patient, 45*time.Second) // less than a call's grace
		defer cancel()
		s.moveTo(s.elsewhere(), true)
		s.ctx = patient
		s.connect(s.Nodes[0])
		s.completes("A1")
		s.ran("refund")
	})
	m.run("a bad destination holds nothing up", func(s *shop) {
		gate, _ := s.startRefund(allowEverything)
		_, err := s.root().Move(s.ctx, s.target, protocol.Move{Node: "z", Live: true})
		s.refused(err, protocol.InvalidRequest, `"z"`)
		s.moveTo(s.Owner(s.target), false)
		gate.Open()
		s.completes("refund done")
	})
	m.runOnBoth("the default move cancels the turn, drops its approvals and keeps the queue", func(s *shop) {
		dropped := s.parkOnRefund(`{}`)
		parked := s.last
		s.send("and then this")
		s.moveTo(s.elsewhere(), false)
		s.completes("and then this")
		s.last = parked
		s.ends(protocol.RunCancelled)
		_, err := s.root().Approve(s.ctx, s.target, dropped.ID, "")
		s.refused(err, protocol.Conflict)
		s.ran("")
	})
	m.run("moving an agent takes its other conversations along", func(s *shop) {
		other := s.beside("C1")
		asked, to := other.parkOnRefund(`{}`), s.elsewhere()
		s.moveTo(to, true)
		s.equal("the other's node", other.Owner(other.target).Name, to.Name)
		other.approve(asked)
		other.completes("A1")
	})
	m.run("progress reaches a reader on a third node", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(tooltest.Tool{Name: "refund", Handle: func(ctx context.Context, call tooltest.Call) tooltest.Result {
			call.Progress(1, 4)
			return gate.Then(tooltest.Answer("refunded"))(ctx, call)
		}})
		s.define(allowEverything)
		s.moveTo(s.Nodes[0], false)
		report, _ := s.follow(s.Nodes[1], s.send(refundOf("A1")).Cursor)(protocol.EventToolCallProgress)
		s.equal("progress", []any{report.Tool.Name, report.Tool.Call.ID, *report.Progress, *report.Total}, []any{"workers/refund", s.entered(gate), 1, 4})
		gate.Open()
		s.completes("refunded")
		s.equal("stored reports", len(s.logged(protocol.EventToolCallProgress)), 0)
	})
	m.run("a drain lets calls finish, and then sends workers away", func(s *shop) {
		leaving := s.Nodes[2]
		finish := s.callsThrough(m, leaving)
		s.ok(s.root().Drain(s.ctx, leaving.Name))
		finish()
		s.await("the node to empty", func() bool { return s.awakeOn(leaving) == 0 })

		s.ok(s.root().Undrain(s.ctx, leaving.Name))
		s.connect(leaving)
		s.AwaitTools(s.target.Agent)
	})
}

// callsThrough puts refunds in flight whose owner, or socket, or both, are on n, which must be the last node.
// finish lets them end, and checks that none is in doubt and that n has sent its workers away.
func (s *shop) callsThrough(m *mall, n *clustertest.Node) (finish func()) {
	gate, other := tooltest.NewGate(), s.Nodes[0]
	places := map[*shop][2]*clustertest.Node{s: {n, n}, m.shop(s.t, "C1"): {n, other}, m.shop(s.t, ""): {other, n}}
	for s, place := range places {
		s.worker = tooltest.NewWorker(shopTools(gate.Then)...)
		s.connect(place[1])
		s.define(allowEverything)
		s.beside("").moveTo(place[0], false)
		s.send(refundOf("A1"))
		s.entered(gate)
	}
	return func() {
		gate.Open()
		for s, place := range places {
			s.completes("refund done")
			s.ran("refund")
			if place[1] == n {
				select {
				case <-s.socket.Done():
					s.equal("the socket's code", s.socket.CloseStatus(), websocket.StatusServiceRestart)
				case <-s.ctx.Done():
					s.t.Fatal("the socket stayed open")
				}
			}
		}
	}
}

func TestAHandoverPutsNothingInDoubt(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	s, leaving := m.shop(t, ""), m.Nodes[2]
	parked := m.shop(t, "")
	parked.worker = tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	parked.connect(m.Nodes[0])
	parked.define(`{}`)
	parked.moveTo(leaving, false)
	parked.send(refundOf("A1"))
	asked := parked.parks(asksFirst)[0]
	finish := s.callsThrough(m, leaving)

	stopped := make(chan struct{})
	rt := m.Runtime(leaving)
	go func() {
		defer close(stopped)
		rt.Handover(s.ctx)
		rt.Close()
		_ = leaving.Close() // Stop, below, reports its error
	}()
	s.await("the handover to begin", func() bool {
		return len(parked.logged(protocol.EventAgentMoved)) > 0 && parked.Owner(parked.target) != leaving
	})
	finish()
	<-stopped
	m.Stop(leaving)
	parked.approve(asked)
	parked.completes("A1")
}

func TestALoneNodeLetsItsCallsFinishBeforeItStops(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	s, n := m.shop(t, ""), m.Nodes[0]
	gate, _ := s.startRefund(allowEverything)
	go func() {
		for !n.Roster().Members()[0].Draining && s.ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		gate.Open()
	}()
	m.Runtime(n).Handover(s.ctx)
	m.Stop(n)
	m.Run(n)
	m.WaitReady()
	s.completes("refund done")
	s.ran("refund")
}

// A follower learns of a commit only with the next entry, so the owner has yet to hear that the drain is over.
func TestAMoveIsNotRefusedOnAnOldRoster(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	s := m.shop(t, "")
	s.define(`{"model": "test:echo"}`)
	leader := m.Leader()
	followers := m.Running(leader)
	s.moveTo(followers[0], true)
	for i := range 10 {
		to := followers[(i+1)%2]
		s.ok(to.SetDraining(s.ctx, to.Config.Name, true))
		s.ok(followers[i%2].Barrier(s.ctx))
		s.ok(leader.SetDraining(s.ctx, to.Config.Name, false))
		moved, err := m.Root(leader).Move(s.ctx, s.target, protocol.Move{Node: to.Config.Name, Live: true})
		s.ok(err)
		s.equal("its node", *moved.Node, to.Config.Name)
	}
}

func TestALiveMoveStartsASlowModelCallAgain(t *testing.T) {
	m := openMall(t, 2, runtimetest.Options{Runtime: func(cfg *runtime.Config) { cfg.Tuning.ModelGrace = 50 * time.Millisecond }})
	s := m.shop(t, "")
	s.provide(modeltest.Script(modeltest.Reply{Text: "never ends", Fault: modeltest.Stall}, modeltest.Reply{Text: "the whole answer"}))
	s.define(`{}`)
	read := s.follow(s.Owner(s.target), s.send("go").Cursor)
	read(protocol.EventMessageDelta)
	s.moveTo(s.elsewhere(), true)
	void, _ := read(protocol.EventMessageCompleted)
	_, streamed := read(protocol.EventRunCompleted)
	s.equal("what the reader got", []string{void.Status, streamed}, []string{"cancelled", "the whole answer"})
	s.equal("runs", len(s.logged(protocol.EventRunStarted)), 1)
	s.equal("the second request", s.fake.Await(2).Messages, s.fake.Await(1).Messages)
}

func TestCallsAreSettledByTheirHintsWhenTheSocketsNodeDies(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	s, gate := m.shop(t, ""), tooltest.NewGate()
	s.offer(append(shopTools(gate.Then), tooltest.Tool{Name: "quick"})...)
	s.define(allowEverything)
	s.moveTo(m.Nodes[0], false)
	s.send(`/call workers__quick {}`, `/call workers__tag {}`, refundOf("A1"))
	s.entered(gate)
	s.entered(gate)
	s.awaitLogged(protocol.EventToolCallCompleted, 1)
	m.Kill(m.Nodes[2])
	gate.Open()
	s.connect(m.Nodes[1])
	s.deny(s.parks(protocol.InDoubt)[0], "")
	s.completes("tag done", "It may have run.")
	s.ran("quick refund tag tag")
}
