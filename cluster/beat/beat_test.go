package beat

import (
	"testing"
	"time"
)

func TestWorkFallsDueOnABeatAndWithinItsPeriod(t *testing.T) {
	for _, period := range []time.Duration{Interval, 250 * time.Millisecond, time.Second, time.Minute} {
		for now := time.Duration(0); now < 3*time.Second; now += 25 * time.Millisecond {
			if wait := next(now, period); wait <= 0 || wait > period || (now+wait)%Interval != 0 {
				t.Fatalf("at %v, work of every %v waits %v", now, period, wait)
			}
		}
	}
	if wait := next(time.Second+1, time.Millisecond); wait != time.Millisecond {
		t.Fatalf("work of every millisecond waits %v", wait)
	}
}
