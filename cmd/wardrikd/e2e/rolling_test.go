package e2e

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

func TestRollingRestartUnderLoad(t *testing.T) {
	c := newCluster(t).form()
	load := c.startLoad(c.Nodes...)
	verifyRefunds := c.startRefunds()
	for _, n := range c.Nodes {
		load.awaitMore(30)
		c.stop(n)
		c.start(n)
	}
	verifyRefunds()
	load.verify(c.Nodes...)
}

// stop ends a node in good order.
func (c *cluster) stop(n *node) {
	c.t.Helper()
	c.signal(syscall.SIGTERM, n)
	await(c.t, "node "+n.Name+" to exit", n.Done())
	equal(c.t, "exit code", n.ExitCode(), 0)
}

// startRefunds gives each node an agent that keeps making refunds, and one whose refund waits for approval.
// verify stops the first kind, approves the second, and checks that each refund was made once.
func (c *cluster) startRefunds() (verify func()) {
	const call = "/call workers__refund {}"
	t, api := c.t, c.on(c.Nodes...)
	serving, endWorkers := context.WithCancel(c.ctx)
	var made, answered atomic.Int64
	var workers, callers sync.WaitGroup
	t.Cleanup(workers.Wait)
	t.Cleanup(endWorkers)
	slowRefund := client.NewTool("refund", "Refunds an order.", func(context.Context, struct{}) (string, error) {
		made.Add(1)
		time.Sleep(100 * time.Millisecond) // so that a signal finds calls in flight
		return "refunded", nil
	})
	// The one worker changes nodes whenever its own stops, and turns start meanwhile.
	workers.Go(func() { _ = api.Serve(serving, slowRefund) })

	calling, stop := context.WithCancel(c.ctx)
	t.Cleanup(callers.Wait)
	t.Cleanup(stop)
	parked := map[protocol.Target]string{}
	for _, n := range c.Nodes {
		definition := protocol.Definition{Model: echo, Tools: []string{"workers/refund"}}
		careful := c.define(protocol.AgentID("careful/"+n.Name), definition, n)
		awaitRefundTool(c.ctx, t, api, careful.Agent)
		parked[careful] = c.reply(n, careful, call).Interrupts[0].ID

		definition.Policy = &protocol.Policy{Allow: protocol.Rules{{Pattern: "*"}}}
		busy := c.define(protocol.AgentID("busy/"+n.Name), definition, n)
		callers.Go(func() {
			for calling.Err() == nil {
				reply, err := api.Reply(c.ctx, busy, protocol.ReplyRequest{Ask: protocol.Ask{Content: call}})
				if err != nil || reply.Status != protocol.RunCompleted || reply.Text != "refunded" {
					t.Errorf("%s replied %+v, %v", busy.Agent, reply, err)
					return
				}
				answered.Add(1)
			}
		})
	}

	return func() {
		stop()
		callers.Wait()
		equal(t, "refunds during the restarts", made.Load(), answered.Load())

		for agent, approval := range parked {
			_, err := api.Approve(c.ctx, agent, approval, "")
			check(t, err)
			c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...))
		}
		equal(t, "refunds that waited for approval", made.Load()-answered.Load(), int64(len(parked)))
	}
}
