package admit

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

// largeRows has a row at every key that makes a reading long.
type largeRows struct{ fsm.Reader }

func (largeRows) Get(string) (fsm.Row, error) {
	return fsm.Row{Value: make([]byte, unpacedBytes), Revision: 1}, nil
}

func TestARequestWithAShareOfItsOwnReadsPastItsOrgsFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := roomyControl()
		c.Cores = newLane(2, 1, nil)
		if _, err := c.Cores.Enter(t.Context(), "flood", 1); err != nil {
			t.Fatal(err)
		}
		for share, want := range map[string]error{"": context.DeadlineExceeded, "flood/vital": nil} {
			ctx, cancel := context.WithTimeout(WithReadTerms(t.Context(), ReadTerms{Org: share}), time.Hour)
			paced, done := c.PaceRows(ctx, "flood", largeRows{})
			if _, err := paced.Get("any"); !errors.Is(err, want) {
				t.Errorf("on the share %q: got %v, want %v", share, err, want)
			}
			done()
			cancel()
		}
	})
}
