package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// shop is the application behind the agent. Its one tool changes things, so each call waits for a person.
type shop struct{ refunds atomic.Int64 }

type refundArguments struct {
	Order   string  `json:"order" jsonschema:"the order's number"`
	Dollars float64 `json:"dollars" jsonschema:"how much to pay back"`
}

func (s *shop) refund(_ context.Context, args refundArguments) (string, error) {
	s.refunds.Add(1)
	return fmt.Sprintf("Refunded $%.2f for order %s.", args.Dollars, args.Order), nil
}

func (s *shop) tool() client.Tool { return client.NewTool("refund", "Pays back an order.", s.refund) }

func (d *demo) refund(ctx context.Context) error {
	var shop shop
	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worker.Go(func() { stop(d.clients["a"].Serve(ctx, shop.tool())) })
	if err := d.awaitTools(ctx); err != nil {
		return err
	}
	say("A worker, which is a Go function in this program, connects to node a and offers the tool refund.")

	if err := d.ask(ctx, "b", d.script.refund); err != nil {
		return err
	}
	parked, err := d.stream.showUntil(protocol.EventRunInterrupted)
	if err != nil {
		return err
	}
	question := parked.Interrupts[0]
	say("The model calls %s %s. That changes things, so the run parks. Refunds made: %d.",
		question.Name, question.Arguments, shop.refunds.Load())

	from, to, err := d.moveAway(ctx, true)
	if err != nil {
		return err
	}
	say("The agent moves live from node %s to node %s, and the question goes with it.", from, to)
	say("A person approves through node c, and clicks twice:")
	for range 2 {
		if _, err := d.clients["c"].Approve(ctx, d.agent, question.ID, ""); err != nil {
			return err
		}
	}
	if _, err := d.stream.showUntil(protocol.EventRunCompleted); err != nil {
		return err
	}
	say("Refunds made: %d.", shop.refunds.Load())
	return nil
}

func (d *demo) awaitTools(ctx context.Context) error {
	for {
		view, err := d.clients["a"].Definition(ctx, agentID)
		if err != nil || len(view.Missing) == 0 {
			return err
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
