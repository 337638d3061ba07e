// Package beat has a process's periodic work fall due at the same moments. Waking a process that sleeps costs far
// more than most of that work does.
//
// It is internal to Wardrik and may change in any release.
package beat

import "time"

// Interval is the time between two beats.
const Interval = 100 * time.Millisecond

var origin = time.Now()

// Next returns how long work that repeats every period should wait. That is never longer than the period.
func Next(period time.Duration) time.Duration { return next(time.Since(origin), period) }

func next(now, period time.Duration) time.Duration {
	if period < Interval {
		return period
	}
	period = period.Truncate(Interval)
	return period - now%period
}
