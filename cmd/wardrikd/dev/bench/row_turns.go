package main

import "context"

func turns(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3)
	if err != nil {
		return err
	}
	got, err := r.medians(ctx, plain, fullLoad)
	if err != nil {
		return err
	}
	b.print(got.line("Plain turns, 64 clients", "5× the peer's rate"))
	u, err := r.usage()
	if err == nil {
		b.print(line{what: "Memory of the largest node afterwards", value: mebibytes(u.largest)})
	}
	return err
}
