package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	slowReaders = 3
	// slowGap is a slow reader's pause after each line.
	slowGap = 5 * time.Millisecond
)

// five compares five nodes with three, while readers of all events fall ever further behind.
func five(ctx context.Context, b *bench) error {
	var rates []float64
	for _, size := range []int{3, 5} {
		r, err := b.start(ctx, size)
		if err != nil {
			return err
		}
		got, err := r.withSlowReaders(ctx)
		if err != nil {
			return err
		}
		r.close()
		b.print(got.line(fmt.Sprintf("%d nodes, 64 clients, three slow readers", size), ""))
		rates = append(rates, got.rate)
	}
	b.print(line{what: "Five nodes against three", value: ratio(rates[1], rates[0])})
	return nil
}

func (r *rig) withSlowReaders(ctx context.Context) (result, error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var readers errgroup.Group
	for i := range slowReaders {
		stream, err := r.connect(reading, i).follow("/v1/events")
		if err != nil {
			return result{}, err
		}
		readers.Go(func() error {
			for stream.Scan() && pause(reading, slowGap) == nil {
			}
			if reading.Err() == nil {
				return fmt.Errorf("a slow reader's stream ended (error: %w)", stream.Err())
			}
			return nil
		})
	}
	got, err := r.medians(ctx, plain, fullLoad)
	stop()
	return got, cmp.Or(err, readers.Wait())
}
