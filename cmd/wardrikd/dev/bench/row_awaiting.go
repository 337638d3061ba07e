package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// defersForDays calls a tool that defers its result.
var defersForDays = work{
	definition: `{"model":"test:echo","tools":["workers/*"],"policy":{"allow":["*"]},` +
		`"tool_options":{"workers/*":{"timeout":2592000}}}`,
}

// awaiting leaves many runs awaiting a result. It compares the node with itself after a fifth as many runs that
// ended, so that the store's caches, which any writes fill, are not taken for the cost of waiting.
func awaiting(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 1)
	if err != nil {
		return err
	}
	var deferring atomic.Bool
	var calls atomic.Int64
	stop, err := r.serveTool(ctx, func(context.Context, struct{}) (string, error) {
		if calls.Add(1); deferring.Load() {
			return "", client.ErrDeferred
		}
		return answer, nil
	})
	defer stop()
	if err != nil {
		return err
	}
	runs, agents := b.count(100_000), 0
	// measure starts a run of each of that many new agents, and waits until they all sleep.
	measure := func(w work, count int) (usage, error) {
		group := newGroup()
		if err := r.each(ctx, count, func(c *conn, i int) error {
			if err := w.define(c, agentPath(group, i)); err != nil {
				return err
			}
			_, err := c.do("POST", agentPath(group, i)+"/messages", `{"content":"/call workers__act {}"}`)
			return err
		}); err != nil {
			return usage{}, err
		}
		agents += count
		if err := r.awaitNodes(ctx, "the runs to sleep", func(view protocol.Nodes) bool {
			return view.Asleep >= agents && view.Running == 0 && calls.Load() == int64(agents)
		}); err != nil {
			return usage{}, err
		}
		return r.usage()
	}
	before, err := measure(endsAndSleeps, max(runs/5, 1))
	if err != nil {
		return err
	}
	deferring.Store(true)
	held, err := measure(defersForDays, runs)
	if err == nil {
		b.print(line{what: "Memory of the node before", value: mebibytes(before.largest)})
		b.print(line{
			what:  fmt.Sprintf("Memory that %d runs awaiting a result add to a node", runs),
			value: mebibytes(held.largest - before.largest), target: "under 64 MiB",
		})
	}
	return err
}

// endsAndSleeps calls the same tool, and stays awake afterwards for as long as a run that awaits does.
var endsAndSleeps = work{
	definition: `{"model":"test:echo","tools":["workers/*"],"policy":{"allow":["*"]},"idle_timeout":2}`,
}
