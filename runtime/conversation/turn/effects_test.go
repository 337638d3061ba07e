package turn_test

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// A step that is due and changes nothing would have its owner spin.
func TestACallOnFilesIsNotDueWhileAnotherIsInFlight(t *testing.T) {
	now := time.Now()
	state := turn.State{Run: &turn.Run{Calls: []turn.Call{{Name: "files/read", Sent: now}, {Name: "files/write"}}}}
	if due := state.Due(now, false); !due.IsZero() {
		t.Errorf("a step is due at %v", due)
	}
}
