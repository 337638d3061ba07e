package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// rollout compares giving a new version to a million sleeping agents with giving it to ten.
func rollout(ctx context.Context, b *bench) error {
	const few = 10
	many := b.count(1_000_000)
	small, err := b.measureRollouts(ctx, few)
	if err != nil {
		return err
	}
	large, err := b.measureRollouts(ctx, many)
	if err != nil {
		return err
	}
	b.print(line{what: fmt.Sprintf("A rollout to %d sleeping agents", few), spread: small})
	b.print(line{
		what: fmt.Sprintf("A rollout to %d sleeping agents", many), value: ratio(large.p50, small.p50), spread: large,
		target: "at most 3×",
	})
	return nil
}

// measureRollouts goes back and forth between two versions.
func (b *bench) measureRollouts(ctx context.Context, agents int) (spread, error) {
	r, err := b.startWithSleepers(ctx, agents)
	if err != nil {
		return spread{}, err
	}
	defer r.close()
	c := r.connect(ctx, 0)
	defer c.close()
	times, err := sample(201, func(i int) error {
		_, err := c.do("PUT", "/v1/templates/"+sleepersTemplate+"/rollout", fmt.Sprintf(`{"version":%d}`, 1+i%2))
		return err
	})
	if err != nil {
		return spread{}, err
	}
	if err := plain.turn(c, agentPath(sleepers, 0), 2); err != nil {
		return spread{}, err
	}
	first := protocol.Target{Agent: protocol.AgentID(strings.TrimPrefix(agentPath(sleepers, 0), "/v1/agents/"))}
	got, err := r.admin.Runs(ctx, first, protocol.PageBack{})
	if err == nil && !slices.ContainsFunc(got.Runs, func(run protocol.Run) bool { return run.Template.Version == 1 }) {
		err = fmt.Errorf("%s did not get the version of the last rollout", first.Agent)
	}
	return times, err
}
