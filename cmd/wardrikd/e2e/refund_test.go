package e2e

import (
	"context"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// serveRefunds offers workers/refund until the test ends, and defines an agent that may call it.
func serveRefunds(ctx context.Context, t *testing.T, api *client.Client, model string) protocol.Target {
	t.Helper()
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	refund := client.NewTool("refund", "Refunds an order.", func(context.Context, struct{}) (string, error) {
		return "private result", nil
	})
	serving.Go(func() { _ = api.Serve(ctx, refund) })
	const agent = "acme/shop"
	_, err := api.Define(ctx, agent, protocol.Definition{Model: model, Tools: []string{"workers/refund"}})
	check(t, err)
	awaitRefundTool(ctx, t, api, agent)
	return protocol.Target{Agent: agent}
}

func awaitRefundTool(ctx context.Context, t *testing.T, api *client.Client, agent protocol.AgentID) {
	t.Helper()
	eventually(t, "the worker's tool", func() bool {
		resolved, _ := api.Resolved(ctx, agent)
		return len(resolved.Servers) == 1 && len(resolved.Servers[0].Tools) == 1
	})
}

// refund has a run call the tool, approves that, and returns the run's ID once it has completed.
func refund(ctx context.Context, t *testing.T, api *client.Client, target protocol.Target, message string) string {
	t.Helper()
	reply, err := api.Reply(ctx, target, protocol.ReplyRequest{Ask: protocol.Ask{Content: message}})
	check(t, err)
	equal(t, "interrupts", len(reply.Interrupts), 1)
	_, err = api.Decide(ctx, target, []protocol.Decision{{ID: reply.Interrupts[0].ID, Decision: protocol.Approve}})
	check(t, err)
	var last protocol.Run
	eventually(t, "the run to complete", func() bool {
		runs, err := api.Runs(ctx, target, protocol.PageBack{})
		check(t, err)
		last = runs.Runs[0]
		return last.Status == protocol.RunCompleted
	})
	equal(t, "tool calls that succeeded", last.ToolCalls-last.ToolErrors, 1)
	return last.ID
}
