package cluster

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

func TestTheMarkToKeepUpWithTrailsRecentCommits(t *testing.T) {
	var m recentCommits
	began := time.Now()
	for i, want := range []uint64{0, 0, 1, 1, 3, 3, 5} {
		m.note(began.Add(time.Duration(i)*markInterval/2), fsm.Position(i+1))
		if got := m.older.Load(); got != want {
			t.Errorf("after commit %d the mark is %d, want %d", i+1, got, want)
		}
	}
}
