package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// line is one figure of the table. What is zero is left blank.
type line struct {
	what, value string
	spread
	cpu    time.Duration // of all nodes together, for each turn or agent
	target string
}

// spread is the middle and the tail of some times.
type spread struct{ p50, p99 time.Duration }

const lineFormat = "%-9s %-52s %14s %9s %9s %9s  %s\n"

func printHeading() {
	fmt.Printf(lineFormat, "ROW", "MEASURE", "VALUE", "P50", "P99", "CPU EACH", "TARGET")
}

// print shows a line at once, because the next may be minutes away.
func (b *bench) print(l line) {
	fmt.Printf(lineFormat, b.row, l.what, l.value, span(l.p50), span(l.p99), span(l.cpu), l.target)
}

func span(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < time.Second:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func ratio[T ~int64 | ~float64](of, to T) string {
	return fmt.Sprintf("%.2f×", float64(of)/float64(to))
}

// spreadOf sorts times, of which there must be some.
func spreadOf(times []time.Duration) spread {
	slices.Sort(times)
	return spread{p50: times[len(times)/2], p99: times[len(times)*99/100]}
}

func median[T any, V cmp.Ordered](items []T, of func(T) V) V {
	var values []V
	for _, item := range items {
		values = append(values, of(item))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// sample times do, n times in a row.
func sample(n int, do func(i int) error) (spread, error) {
	times := make([]time.Duration, n)
	for i := range times {
		began := time.Now()
		if err := do(i); err != nil {
			return spread{}, err
		}
		times[i] = time.Since(began)
	}
	return spreadOf(times), nil
}
