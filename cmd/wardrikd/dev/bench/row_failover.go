package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/protocol"
)

// The agents that must answer after an outage, and how their clients try again.
const (
	sweepAgents  = 240
	sweepAttempt = time.Second
	sweepPause   = 100 * time.Millisecond
)

// An outage is one way to lose a node.
type outage struct {
	what, target string
	leader       bool
	// silent has the process stopped, so that its connections stay open as those of a lost machine do.
	silent bool
}

var (
	killedLeader   = outage{what: "kill -9 of a leader", target: "0.6× the peer", leader: true}
	killedFollower = outage{what: "kill -9 of a follower", target: "0.6× the peer"}
	silentLeader   = outage{what: "SIGSTOP of a leader", target: "1 s", leader: true, silent: true}
	silentFollower = outage{what: "SIGSTOP of a follower", silent: true}
)

// recovery is how a cluster came through one outage.
type recovery struct {
	all     time.Duration // from its start until the last agent answered
	spread                // over the agents
	restart time.Duration // from starting the killed node until it was ready
}

func failover(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	for _, o := range []outage{killedLeader, killedFollower, silentLeader, silentFollower} {
		got, err := r.recoveries(ctx, o)
		if err != nil {
			return err
		}
		b.print(line{
			what: "All of 240 agents answer after " + o.what, value: span(got.all), spread: got.spread,
			target: o.target,
		})
	}
	return nil
}

// recoveries has the outage once for each run, and gives the medians.
func (r *rig) recoveries(ctx context.Context, o outage) (recovery, error) {
	runs := make([]recovery, r.bench.repeats)
	for i := range runs {
		view, err := r.admin.Nodes(ctx)
		if err != nil {
			return recovery{}, err
		}
		victim := r.index(view.Leader)
		if !o.leader {
			victim = (victim + 1 + i%2) % len(r.Nodes)
		}
		if runs[i], err = r.loseAndRecover(ctx, victim, o); err != nil {
			return recovery{}, err
		}
	}
	middle := median(runs, func(r recovery) time.Duration { return r.all })
	got := runs[slices.IndexFunc(runs, func(r recovery) bool { return r.all == middle })]
	got.restart = median(runs, func(r recovery) time.Duration { return r.restart })
	return got, nil
}

// takeFirstTurns defines a group of agents, and gives each a turn.
func (r *rig) takeFirstTurns(ctx context.Context, agents int) (group string, _ error) {
	group = newGroup()
	return group, r.each(ctx, agents, func(c *conn, i int) error {
		if err := plain.define(c, agentPath(group, i)); err != nil {
			return err
		}
		return plain.turn(c, agentPath(group, i), 1)
	})
}

func (r *rig) loseAndRecover(ctx context.Context, victim int, o outage) (got recovery, _ error) {
	group, err := r.takeFirstTurns(ctx, sweepAgents)
	if err != nil {
		return got, err
	}

	node, lost := r.Nodes[victim], time.Now()
	if !o.silent {
		node.Kill()
	} else if err := node.Signal(syscall.SIGSTOP); err != nil {
		return got, err
	}
	times, err := r.sweep(ctx, group, victim, lost)
	node.Kill()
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
