package main

import "context"

func turns(ctx context.Context, b *bench) error {
	r, err := b.startSweeping(ctx, 3)
	if err != nil {
		return err
	}
	got, err := r.medians(ctx, plain, fullLoad)
	if err != nil {
		return err
	}
	b.print(got.line("Plain turns, 64 clients", "10× the peer's rate"))
	balanced := plain
	balanced.balanced = true
	if got, err = r.medians(ctx, balanced, fullLoad); err != nil {
		return err
	}
	b.print(got.line("The same, with each turn sent to the next node", ""))
	u, err := r.usage()
	if err == nil {
		b.print(line{what: "Memory of the largest node afterwards", value: mebibytes(u.largest)})
	}
	return err
}

// echo takes turns with the model in the node, which leaves only the cluster's own work.
func echo(ctx context.Context, b *bench) error {
	r, err := b.startSweeping(ctx, 3)
	if err != nil {
		return err
	}
	got, err := r.medians(ctx, echoed, fullLoad)
	if err == nil {
		b.print(got.line("Turns with test:echo, 64 clients", "8× the peer's rate"))
	}
	return err
}
