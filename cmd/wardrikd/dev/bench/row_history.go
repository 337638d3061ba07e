package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// long never compacts, so that its history is all there. test:echo sends no prompt.
var long = work{definition: `{"model":"test:echo","compaction":false}`, content: answer}

const (
	earlyTurn = 10
	// window is how many turns, up to the one in question, are timed in each conversation.
	window = 9
)

// stage is what the turns at one length of history cost.
type stage struct {
	times []time.Duration
	bytes float64 // that the last of them committed
}

// history compares an early and a late turn of the same conversations.
func history(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	if _, err := r.glance(ctx, echoed, 1); err != nil {
		return err
	}
	lateTurn := max(b.count(1000), 2*earlyTurn)
	var early, late stage
	c, group := r.connect(ctx, 0), newGroup()
	if err := r.profiled(ctx, func() (err error) {
		for i := 0; i < b.repeats && err == nil; i++ {
			agent := agentPath(group, i)
			err = cmp.Or(long.define(c, agent), r.converse(c, agent, 1, earlyTurn, &early),
				r.converse(c, agent, earlyTurn+1, lateTurn, &late))
		}
		return err
	}); err != nil {
		return err
	}
	first, last := spreadOf(early.times), spreadOf(late.times)
	b.print(line{
		what: fmt.Sprintf("Turn %d commits", earlyTurn), value: fmt.Sprintf("%.0f B", early.bytes), spread: first,
	})
	b.print(line{
		what: fmt.Sprintf("Turn %d commits", lateTurn), value: fmt.Sprintf("%.0f B", late.bytes), spread: last,
		target: "the same bytes",
	})
	b.print(line{
		what: "The late turn's time against the early one's", value: ratio(last.p50, first.p50), target: "at most 2×",
	})
	return nil
}

// converse takes an agent through some turns, and adds the last of them to s.
func (r *rig) converse(c *conn, agent string, from, to int, s *stage) error {
	const committed = "wardrik_commit_bytes_total"
	for n := from; n < to; n++ {
		began := time.Now()
		if err := long.turn(c, agent, n); err != nil {
			return err
		}
		if n >= to-window {
			s.times = append(s.times, time.Since(began))
		}
	}
	before, first := r.metric(c.ctx, committed)
	err := long.turn(c, agent, to)
	after, second := r.metric(c.ctx, committed)
	s.bytes = after - before
	return cmp.Or(first, err, second)
}
