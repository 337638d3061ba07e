package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	fullLoad = 64 // clients
	// turnsPerAgent keeps histories the same size however fast the cluster is.
	turnsPerAgent = 16
)

// answer is what each turn must end with.
var answer = strings.Repeat("r", 200)

// work is a kind of turn: an agent's definition, and its messages' content as it stands in JSON.
type work struct {
	definition, content string
	org                 string // of the agents that a load makes, unless it is bench
	// answered, if set, is how the answer stands in a reply that does not give it as its whole text.
	answered []byte
	// balanced sends each of a client's turns to the next node, as a load balancer would.
	balanced bool
}

var (
	// plain sends its history to a model over HTTP.
	plain = work{definition: `{"model":"` + instantModel + `"}`, content: answer}
	// echoed has its model in the node.
	echoed = work{definition: `{"model":"test:echo"}`, content: answer}
)

var (
	completed = []byte(`"status":"completed"`)
	answered  = []byte(answer + `"`)
)

// agentPath gives each group of agents names of one length.
func agentPath(group string, i int) string { return fmt.Sprintf("/v1/agents/%s-%07d", group, i) }

var groups atomic.Int64

// newGroup names agents that no earlier run has used.
func newGroup() string { return plain.newGroup() }

func (w work) newGroup() string {
	return fmt.Sprintf("%s/g%04d", cmp.Or(w.org, "bench"), groups.Add(1))
}

func (w work) define(c *conn, agent string) error {
	_, err := c.do("PUT", agent, w.definition)
	return err
}

// turn sends an agent its nth message, and checks the answer.
func (w work) turn(c *conn, agent string, n int) error {
	reply, err := c.do("POST", agent+"/reply", fmt.Sprintf(`{"id":"m%04d","content":"%s"}`, n, w.content))
	want := answered
	if w.answered != nil {
		want = w.answered
	}
	if err == nil && (!bytes.Contains(reply, completed) || !bytes.Contains(reply, want)) {
		return fmt.Errorf("%s gave a wrong reply: %.500s", agent, reply)
	}
	return err
}

// step takes a client's ith turn in a group. The time to define a new agent counts in its first turn.
func (w work) step(c *conn, group string, i int) error {
	agent := agentPath(group, i/turnsPerAgent)
	if i%turnsPerAgent == 0 {
		if err := w.define(c, agent); err != nil {
			return err
		}
	}
	return w.turn(c, agent, i%turnsPerAgent+1)
}

// result is one run under load.
type result struct {
	rate float64 // turns a second
	spread
	cpu time.Duration // for each turn
}

func (r result) line(what, target string) line {
	return line{what: what, value: fmt.Sprintf("%.0f turns/s", r.rate), spread: r.spread, cpu: r.cpu, target: target}
}

// load is a closed loop: each client begins a turn when its last has ended, until stop.
func (r *rig) load(ctx context.Context, w work, clients int, stop func() bool) (result, error) {
	times := make([][]time.Duration, clients)
	spent, err := r.costOf(func() error {
		return r.together(ctx, clients, func(c *conn, client int) error {
			conns := []*conn{c}
			for w.balanced && len(conns) < len(r.Nodes) {
				next := r.connect(c.ctx, client+len(conns))
				defer next.close()
				conns = append(conns, next)
			}
			for i, group := 0, w.newGroup(); i == 0 || !stop(); i++ {
				began := time.Now()
				if err := w.step(conns[i%len(conns)], group, i); err != nil {
					return err
				}
				times[client] = append(times[client], time.Since(began))
			}
			return nil
		})
	})
	if err != nil {
		return result{}, err
	}
	all := slices.Concat(times...)
	return result{
		rate: float64(len(all)) / spent.elapsed.Seconds(), spread: spreadOf(all), cpu: spent.cpuEach(len(all)),
	}, nil
}

func after(d time.Duration) func() bool {
	began := time.Now()
	return func() bool { return time.Since(began) >= d }
}

// glance is one short run: a warm-up, or the plain turn that a row is compared with.
func (r *rig) glance(ctx context.Context, w work, clients int) (result, error) {
	return r.load(ctx, w, clients, after(r.bench.runFor/5))
}

// medians warms up, and gives each figure's median over the runs.
func (r *rig) medians(ctx context.Context, w work, clients int) (result, error) {
	if _, err := r.glance(ctx, w, clients); err != nil {
		return result{}, err
	}
	runs := make([]result, r.bench.repeats)
	err := r.profiled(ctx, func() (err error) {
		for i := 0; i < len(runs) && err == nil; i++ {
			runs[i], err = r.load(ctx, w, clients, after(r.bench.runFor))
		}
		return err
	})
	return medianOf(runs), err
}

func medianOf(runs []result) result {
	return result{
		rate: median(runs, func(r result) float64 { return r.rate }),
		cpu:  median(runs, func(r result) time.Duration { return r.cpu }),
		spread: spread{
			p50: median(runs, func(r result) time.Duration { return r.p50 }),
			p99: median(runs, func(r result) time.Duration { return r.p99 }),
		},
	}
}

// together runs clients that are spread over the nodes. The first error ends them all.
func (r *rig) together(ctx context.Context, clients int, run func(c *conn, client int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for client := range clients {
		group.Go(func() error {
			c := r.connect(ctx, client)
			defer c.close()
			return run(c, client)
		})
	}
	return group.Wait()
}

// each shares n pieces of work among enough clients to fill the cluster's batches.
func (r *rig) each(ctx context.Context, n int, do func(c *conn, i int) error) error {
	var taken atomic.Int64
	return r.together(ctx, min(n, 3*fullLoad), func(c *conn, _ int) (err error) {
		c.retriesOverload = true
		for err == nil {
			i := int(taken.Add(1)) - 1
			if i >= n {
				break
			}
			err = do(c, i)
		}
		return err
	})
}
