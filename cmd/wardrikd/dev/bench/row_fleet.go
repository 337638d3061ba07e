package main

import (
	"context"
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
)

// fleet compares a turn on a template under a shared budget with a plain one.
func fleet(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	// The cap is never reached, but each call reserves and is judged all the same.
	budget := protocol.Policy{Budget: &protocol.Budget{Tokens: new(int64(1e15))}}
	settings := protocol.Settings{Imposed: []protocol.Imposed{
		{Policy: budget, Resources: []string{"fleet/*"}, Shared: true},
	}}
	if _, err := r.admin.PutSettings(ctx, settings, ""); err != nil {
		return err
	}
	base := protocol.Definition{Model: instantModel, Instructions: "For {{who}}."}
	if _, err := r.admin.PutTemplate(ctx, "fleet/base", base, false); err != nil {
		return err
	}
	member := work{definition: `{"template":"fleet/base","vars":{"who":"all"}}`, content: answer, org: "fleet"}
	for _, clients := range []int{1, fullLoad} {
		alone, shared, err := r.alternate(ctx, plain, member, clients)
		if err != nil {
			return err
		}
		b.print(line{what: fmt.Sprintf("Plain turns, %d at once", clients), spread: alone.spread, cpu: alone.cpu})
		b.print(line{
			what:  fmt.Sprintf("On a template under a shared budget, %d at once", clients),
			value: ratio(shared.p50, alone.p50), spread: shared.spread, cpu: shared.cpu, target: "at most 1.2×",
		})
	}
	return nil
}

// alternate takes short runs of two kinds of work in turn, so that a cluster that slows as it fills favours neither.
func (r *rig) alternate(ctx context.Context, first, second work, clients int) (_, _ result, err error) {
	var runs [2][]result
	for i := range 2 * 2 * r.bench.repeats {
		got, err := r.glance(ctx, []work{first, second}[i%2], clients)
		if err != nil {
			return result{}, result{}, err
		}
		runs[i%2] = append(runs[i%2], got)
	}
	return medianOf(runs[0]), medianOf(runs[1]), nil
}
