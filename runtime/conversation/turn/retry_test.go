package turn

import (
	"testing"
	"time"
)

func TestARetryDoesNotWaitForAClockThatWentBack(t *testing.T) {
	set := time.Unix(1e9, 0)
	retry := &Retry{Since: set, At: set.Add(time.Second)}
	for name, run := range map[string]*Run{"model": {Retry: retry}, "tool": {Calls: []Call{{Retry: retry}}}} {
		state := State{Run: run}
		if due := state.Due(set.Add(-time.Millisecond), false); !due.Equal(retry.At) {
			t.Errorf("%s: due at %v, want the end of its pause", name, due)
		}
		if now := set.Add(-time.Hour); !state.Due(now, false).Equal(now) {
			t.Errorf("%s: waits for the hour that the clock lost", name)
		}
	}
}
