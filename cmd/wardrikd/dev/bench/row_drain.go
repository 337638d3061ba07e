package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// drain empties a node of its agents, and compares that with as many plain turns.
func drain(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	agents, group, crowded := b.count(10_000), newGroup(), r.Nodes[0].Name
	// While the others drain, every agent wakes on the one node.
	if err := cmp.Or(r.admin.Drain(ctx, r.Nodes[1].Name), r.admin.Drain(ctx, r.Nodes[2].Name)); err != nil {
		return err
	}
	if err := r.each(ctx, agents,
		func(c *conn, i int) error { return plain.step(c, group, i*turnsPerAgent) }); err != nil {
		return err
	}
	if err := cmp.Or(r.awaitAwake(ctx, agents, crowded, agents), r.admin.Undrain(ctx, r.Nodes[1].Name),
		r.admin.Undrain(ctx, r.Nodes[2].Name)); err != nil {
		return err
	}

	var spent cost
	if err := r.profiled(ctx, func() (err error) {
		spent, err = r.costOf(func() error {
			if err := r.admin.Drain(ctx, crowded); err != nil {
				return err
			}
			return r.awaitAwake(ctx, agents, crowded, 0)
		})
		return err
	}); err != nil {
		return err
	}
	if err := r.admin.Undrain(ctx, crowded); err != nil {
		return err
	}
	turns, err := r.glance(ctx, plain, fullLoad)
	if err != nil {
		return err
	}
	b.print(line{
		what: fmt.Sprintf("Draining %d awake agents", agents), value: span(spent.elapsed), cpu: spent.cpuEach(agents),
	})
	b.print(turns.line("Plain turns, 64 clients, one short run", ""))
	asManyTurns := time.Duration(float64(agents) / turns.rate * float64(time.Second))
	b.print(line{
		what: "The drain against as many plain turns", value: ratio(spent.elapsed, asManyTurns), target: "at most 1×",
	})
	return nil
}

// awaitAwake waits until so many agents are idle in all, and so many of them on one node.
func (r *rig) awaitAwake(ctx context.Context, all int, node string, there int) error {
	return r.awaitNodes(ctx, fmt.Sprintf("%d of %d agents to be on %s", there, all, node),
		func(view protocol.Nodes) bool {
			return view.Idle == all && slices.ContainsFunc(view.Nodes, func(n protocol.Node) bool {
				return n.Name == node && n.Agents == there
			})
		})
}
