package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// sleepingCosts is what things cost in a cluster of sleeping agents.
type sleepingCosts struct {
	wake, list spread
	recovery
	memory usage
}

// sleeping compares a cluster of a million sleeping agents with one of a thousand.
func sleeping(ctx context.Context, b *bench) error {
	many := b.count(1_000_000)
	few := min(1000, many)
	small, err := b.measureSleepers(ctx, few)
	if err != nil {
		return err
	}
	large, err := b.measureSleepers(ctx, many)
	if err != nil {
		return err
	}
	b.print(line{
		what: fmt.Sprintf("Memory of the largest node, %d asleep", few), value: mebibytes(small.memory.largest),
	})
	b.print(line{
		what: fmt.Sprintf("Memory of the largest node, %d asleep", many), value: mebibytes(large.memory.largest),
		target: "under 512 MiB",
	})
	b.print(line{what: "The most that any had, while two of them joined too", value: mebibytes(large.memory.peak)})
	compare := func(what string, small, large spread) {
		b.print(line{what: fmt.Sprintf("%s, %d asleep", what, few), spread: small})
		b.print(line{
			what: fmt.Sprintf("%s, %d asleep", what, many), value: ratio(large.p50, small.p50), spread: large,
			target: "at most 2×",
		})
	}
	compare("A turn that wakes an agent", small.wake, large.wake)
	compare("A page of 100 in the list", small.list, large.list)
	compare("240 answer after the leader's kill", spread{p50: small.all}, spread{p50: large.all})
	compare("The killed node restarts", spread{p50: small.restart}, spread{p50: large.restart})
	return nil
}

func (b *bench) measureSleepers(ctx context.Context, agents int) (d sleepingCosts, err error) {
	r, err := b.startWithSleepers(ctx, agents)
	if err != nil {
		return d, err
	}
	defer r.close()
	c, order := r.connect(ctx, 0), rand.Perm(agents)
	if err := r.profiled(ctx, func() (err error) {
		if d.wake, err = sample(min(agents, 500),
			func(i int) error { return plain.turn(c, agentPath(sleepers, order[i]), 2) }); err != nil {
			return err
		}
		if d.list, err = r.timePages(ctx); err != nil {
			return err
		}
		d.memory, err = r.usage()
		return err
	}); err != nil {
		return d, err
	}
	d.recovery, err = r.recoveries(ctx, killedLeader)
	return d, err
}

// timePages walks the list, and starts again when it ends.
func (r *rig) timePages(ctx context.Context) (spread, error) {
	query := protocol.AgentQuery{Page: protocol.Page{Limit: 100}}
	times := make([]time.Duration, 200)
	for i := range times {
		began := time.Now()
		page, err := r.admin.Agents(ctx, query)
		if err != nil {
			return spread{}, err
		}
		times[i], query.After = time.Since(began), ""
		if page.Next != nil {
			query.After = *page.Next
		}
	}
	return spreadOf(times), nil
}
