package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/protocol"
)

// The agents that must answer after a kill, and how their clients try again.
const (
	sweepAgents  = 240
	sweepAttempt = time.Second
	sweepPause   = 100 * time.Millisecond
)

// recovery is how a cluster came through one kill.
type recovery struct {
	all     time.Duration // from the kill until the last agent answered
	spread                // over the agents
	restart time.Duration // from starting the killed node until it was ready
}

func failover(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	for _, role := range []string{"leader", "follower"} {
		got, err := r.recoveries(ctx, role)
		if err != nil {
			return err
		}
		b.print(line{
			what: "All of 240 agents answer after kill -9 of a " + role, value: span(got.all), spread: got.spread,
			target: "0.6× the peer",
		})
	}
	return nil
}

// recoveries kills a node of that role once for each run, and gives the medians.
func (r *rig) recoveries(ctx context.Context, role string) (recovery, error) {
	runs := make([]recovery, r.bench.repeats)
	for i := range runs {
		view, err := r.admin.Nodes(ctx)
		if err != nil {
			return recovery{}, err
		}
		victim := r.index(view.Leader)
		if role != "leader" {
			victim = (victim + 1 + i%2) % len(r.Nodes)
		}
		if runs[i], err = r.killAndRecover(ctx, victim); err != nil {
			return recovery{}, err
		}
	}
	middle := median(runs, func(r recovery) time.Duration { return r.all })
	got := runs[slices.IndexFunc(runs, func(r recovery) bool { return r.all == middle })]
	got.restart = median(runs, func(r recovery) time.Duration { return r.restart })
	return got, nil
}

func (r *rig) killAndRecover(ctx context.Context, victim int) (got recovery, err error) {
	group, node := newGroup(), r.Nodes[victim]
	if err := r.each(ctx, sweepAgents, func(c *conn, i int) error {
		if err := plain.define(c, agentPath(group, i)); err != nil {
			return err
		}
		return plain.turn(c, agentPath(group, i), 1)
	}); err != nil {
		return got, err
	}

	killed := time.Now()
	node.Kill()
	times, err := r.sweep(ctx, group, victim, killed)
	if err != nil {
		return got, err
	}
	got.spread, got.all = spreadOf(times), slices.Max(times)

	started := time.Now()
	if err := node.Start(); err != nil {
		return got, err
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := node.AwaitReady(limited); err != nil {
		return got, err
	}
	got.restart = time.Since(started)
	if err := r.awaitVoters(ctx); err != nil {
		return got, err
	}
	return got, r.each(ctx, sweepAgents, func(c *conn, i int) error { return expectRuns(c, agentPath(group, i), 2) })
}

// sweep gives every agent a second turn at once, through the surviving nodes, and returns when each was answered.
func (r *rig) sweep(ctx context.Context, group string, victim int, since time.Time) ([]time.Duration, error) {
	times := make([]time.Duration, sweepAgents)
	var clients errgroup.Group
	for i := range times {
		clients.Go(func() error {
			for try := 0; ; try++ {
				c := r.connect(ctx, victim+1+(i+try)%(len(r.Nodes)-1))
				c.patience = sweepAttempt
				err := plain.turn(c, agentPath(group, i), 2)
				times[i] = time.Since(since)
				c.close()
				if err == nil || times[i] > patience || pause(ctx, sweepPause) != nil {
					return err
				}
			}
		})
	}
	return times, clients.Wait()
}

func expectRuns(c *conn, agent string, want int) error {
	body, err := c.do("GET", agent+"/runs", "")
	if err != nil {
		return err
	}
	var page protocol.Runs
	if err := json.Unmarshal(body, &page); err != nil {
		return err
	}
	if len(page.Runs) != want {
		return fmt.Errorf("%s has %d runs after %d messages", agent, len(page.Runs), want)
	}
	return nil
}
