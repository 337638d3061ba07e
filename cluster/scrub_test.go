package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAScrubSlowsWhileItsNodeIsBusy(t *testing.T) {
	for _, c := range []struct {
		what     string
		commits  time.Duration // a second
		busyRate time.Duration
		want     time.Duration
	}{
		{"a calm node's scrub", 100, busyScrubRate, time.Second},
		{"a busy node's scrub", 1000, busyScrubRate, 8 * time.Second},
		{"a busy node's hash", 1000, scrubRate, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := &Node{ctx: t.Context()}
			go func() {
				for sleep(n.ctx, time.Second/c.commits, nil) {
					n.counters.applied.Add(1)
				}
			}()
			began := time.Now()
			if err := n.pace(c.busyRate)(16 << 20); err != nil {
				t.Fatal(err)
			}
			if took := time.Since(began); took != c.want {
				t.Errorf("%s of 16 MiB takes %v of simulated time, want %v", c.what, took, c.want)
			}
		})
	}
}
