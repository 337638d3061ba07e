package main

import (
	"context"
	"fmt"
	"time"
)

const idleAgents = 100

// idle measures a cluster that has been left alone for the length of a run: when new, and with agents that are awake.
func idle(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	if err := pause(ctx, b.runFor); err != nil {
		return err
	}
	u, err := r.usage()
	if err != nil {
		return err
	}
	b.print(line{what: "Memory of the largest idle node", value: mebibytes(u.largest), target: "0.17× the peer"})
	b.print(line{what: "The same, without the program's own mapped file", value: mebibytes(u.private)})

	if _, err := r.takeFirstTurns(ctx, idleAgents); err != nil {
		return err
	}
	if err := pause(ctx, time.Second); err != nil { // for what follows the turns
		return err
	}
	spent, err := r.costOf(func() error { return pause(ctx, b.runFor) })
	if err != nil {
		return err
	}
	b.print(line{
		what:  fmt.Sprintf("CPU of an idle node with %d idle agents, of a core", idleAgents),
		value: fmt.Sprintf("%.2f%%", 100*spent.cpuEach(len(r.Nodes)).Seconds()/spent.elapsed.Seconds()),
	})
	return r.profiled(ctx, func() error { return nil })
}
