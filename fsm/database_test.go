package fsm

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestTheCacheLeavesRoomUnderAMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, want := range map[int64]int64{math.MaxInt64: 128 << 20, 512 << 20: 128 << 20, 128 << 20: 32 << 20} {
		debug.SetMemoryLimit(limit)
		if got := cacheSize(); got != want {
			t.Errorf("under a limit of %d the cache has %d bytes, want %d", limit, got, want)
		}
	}
}
