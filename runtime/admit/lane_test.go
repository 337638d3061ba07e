package admit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

func roomyControl() *Control { return New(limitsFor(math.MaxInt64, 1<<20)) }

func TestOrgsTakeTurnsInALaneHoweverMuchEachHasWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lane := newLane(1, 1, nil)
		leave, _ := lane.TryEnter("first", 1)
		var order []string
		var waiting sync.WaitGroup
		for _, org := range []string{"flood", "flood", "flood", "quiet"} {
			waiting.Go(func() {
				leave, _ := lane.Enter(t.Context(), org, 1)
				order = append(order, org)
				leave()
			})
			synctest.Wait()
		}
		leave()
		waiting.Wait()
		if !slices.Equal(order, []string{"flood", "quiet", "flood", "flood"}) || len(lane.orgs) > 0 {
			t.Errorf("the order was %v, and %d orgs are remembered", order, len(lane.orgs))
		}
	})
}

func TestTheLogIsSharedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := roomyControl()
		enter := func(org string, bytes int) error {
			_, err := c.EnterLog(t.Context(), org, bytes)
			return err
		}
		if err := enter("flood", 20<<20); err != nil {
			t.Errorf("a write larger than a share, alone: %v", err)
		}
		if err := enter("flood", smallWrite+1); protocol.TypeOf(err) != protocol.Unavailable {
			t.Errorf("a large write beyond the share: %v", err)
		}
		if err := errors.Join(enter("flood", smallWrite), enter("quiet", 1<<20)); err != nil {
			t.Errorf("a small write, and another org's: %v", err)
		}
	})
}

// The clock is synctest's, so the figures are exact.
func TestAnOrgGetsAQuarterOfTheTimeOnlyWhileOthersWork(t *testing.T) {
	for contended, want := range map[bool]time.Duration{false: 11 * timeSlice, true: 41 * timeSlice} {
		synctest.Test(t, func(t *testing.T) {
			c := roomyControl()
			c.Cores = newLane(1, 1, func(string) bool { return contended })
			pacer, began := c.Pace("flood"), time.Now()
			for range 11 {
				if err := pacer.Proceed(t.Context()); err != nil {
					t.Fatal(err)
				}
				time.Sleep(timeSlice)
			}
			pacer.Pause()
			if took := time.Since(began); took != want || pacer.Spent() != 11*timeSlice {
				t.Errorf("contended %v: %v of work took %v", contended, pacer.Spent(), took)
			}
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if pacer.Proceed(ctx) == nil || c.Cores.Used() != 0 {
				t.Error("it went on after a cancel")
			}
		})
	}
}

func TestAReadingThatWaitsKeepsNoCoreFromOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := roomyControl(), time.Now()
		c.Cores = newLane(1, 1, nil)
		waiting, other := c.PaceReading("slow"), c.Pace("other")
		for _, pacer := range []*Pacer{waiting, other} {
			if err := pacer.Proceed(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		waiting.Pause()
		if waited := time.Since(began); waited != longestRead || c.Cores.Used() != 1 {
			t.Errorf("the other waited %v, and %d cores are in use", waited, c.Cores.Used())
		}
	})
}

func TestAnOrgsQuarterOfTheLogIsDividedBetweenTheNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes, held = 3, 10 * time.Millisecond
		c, began := roomyControl(), time.Now()
		c.Contended, c.Nodes = func(string) bool { return true }, func() int { return nodes }
		for range 2 {
			leave, err := c.EnterLog(t.Context(), "flood", logBytesPerOrg)
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(held)
			leave()
		}
		if period := time.Since(began) - held; period != 4*nodes*held {
			t.Errorf("a node lets the org use the log for %v in each %v", held, period)
		}
	})
}

func TestNoTokenOrOrgTakesAllSockets(t *testing.T) {
	c := roomyControl()
	var releases []func()
	takeAll := func(org, token string) (taken int) {
		for ; ; taken++ {
			release, err := c.TakeSocket(org, token)
			if err != nil {
				return taken
			}
			releases = append(releases, release)
		}
	}
	got := fmt.Sprint(takeAll("flood", "a"), takeAll("flood", "b"), takeAll("flood", "c"), takeAll("quiet", "d"))
	for _, release := range releases {
		release()
	}
	if got != "512 308 0 164" || c.Sockets.Used() != 0 || c.socketsByToken.Used() != 0 {
		t.Errorf("the tokens took %s", got)
	}
}
