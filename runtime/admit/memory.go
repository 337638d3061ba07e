package admit

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/protocol"
)

// The shares of the memory cap at which a node puts idle conversations to sleep, refuses the org with
// most conversations awake, and refuses all. The rest of the cap is for garbage and for accepted work.
const (
	crowdedAt = 0.5
	tightAt   = 0.65
	fullAt    = 0.8
)

const (
	weighInterval = 100 * time.Millisecond
	// collectInterval is how stale a figure may be while it refuses work. A node that refuses all makes little garbage.
	collectInterval = 2 * time.Second
)

// memoryPressure is a shortage of memory, and whom it refuses.
type memoryPressure struct {
	tight, full bool
	heaviest    string
}

// CheckMemory refuses an org's new work while memory is short.
func (c *Control) CheckMemory(org string) error {
	if s := c.pressure.Load(); s != nil && (s.full || s.tight && s.heaviest == org) {
		return protocol.Errorf(protocol.Unavailable,
			"the node is overloaded: it is short of memory until some runs end; try again shortly")
	}
	return nil
}

// WatchMemory weighs what the process holds against its cap until ctx ends, and calls crowded each time that the
// node becomes so, by weight or by count. Counts alone cannot bound memory, because histories differ in size.
func (c *Control) WatchMemory(ctx context.Context, crowded func()) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	cycles, collected := uint64(0), time.Now()
	for wasHalfUsed := false; ; {
		select {
		case <-time.After(beat.Next(weighInterval)):
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		halfUsed := c.Awake.HalfUsed()
		if c.weigh(samples[0].Value.Uint64()+samples[1].Value.Uint64()) || halfUsed && !wasHalfUsed {
			crowded()
		}
		wasHalfUsed = halfUsed
		if now := samples[2].Value.Uint64(); now != cycles {
			cycles, collected = now, time.Now()
		} else if s := c.pressure.Load(); s != nil && (s.tight || s.full) && time.Since(collected) > collectInterval {
			runtime.GC()
		}
	}
}

// weigh reports whether memory has just become short.
func (c *Control) weigh(held uint64) bool {
	share := float64(held) / float64(c.memoryCap)
	if share < crowdedAt {
		c.pressure.Store(nil)
		return false
	}
	heaviest, found := c.Awake.heaviest()
	return c.pressure.Swap(&memoryPressure{
		tight: found && share >= tightAt, full: share >= fullAt, heaviest: heaviest,
	}) == nil
}
