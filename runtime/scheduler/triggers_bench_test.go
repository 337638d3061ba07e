package scheduler_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

var sleepers = flag.Int("sleepers", 10_000, "how many agents BenchmarkSleepingAgentsDueAtOnce wakes")

// BenchmarkSleepingAgentsDueAtOnce times the last of the firings on three nodes, and the turns of another agent
// meanwhile.
func BenchmarkSleepingAgentsDueAtOnce(b *testing.B) {
	c, ctx := runtimetest.Start(b, 3, runtimetest.Options{}), b.Context()
	root, bystander := c.Root(c.Nodes[0]), protocol.Target{Agent: "bystander"}
	must.Get(root.Define(ctx, bystander.Agent, protocol.Definition{Model: "test:echo"}))(b)
	agents := make([]protocol.AgentID, *sleepers)
	for i := range agents {
		agents[i] = protocol.AgentID(fmt.Sprint("sleepers/", i))
	}
	daily := protocol.Definition{
		Model: "test:echo", Triggers: []protocol.Trigger{{Name: "t", Prompt: "wake up", Every: "1d", Overlap: "queue"}},
	}
	forEachAgent(b, agents, func(id protocol.AgentID) error { return runtimetest.ErrorOf(root.Define(ctx, id, daily)) })

	var toLast time.Duration
	var turns []time.Duration
	for round := 1; round <= b.N; round++ {
		forEachAgent(b, agents, func(id protocol.AgentID) error {
			return runtimetest.ErrorOf(root.Stop(ctx, protocol.Target{Agent: id}))
		})
		due := makeAllDue(ctx, b, c.Nodes[0], agents)
		time.Sleep(time.Until(due))
		for firing := true; firing; firing = isAnyDue(b, c.Nodes[0], due) {
			began := time.Now()
			runtimetest.Equal(b, "the bystander's run",
				must.Get(root.Reply(ctx, bystander, runtimetest.Say("hello")))(b).Status, protocol.RunCompleted)
			turns = append(turns, time.Since(began))
		}
		toLast += time.Since(due)
		for _, id := range agents {
			r := rows.NewReader(c.Nodes[0].Store())
			agent, _ := r.Agent(id)
			runtimetest.Equal(b, "the count of messages to "+string(id), r.Head(agent.Conversation("")).Admitted,
				uint64(round))
		}
	}
	slices.Sort(turns)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(toLast.Seconds()/float64(b.N), "s-to-last")
	b.ReportMetric(float64(turns[len(turns)/2].Milliseconds()), "ms-median-turn")
	b.ReportMetric(float64(turns[len(turns)-1].Milliseconds()), "ms-slowest-turn")
}

func forEachAgent(b *testing.B, agents []protocol.AgentID, do func(protocol.AgentID) error) {
	var group errgroup.Group
	group.SetLimit(128)
	for _, id := range agents {
		group.Go(func() error { return do(id) })
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}

// makeAllDue sets every agent's clock to one moment, soon. No schedule could: how long defining them takes is not
// known.
func makeAllDue(ctx context.Context, b *testing.B, n *clustertest.Node, agents []protocol.AgentID) time.Time {
	due := time.Now().Add(5 * time.Second).Truncate(time.Second)
	var last fsm.Position
	for some := range slices.Chunk(agents, 100) {
		tx := rows.NewTx(n.Store(), n.Store().NewID())
		for _, id := range some {
			agent, _ := tx.Agent(id)
			tx.TakeClock(agent.Conversation(""), "t")
			tx.SetClock(agent.Conversation(""), "t", due, due, due)
		}
		last = must.Get(n.Commit(ctx, &tx.Command))(b).Position
	}
	must.Get(0, n.Await(ctx, last))(b)
	return due
}

// isAnyDue looks from the end, which fires last, so as not to walk over what has fired.
func isAnyDue(b *testing.B, n *clustertest.Node, due time.Time) (found bool) {
	keys := fsm.Range{From: rows.Clocks.At(due, ""), To: rows.Clocks.At(due.Add(time.Millisecond), ""), Reverse: true}
	must.Get(0, n.Store().Scan(keys, func(string, fsm.Row) bool {
		found = true
		return false
	}))(b)
	return found
}
