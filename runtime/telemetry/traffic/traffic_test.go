package traffic

import (
	"slices"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

func ended(status protocol.RunStatus, ms int64) []turn.Ended {
	return []turn.Ended{{Record: turn.Record{Run: protocol.Run{Status: status, DurationMS: &ms}}}}
}

func TestNodesJoinAndOldWorkIsForgotten(t *testing.T) {
	now := time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC)
	var quick, slow, stale Recorder
	stale.Record(now.Add(-30*time.Minute), ended(protocol.RunCompleted, 1), turn.Spend{})
	quick.Record(now.Add(-30*time.Minute), ended(protocol.RunCompleted, 1), turn.Spend{})
	for range 9 {
		quick.Record(now, ended(protocol.RunCompleted, 100), turn.Spend{Tokens: 10, MicroUSD: 100_000})
	}
	slow.Record(now, ended(protocol.RunFailed, 5000), turn.Spend{})

	points := Join(now, slices.Concat(quick.Slots(), slow.Slots(), stale.Slots())).Points
	last := points[len(points)-1]
	if !last.At.Equal(now) || last.Turns != 10 || last.Failed != 1 || last.Spent != (protocol.Spend{Tokens: 90, USD: 0.9}) {
		t.Errorf("the last point is %+v", last)
	}
	if last.MedianMS < 90 || last.MedianMS > 110 || last.P95MS < 4500 || last.P95MS > 5500 {
		t.Errorf("the percentiles are %d and %d", last.MedianMS, last.P95MS)
	}
	if slices.ContainsFunc(points[:len(points)-1], func(p protocol.TrafficPoint) bool { return p.Turns != 0 }) {
		t.Error("a turn of half an hour ago is still counted")
	}
}
