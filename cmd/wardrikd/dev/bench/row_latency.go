package main

import "context"

func latency(ctx context.Context, b *bench) error {
	r, err := b.startSweeping(ctx, 3)
	if err != nil {
		return err
	}
	got, err := r.medians(ctx, plain, 1)
	if err == nil {
		b.print(got.line("Plain turns, one client", "0.3× the peer's p50"))
	}
	return err
}
