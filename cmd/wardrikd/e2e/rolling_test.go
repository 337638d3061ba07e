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

// Each node has agents under load, one that is making refunds, and one whose refund waits for approval.
func TestRollingRestartUnderLoad(t *testing.T) {
	const call = "/call workers__refund {}"
	c := newCluster(t).form()
	api, load := c.on(c.Nodes...), c.startLoad(c.Nodes...)
	serving, endWorkers := context.WithCancel(c.ctx)
	defer endWorkers()
	var made, answered atomic.Int64
	var workers, callers sync.WaitGroup
	t.Cleanup(workers.Wait)
	slowRefund := client.NewTool("refund", "Refunds an order.", func(context.Context, struct{}) (string, error) {
		made.Add(1)
		time.Sleep(100 * time.Millisecond) // so that a signal finds calls in flight
		return "refunded", nil
	})
	// The one worker changes nodes whenever its own stops, and turns start meanwhile.
	workers.Go(func() { _ = api.Serve(serving, slowRefund) })

	calling, stop := context.WithCancel(c.ctx)
	t.Cleanup(callers.Wait)
	defer stop()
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

	for _, n := range c.Nodes {
		load.awaitMore(30)
		c.signal(syscall.SIGTERM, n)
		await(t, "node "+n.Name+" to exit", n.Done())
		equal(t, "exit code", n.ExitCode(), 0)
		c.start(n)
	}
	stop()
	callers.Wait()
	load.verify(c.Nodes...)
	equal(t, "refunds during the restarts", made.Load(), answered.Load())

	for agent, approval := range parked {
		_, err := api.Approve(c.ctx, agent, approval, "")
		check(t, err)
		c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...))
	}
	equal(t, "refunds that waited for approval", made.Load()-answered.Load(), int64(len(parked)))
}
