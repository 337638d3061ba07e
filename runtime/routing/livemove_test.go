package routing_test

import (
	"context"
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

// beginLiveMove returns once the owner has taken a live move in hand, with a function that waits for the move.
func beginLiveMove(s *runtimetest.Fixture, to *clustertest.Node) (wait func()) {
	handled := func() int64 { return must.Get(s.Ops().Runtime(s.Ctx, s.Target.Agent))(s.T).Reductions }
	before, done := handled(), make(chan error, 1)
	go func() {
		_, err := s.Root(to).Move(s.Ctx, s.Target, protocol.Move{Node: to.Name, Live: true})
		done <- err
	}()
	// Each look is an input too, so only the move can make the count jump.
	s.Await("the move to begin", func() bool {
		before++
		return handled() != before
	})
	return func() {
		s.T.Helper()
		s.OK(<-done)
		s.Equal("the node", s.Owner(s.Target).Name, to.Name)
	}
}

func awakeOn(s *runtimetest.Fixture, n *clustertest.Node) (agents int) {
	for _, node := range must.Get(s.Ops().Nodes(s.Ctx))(s.T).Nodes {
		if node.Name == n.Name {
			agents = node.Agents
		}
	}
	return agents
}

func TestMovesWithWorkInFlight(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	m.Case("a node counts what is handed to it", func(s *runtimetest.Fixture) {
		s.ParkOnRefund(`{}`)
		to := s.Elsewhere()
		s.MoveTo(to, true)
		s.Await("the count", func() bool { return awakeOn(s, to) == 1 })
	})
	m.CaseOnBoth("a live move lets calls finish, and starts the rest on the new node", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(runtimetest.ShopTools(gate.Then)...)
		s.DefineAgent(runtimetest.AllowEverything)
		accepted := s.Send(strings.Repeat(runtimetest.RefundOf("A1")+"\n", 9))
		for range 8 {
			s.Entered(gate)
		}
		read, moved := s.Follow(s.Owner(s.Target), accepted.Cursor), beginLiveMove(s, s.Elsewhere())
		gate.Open()
		moved()
		_, streamed := read(protocol.EventRunCompleted)
		s.Equal("what the reader got", streamed, s.Completes().Text)
		s.Holds(s.EventNames(), "tool_call.completed agent.moved tool_call.started tool_call.completed message.started")
		s.Equal("refunds", len(s.Worker.Calls()), 9)
	})
	m.CaseInEveryFormat("a live move lets a model call finish, and its opaque data goes along",
		func(s *runtimetest.Fixture) {
			hold := modeltest.NewGate()
			s.Provide(modeltest.Script(
				modeltest.Reply{
					Reasoning: "hm", Text: "one two", Hold: hold, Sealed: true,
					Calls: []modeltest.Call{{Name: "workers__lookup"}},
				},
				modeltest.Reply{Text: "all done"},
			))
			s.Offer(runtimetest.ShopTools(nil)...)
			s.DefineAgent(`{}`)
			read := s.Follow(s.Nodes[0], s.Send("go").Cursor)
			read(protocol.EventMessageDelta)
			moved := beginLiveMove(s, s.Elsewhere())
			hold.Release()
			moved()
			_, first := read(protocol.EventMessageCompleted)
			_, second := read(protocol.EventRunCompleted)
			s.Equal("what the reader got", []string{first, second}, []string{"one two", "all done"})
			s.Completes()
			s.Holds(s.EventNames(), "message.completed agent.moved tool_call.started")
			s.Equal("model calls", len(s.Provider.Requests()), 2)
		})
	m.Case("a live move does not wait for a call that has no worker", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		s.Socket.Drop()
		s.Await("the tool to go", func() bool {
			return len(must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Missing) > 0
		})
		s.Approve(asked)
		patient := s.Ctx
		var cancel func()
		s.Ctx, cancel = context.WithTimeout(patient, 45*time.Second) // less than a call's grace
		defer cancel()
		s.MoveTo(s.Elsewhere(), true)
		s.Ctx = patient
		s.ConnectWorker(s.Nodes[0])
		s.Completes("A1")
		s.Ran("refund")
	})
	m.Case("a bad destination holds nothing up", func(s *runtimetest.Fixture) {
		gate, _ := s.StartRefund(runtimetest.AllowEverything)
		_, err := s.Ops().Move(s.Ctx, s.Target, protocol.Move{Node: "z", Live: true})
		s.Refused(err, protocol.InvalidRequest, `"z"`)
		s.MoveTo(s.Owner(s.Target), false)
		gate.Open()
		s.Completes("refund done")
	})
	m.CaseOnBoth("the default move cancels the turn, drops its approvals and keeps the queue",
		func(s *runtimetest.Fixture) {
			dropped := s.ParkOnRefund(`{}`)
			parked := s.Last
			s.Send("and then this")
			s.MoveTo(s.Elsewhere(), false)
			s.Completes("and then this")
			s.Last = parked
			s.Ends(protocol.RunCancelled)
			_, err := s.Ops().Approve(s.Ctx, s.Target, dropped.ID, "")
			s.Refused(err, protocol.Conflict)
			s.Ran("")
		})
	m.Case("moving an agent takes its other conversations along", func(s *runtimetest.Fixture) {
		other := s.Beside("C1")
		asked, to := other.ParkOnRefund(`{}`), s.Elsewhere()
		s.MoveTo(to, true)
		s.Equal("the other's node", other.Owner(other.Target).Name, to.Name)
		other.Approve(asked)
		other.Completes("A1")
	})
	m.Case("progress reaches a reader on a third node", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(tooltest.Tool{Name: "refund", Handle: func(ctx context.Context, call tooltest.Call) tooltest.Result {
			call.Progress(1, 4)
			return gate.Then(tooltest.Answer("refunded"))(ctx, call)
		}})
		s.DefineAgent(runtimetest.AllowEverything)
		s.MoveTo(s.Nodes[0], false)
		report, _ := s.Follow(s.Nodes[1], s.Send(runtimetest.RefundOf("A1")).Cursor)(protocol.EventToolCallProgress)
		s.Equal("progress", []any{
			report.Tool.Name, report.Tool.Call.ID, *report.Progress, *report.Total,
		}, []any{"workers/refund", s.Entered(gate), 1, 4})
		gate.Open()
		s.Completes("refunded")
		s.Equal("stored reports", len(s.Logged(protocol.EventToolCallProgress)), 0)
	})
	m.Case("a drain lets calls finish, and then sends workers away", func(s *runtimetest.Fixture) {
		leaving := s.Nodes[2]
		finish := callsThrough(s, m, leaving)
		s.OK(s.Ops().Drain(s.Ctx, leaving.Name))
		finish()
		s.Await("the node to empty", func() bool { return awakeOn(s, leaving) == 0 })

		s.OK(s.Ops().Undrain(s.Ctx, leaving.Name))
		s.ConnectWorker(leaving)
		s.AwaitTools(s.Target.Agent)
	})
}

// callsThrough puts refunds in flight whose owner, or socket, or both, are on n, which must be the last node.
// finish lets them end, and checks that none is in doubt and that n has sent its workers away.
func callsThrough(s *runtimetest.Fixture, m *runtimetest.Suite, n *clustertest.Node) (finish func()) {
	gate, other := tooltest.NewGate(), s.Nodes[0]
	places := map[*runtimetest.Fixture][2]*clustertest.Node{
		s: {n, n}, m.Fixture(s.T, "C1"): {n, other}, m.Fixture(s.T, ""): {other, n},
	}
	for s, place := range places {
		s.Worker = tooltest.NewWorker(runtimetest.ShopTools(gate.Then)...)
		s.ConnectWorker(place[1])
		s.DefineAgent(runtimetest.AllowEverything)
		s.Beside("").MoveTo(place[0], false)
		s.Send(runtimetest.RefundOf("A1"))
		s.Entered(gate)
	}
	return func() {
		gate.Open()
		for s, place := range places {
			s.Completes("refund done")
			s.Ran("refund")
			if place[1] == n {
				select {
				case <-s.Socket.Done():
					s.Equal("the socket's code", s.Socket.CloseStatus(), websocket.StatusServiceRestart)
				case <-s.Ctx.Done():
					s.T.Fatal("the socket stayed open")
				}
			}
		}
	}
}

func TestAHandoverPutsNothingInDoubt(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	s, leaving := m.Fixture(t, ""), m.Nodes[2]
	parked := m.Fixture(t, "")
	parked.Worker = tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	parked.ConnectWorker(m.Nodes[0])
	parked.DefineAgent(`{}`)
	parked.MoveTo(leaving, false)
	parked.Send(runtimetest.RefundOf("A1"))
	asked := parked.Parks(runtimetest.AsksFirst)[0]
	finish := callsThrough(s, m, leaving)

	stopped := make(chan struct{})
	rt := m.Runtime(leaving)
	go func() {
		defer close(stopped)
		rt.Handover(s.Ctx)
		rt.Close()
		_ = leaving.Close() // Stop, below, reports its error
	}()
	s.Await("the handover to begin", func() bool {
		return len(parked.Logged(protocol.EventAgentMoved)) > 0 && parked.Owner(parked.Target) != leaving
	})
	finish()
	<-stopped
	m.Stop(leaving)
	parked.Approve(asked)
	parked.Completes("A1")
}

func TestALoneNodeLetsItsCallsFinishBeforeItStops(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	s, n := m.Fixture(t, ""), m.Nodes[0]
	gate, _ := s.StartRefund(runtimetest.AllowEverything)
	go func() {
		for !n.Roster().Members()[0].Draining && s.Ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		gate.Open()
	}()
	m.Runtime(n).Handover(s.Ctx)
	m.Stop(n)
	m.Run(n)
	m.WaitReady()
	s.Completes("refund done")
	s.Ran("refund")
}

// A follower learns of a commit only with the next entry, so the owner has yet to hear that the drain is over.
func TestAMoveIsNotRefusedOnAnOldRoster(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	s := m.Fixture(t, "")
	s.DefineAgent(`{"model": "test:echo"}`)
	leader := m.Leader()
	followers := m.Running(leader)
	s.MoveTo(followers[0], true)
	for i := range 10 {
		to := followers[(i+1)%2]
		s.OK(to.SetDraining(s.Ctx, to.Config.Name, true))
		s.OK(followers[i%2].Barrier(s.Ctx))
		s.OK(leader.SetDraining(s.Ctx, to.Config.Name, false))
		moved, err := m.Root(leader).Move(s.Ctx, s.Target, protocol.Move{Node: to.Config.Name, Live: true})
		s.OK(err)
		s.Equal("its node", *moved.Node, to.Config.Name)
	}
}

func TestALiveMoveStartsASlowModelCallAgain(t *testing.T) {
	m := runtimetest.StartSuite(t, 2, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.ModelGrace = 50 * time.Millisecond
	}})
	s := m.Fixture(t, "")
	s.Provide(modeltest.Script(modeltest.Reply{Text: "never ends", Fault: modeltest.Stall},
		modeltest.Reply{Text: "the whole answer"}))
	s.DefineAgent(`{}`)
	read := s.Follow(s.Owner(s.Target), s.Send("go").Cursor)
	read(protocol.EventMessageDelta)
	s.MoveTo(s.Elsewhere(), true)
	void, _ := read(protocol.EventMessageCompleted)
	_, streamed := read(protocol.EventRunCompleted)
	s.Equal("what the reader got", []string{void.Status, streamed}, []string{"cancelled", "the whole answer"})
	s.Equal("runs", len(s.Logged(protocol.EventRunStarted)), 1)
	s.Equal("the second request", s.Provider.Await(2).Messages, s.Provider.Await(1).Messages)
}

func TestCallsAreSettledByTheirHintsWhenTheSocketsNodeDies(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	s, gate := m.Fixture(t, ""), tooltest.NewGate()
	s.Offer(append(runtimetest.ShopTools(gate.Then), tooltest.Tool{Name: "quick"})...)
	s.DefineAgent(runtimetest.AllowEverything)
	s.MoveTo(m.Nodes[0], false)
	s.Send(`/call workers__quick {}`, `/call workers__tag {}`, runtimetest.RefundOf("A1"))
	s.Entered(gate)
	s.Entered(gate)
	s.AwaitLogged(protocol.EventToolCallCompleted, 1)
	m.Kill(m.Nodes[2])
	gate.Open()
	s.ConnectWorker(m.Nodes[1])
	s.Deny(s.Parks(protocol.InDoubt)[0], "")
	s.Completes("tag done", "It may have run.")
	s.Ran("quick refund tag tag")
}
