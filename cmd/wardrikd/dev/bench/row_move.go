package main

import (
	"bytes"
	"context"
	"fmt"
)

// cautious has a tool that no policy allows, so calling it parks the run.
var cautious = work{definition: `{"model":"test:echo","tools":["workers/*"],"compaction":false}`, content: answer}

// move times live moves of one agent, idle and parked, with a short history and with a long one.
func move(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	stop, err := r.startWorker(ctx)
	defer stop()
	if err != nil {
		return err
	}
	turn, err := r.glance(ctx, plain, 1)
	if err != nil {
		return err
	}
	b.print(turn.line("Plain turns, one client, one short run", ""))

	c, group := r.connect(ctx, 0), newGroup()
	for i, turns := range []int{1, b.count(1000)} {
		agent := agentPath(group, i)
		if err := cautious.define(c, agent); err != nil {
			return err
		}
		if _, err := sample(turns, func(n int) error { return cautious.turn(c, agent, n) }); err != nil {
			return err
		}
		for _, status := range []string{"idle", "parked"} {
			got, err := r.moveAround(c, agent, status)
			if err != nil {
				return err
			}
			b.print(line{
				what:  fmt.Sprintf("Live move, %s, with turns in its history: %d", status, turns),
				value: ratio(got.p50, turn.p50), spread: got, target: "at most 3× a turn",
			})
		}
	}
	return nil
}

// moveAround brings an idle agent to a status, and moves it from node to node.
func (r *rig) moveAround(c *conn, agent, status string) (got spread, err error) {
	if status == "parked" {
		if _, err := c.do("POST", agent+"/reply", `{"content":"`+echoedWithTool.content+`"}`); err != nil {
			return got, err
		}
	}
	moveTo := func(i int) error {
		node := r.Nodes[i%len(r.Nodes)].Name
		summary, err := c.do("POST", agent+"/move", `{"live":true,"node":"`+node+`"}`)
		if err == nil && (!bytes.Contains(summary, []byte(`"node":"`+node+`"`)) ||
			!bytes.Contains(summary, []byte(`"status":"`+status+`"`))) {
			return fmt.Errorf("%s should be %s on %s: %s", agent, status, node, summary)
		}
		return err
	}
	// It may be on the first node already, so that move is not counted.
	if err := moveTo(0); err != nil {
		return got, err
	}
	return sample(r.bench.count(200), func(i int) error { return moveTo(i + 1) })
}
