package main

import (
	"context"
	"fmt"
)

// steady looks for false failovers under a long full load.
func steady(ctx context.Context, b *bench) error {
	r, err := b.startSweeping(ctx, 3)
	if err != nil {
		return err
	}
	var got result
	seen, err := r.upsetsDuring(ctx, func() error {
		return r.profiled(ctx, func() (err error) {
			got, err = r.load(ctx, plain, fullLoad, after(b.steadyFor))
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("%w, after %+v", err, seen)
	}
	u, err := r.usage()
	if err != nil {
		return err
	}
	b.print(got.line(fmt.Sprintf("Plain turns, 64 clients, for %v", b.steadyFor), ""))
	b.print(line{what: "The most memory that a node had", value: mebibytes(u.peak)})
	return b.expectCalm(seen)
}

func (b *bench) expectCalm(seen upsets) error {
	b.print(line{
		what:  "Elections seen by the nodes, and fences",
		value: fmt.Sprintf("%.0f and %.0f", seen.elections, seen.fences), target: "none",
	})
	if seen != (upsets{}) {
		return fmt.Errorf("no node died, and yet there were %+v", seen)
	}
	return nil
}
