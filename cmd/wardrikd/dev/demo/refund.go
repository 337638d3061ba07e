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
	if err := d.defineBilling(ctx); err != nil {
		return err
	}
	if err := d.awaitTools(ctx); err != nil {
		return err
	}
	say("A worker, which is a Go function in this program, connects to node a and offers the tool refund.")
	say("Only %s has that tool. %s is defined again, with billing as its subagent.", billingID, agentID)

	if err := d.ask(ctx, "b", d.script.refund); err != nil {
		return err
	}
	parked, err := d.stream.showUntil(protocol.EventRunInterrupted)
	if err != nil {
		return err
	}
	question := parked.Interrupts[0]
	say("Triage hands the refund to %s, which calls %s %s. That changes things, so both runs park. Refunds made: %d.",
		question.Agent, question.Name, question.Arguments, shop.refunds.Load())

	from, to, err := d.moveAway(ctx, true)
	if err != nil {
		return err
	}
	say("Triage moves live from node %s to node %s, and the question goes with it.", from, to)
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

// defineBilling gives the shop's tool to an agent of its own, which triage can call.
func (d *demo) defineBilling(ctx context.Context) error {
	billing := protocol.Definition{Model: d.model, Instructions: billingInstructions, Tools: []string{"workers/*"}}
	if _, err := d.clients["a"].Define(ctx, billingID, billing); err != nil {
		return err
	}
	_, err := d.clients["a"].Define(ctx, agentID, protocol.Definition{
		Model: d.model, Instructions: instructions,
		Subagents: map[string]protocol.Subagent{"billing": {Agent: billingID, Description: "Pays back orders."}},
	})
	return err
}

func (d *demo) awaitTools(ctx context.Context) error {
	for {
		view, err := d.clients["a"].Definition(ctx, billingID)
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
