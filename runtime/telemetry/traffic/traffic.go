// Package traffic remembers a node's recent turns and spend, in memory, for charts.
//
// It is internal to Wardrik and may change in any release.
package traffic

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

const (
	intervalSeconds = 15
	intervals       = 120
	// growth is the ratio between one class of durations and the next.
	growth = 1.2
)

// Slot is one node's work in one interval. Nodes send it to each other.
type Slot struct {
	// Number counts intervals from the Unix epoch.
	Number   int64 `json:"number"`
	Turns    int64 `json:"turns"`
	Failed   int64 `json:"failed"`
	Tokens   int64 `json:"tokens"`
	MicroUSD int64 `json:"micro_usd"`
	// Durations counts turns by class, so that nodes' percentiles can be joined.
	Durations map[int]int64 `json:"durations"`
}

// Recorder holds a node's slots. The zero value is ready.
type Recorder struct {
	mu    sync.Mutex
	slots [intervals]Slot
}

// Record adds what a committed step ended and spent.
func (r *Recorder) Record(now time.Time, ended []turn.Ended, spend turn.Spend) {
	if len(ended) == 0 && spend == (turn.Spend{}) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	number := now.Unix() / intervalSeconds
	slot := &r.slots[number%intervals]
	if slot.Number != number {
		*slot = Slot{Number: number, Durations: map[int]int64{}}
	}
	slot.Tokens += spend.Tokens
	slot.MicroUSD += spend.MicroUSD
	for _, end := range ended {
		slot.Turns++
		if end.Record.Status == protocol.RunFailed {
			slot.Failed++
		}
		if ms := end.Record.DurationMS; ms != nil {
			slot.Durations[int(math.Round(math.Log(float64(max(*ms, 1)))/math.Log(growth)))]++
		}
	}
}

// Slots returns a copy of those that have been used.
func (r *Recorder) Slots() (slots []Slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, slot := range r.slots {
		if slot.Number != 0 {
			slot.Durations = maps.Clone(slot.Durations)
			slots = append(slots, slot)
		}
	}
	return slots
}

// Join sums any nodes' slots into a point for each interval up to now.
func Join(now time.Time, slots []Slot) protocol.Traffic {
	first := now.Unix()/intervalSeconds - intervals + 1
	traffic := protocol.Traffic{Interval: intervalSeconds}
	for number := first; number < first+intervals; number++ {
		point := protocol.TrafficPoint{At: time.Unix(number*intervalSeconds, 0).UTC()}
		durations := map[int]int64{}
		var microUSD int64
		for _, slot := range slots {
			if slot.Number != number {
				continue
			}
			point.Turns += slot.Turns
			point.Failed += slot.Failed
			point.Spent.Tokens += slot.Tokens
			microUSD += slot.MicroUSD
			for class, count := range slot.Durations {
				durations[class] += count
			}
		}
		point.Spent.USD = float64(microUSD) / 1e6
		point.MedianMS, point.P95MS = percentile(durations, 50), percentile(durations, 95)
		traffic.Points = append(traffic.Points, point)
	}
	return traffic
}

func percentile(durations map[int]int64, percent int64) int64 {
	var all, seen int64
	for _, count := range durations {
		all += count
	}
	for _, class := range slices.Sorted(maps.Keys(durations)) {
		if seen += durations[class]; seen*100 >= all*percent {
			return int64(math.Round(math.Pow(growth, float64(class))))
		}
	}
	return 0
}
