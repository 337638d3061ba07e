package main

import (
	"bufio"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/wardrikd/wardrik/protocol"
)

// waiting holds many runs in the middle of a model's answer, each with a reader, and then lets them all finish.
func waiting(ctx context.Context, b *bench) error {
	var holding atomic.Bool
	release := make(chan struct{})
	p, err := b.newProvider(func(send func(string), done <-chan struct{}) {
		send(answer)
		if holding.Load() {
			select {
			case <-release:
			case <-done:
			}
		}
	})
	if err != nil {
		return err
	}
	defer p.close()
	r, err := b.start(ctx, 3, p.env...)
	if err != nil {
		return err
	}
	// Only a few turns, so that the heap which the runs will fill is not counted as there before.
	if _, err := r.load(ctx, remote, len(r.Nodes), after(0)); err != nil {
		return err
	}
	before, err := r.usage()
	if err != nil {
		return err
	}

	holding.Store(true)
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	group, readers := newGroup(), make([]*bufio.Scanner, b.count(10_000))
	var held usage
	if err := r.profiled(ctx, func() (err error) {
		if err = r.each(ctx, len(readers), func(c *conn, i int) (err error) {
			readers[i], err = beginRun(c, r.connect(ctx, i), agentPath(group, i))
			return err
		}); err == nil {
			held, err = r.usage()
		}
		return err
	}); err != nil {
		return err
	}
	b.print(line{
		what:   fmt.Sprintf("Memory for each of %d runs with a reader", len(readers)),
		value:  fmt.Sprintf("%.0f KiB", float64(held.total-before.total)/1024/float64(len(readers))),
		target: "under 150 KiB, over all nodes",
	})

	spent, err := r.costOf(func() (err error) {
		close(release)
		for i := 0; i < len(readers) && err == nil; i++ {
			err = awaitLine(readers[i], string(protocol.EventRunCompleted))
		}
		return err
	})
	if err == nil {
		b.print(line{
			what: "The model ends, and every reader has seen it", value: span(spent.elapsed),
			cpu: spent.cpuEach(len(readers)),
		})
	}
	return err
}

// beginRun starts a new agent's run, and returns once its reader has had the first token.
func beginRun(c, reader *conn, agent string) (*bufio.Scanner, error) {
	if err := remote.define(c, agent); err != nil {
		return nil, err
	}
	reader.retriesOverload = true
	stream, err := reader.follow(agent + "/events")
	if err != nil {
		return nil, err
	}
	if _, err := c.do("POST", agent+"/messages", `{"id":"m1","content":"`+answer+`"}`); err != nil {
		return nil, err
	}
	return stream, awaitLine(stream, string(protocol.EventMessageDelta))
}
