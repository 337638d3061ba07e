package cli

import (
	"context"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/http/client"
)

func TestACallIsAmendedDeferredAndFinished(t *testing.T) {
	sh := newShell(t)
	token, err := serve.DataDir(sh.data).Read(serve.TokenFile)
	check(t, err)
	api, err := client.New(client.Options{URLs: []string{sh.url}, Token: token})
	check(t, err)
	type order struct {
		Order string `json:"order"`
	}
	orders := make(chan string, 1)
	refund := client.NewTool("refund", "Refunds an order later.", func(_ context.Context, in order) (string, error) {
		orders <- in.Order
		return "", client.ErrDeferred
	})
	ctx, stop := context.WithCancel(sh.ctx)
	var serving sync.WaitGroup
	serving.Go(func() { _ = api.Serve(ctx, refund) })
	t.Cleanup(func() { stop(); serving.Wait() })

	sh.defineRefunder("shop")
	sh.exits(exitWaiting, "agent", "ask", "shop", callRefund, "--id", "m1")
	call := sh.onlyInterrupt("shop")
	sh.exits(exitFailed, "finish", "shop", call, "--text", "early").says("has not been sent")
	sh.exits(exitUsage, "approve", call, "--arguments", "order=B2").says("JSON object")
	sh.exits(exitUsage, "approve", call, "--arguments", "null").says("arguments: must not be null")
	sh.ok("approve", call, "--arguments", `{"order": "B2"}`)
	equal(t, "the order that the tool got", <-orders, "B2")

	sh.exits(exitNotFound, "finish", "shop", "call_0", "--text", "sent").says("call_0")
	sh.ok("finish", "shop", call, "--text", "sent back").shows("Finished")
	sh.typing("content: [{type: text, text: sent back}]").ok("finish", "shop", call, "-f", "-")
	sh.exits(exitFailed, "finish", "shop", call, "--error", "no funds").says("another result")
	sh.ok("agent", "ask", "shop", callRefund, "--id", "m1").shows("sent back", "B2")
}
