package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const (
	neighboursMemory = 256 << 20
	// greedyOrg is the org of every work that names none.
	greedyOrg = "bench"
)

// A neighbour is one way to be greedy.
type neighbour struct {
	what    string
	clients int
	// prepare returns what each client does until its connection's context ends.
	prepare func(ctx context.Context, r *rig, clients int) (greed, error)
}

type greed func(c *conn, client int) error

// quietWithWorkers checks the workers' offers in each of its runs.
var quietWithWorkers = work{definition: withTool.definition, content: answer, org: "quiet"}

// neighbours times one org's turns beside another's greedy clients, and beside as many that only take turns.
func neighbours(ctx context.Context, b *bench) error {
	for _, n := range []neighbour{
		{"readers that never read", 40, stalledReaders},
		{"readers that never read", 150, stalledReaders},
		{"expensive searches", 64, expensiveSearches},
		{"senders of 1 MB", 48, largeMessages},
		{"workers that change tools", 30, restlessWorkers},
		{"workers that take every socket", 30, socketHogs},
		{"readers of a quiet log", 40, emptyEventLists},
		{"readers of the last interrupts", 40, lateInterrupts},
		{"readers of large pages", 40, largePages},
		{"readers of a log's past", 40, backlogReaders},
		{"clients that forget agents", 30, forgetters},
	} {
		if err := n.measure(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", n.what, err)
		}
	}
	return nil
}

func (n neighbour) measure(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3, fmt.Sprint("GOMEMLIMIT=", neighboursMemory))
	if err != nil {
		return err
	}
	defer r.close()
	// Without a worker, the quiet org's runs could wait for one.
	stop, err := r.startWorker(ctx)
	defer stop()
	if err != nil {
		return err
	}
	clients := b.count(n.clients)
	usual, err := r.beside(ctx, clients, wellBehaved)
	if err != nil {
		return err
	}
	act, err := n.prepare(ctx, r, clients)
	if err != nil {
		return err
	}
	got, err := r.beside(ctx, clients, act)
	if err != nil {
		return err
	}
	b.print(line{
		what: fmt.Sprintf("Another org's turns beside %d %s", clients, n.what), value: ratio(got.p50, usual.p50),
		spread: got.spread, target: fmt.Sprintf("3× %s, none refused", span(usual.p50)),
	})
	return nil
}

// beside fails if one of the quiet org's turns is refused.
func (r *rig) beside(ctx context.Context, clients int, act greed) (got result, _ error) {
	group, ctx := errgroup.WithContext(ctx)
	acting, stop := context.WithCancel(ctx)
	defer stop()
	group.Go(func() error {
		if err := r.together(acting, clients, act); acting.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() (err error) {
		defer stop()
		if err = pause(ctx, r.bench.runFor/10); err == nil {
			got, err = r.load(ctx, quietWithWorkers, 1, after(r.bench.runFor/4))
		}
		return err
	})
	err := group.Wait()
	return got, err
}

// insist repeats do, and ignores Retry-After.
func insist(c *conn, do func(i int) error) error {
	for i := 0; c.ctx.Err() == nil; {
		if err := do(i); err == nil {
			i++
		} else if !isOrderly(err) {
			return err
		}
	}
	return nil
}

func wellBehaved(c *conn, _ int) error {
	group := newGroup()
	return insist(c, func(i int) error { return plain.step(c, group, i) })
}
