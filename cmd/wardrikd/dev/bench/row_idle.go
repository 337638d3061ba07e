package main

import "context"

// idle measures a new cluster that has been left alone for the length of a run.
func idle(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	spent, err := r.costOf(func() error { return pause(ctx, b.runFor) })
	if err != nil {
		return err
	}
	u, err := r.usage()
	if err != nil {
		return err
	}
	b.print(line{what: "Memory of the largest idle node", value: mebibytes(u.largest), target: "0.25× the peer"})
	b.print(line{what: "CPU of three idle nodes, in cores", value: ratio(spent.cpu, spent.elapsed)})
	return r.profiled(ctx, func() error { return nil })
}
