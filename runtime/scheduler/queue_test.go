package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

func TestALaneOffersEachDueRowOnceAtATimeAndSurvivesAPanic(t *testing.T) {
	const queue = rows.Queue("test")
	db := rowstest.New(t)
	db.Write(func(tx *rows.Tx) {
		for _, subject := range []string{"panics", "slow"} {
			tx.Put(queue.At(db.Time.Add(-time.Second), subject), nil)
		}
		tx.Put(queue.At(db.Time.Add(time.Second), "later"), nil)
	})
	var mu sync.Mutex
	offers := map[string]int{}
	release := make(chan struct{})
	l := &lane{store: db.Store, queue: queue, log: slog.New(slog.DiscardHandler), slots: make(chan struct{}, 4)}
	l.handle = func(_ context.Context, _, subject string) {
		mu.Lock()
		offers[subject]++
		mu.Unlock()
		if subject == "panics" {
			panic("in a handler")
		}
		<-release
	}
	due := fsm.Range{From: queue.All().From, To: queue.At(db.Time, "")}

	l.pass(t.Context(), due)
	l.pass(t.Context(), due)
	close(release)
	l.acting.Wait()
	if offers["slow"] != 1 || offers["later"] != 0 {
		t.Errorf("the offers are %v, want one of the slow row and none of the later one", offers)
	}

	clear(offers)
	l.pass(t.Context(), due)
	l.acting.Wait()
	if want := map[string]int{"panics": 1, "slow": 1}; !maps.Equal(offers, want) {
		t.Errorf("the rows that were left are offered %v, want %v", offers, want)
	}
}
