package admit

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// takeAll has the orgs take in turn until each is refused, and returns what each got.
func takeAll(q *Quota, orgs ...string) []int {
	got := make([]int, len(orgs))
	for more := true; more; {
		more = false
		for i, org := range orgs {
			if q.Take(org, 1) == nil {
				got[i], more = got[i]+1, true
			}
		}
	}
	return got
}

func TestFloodsLeaveRoomInAQuota(t *testing.T) {
	q := NewQuota("things", 1000)
	for _, c := range []struct {
		org  string
		want int
	}{{"first", 800}, {"second", 160}, {"third", 32}} {
		if got := takeAll(q, c.org)[0]; got != c.want {
			t.Errorf("%s got %d, want %d", c.org, got, c.want)
		}
	}
	if err := q.Take("first", 1); protocol.TypeOf(err) != protocol.Unavailable {
		t.Errorf("a refusal is %v", err)
	}
	q.Release("first", 800)
	q.Release("second", 160)
	q.Release("third", 32)
	if q.Used() != 0 || len(q.held) != 0 {
		t.Errorf("after all was released, %d is used, by %v", q.Used(), q.held)
	}
	if got := takeAll(q, "a", "b", "c", "d"); !slices.Equal(got, []int{236, 236, 235, 235}) {
		t.Errorf("four floods at once got %v", got)
	}
	q.Force("a", 500)
	if q.Used() != 1442 || q.Take("quiet", 1) == nil {
		t.Errorf("an overdrawn quota has %d used, or still gives", q.Used())
	}
}

// crowd is callers at a gate, in a bubble.
type crowd struct {
	*Gate
	entered, refused chan string
}

func newCrowd(size int) crowd {
	return crowd{NewGate("things", size, time.Second), make(chan string, 100), make(chan string, 100)}
}

// arrive has each org come once, in order.
func (c crowd) arrive(orgs ...string) {
	for _, org := range orgs {
		go func() {
			if err := c.Enter(context.Background(), org); err == nil {
				c.entered <- org
			} else if protocol.TypeOf(err) == protocol.Unavailable {
				c.refused <- org
			}
		}()
		synctest.Wait()
	}
}

func expect(t *testing.T, from chan string, want ...string) {
	t.Helper()
	synctest.Wait()
	var got []string
	for len(from) > 0 {
		got = append(got, <-from)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAGateFavoursTheOrgWithFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(4)
		c.arrive("flood", "flood", "flood", "flood", "flood", "flood", "a")
		expect(t, c.entered, "flood", "flood", "flood", "a")
		c.Leave("a")
		expect(t, c.entered) // the flood has its three quarters

		c.arrive("a", "a", "b", "c")
		expect(t, c.entered, "a")
		for _, next := range []string{"b", "c", "flood", "flood", "flood"} {
			c.Leave("flood")
			expect(t, c.entered, next)
		}
		c.Leave("b")
		expect(t, c.entered, "a")
		for _, org := range []string{"a", "a", "c", "flood"} {
			c.Leave(org)
		}
		if c.used != 0 || len(c.held)+len(c.waiting) != 0 {
			t.Errorf("an empty gate has %d places used, %v held and %v waiting", c.used, c.held, c.waiting)
		}
	})
}

func TestAGateKeepsToWhatGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate("things", 256, time.Minute)
		// serve has a queue at the gate, and lets one piece of work end at each interval, for ten seconds.
		serve := func(interval time.Duration) (underWay int) {
			for range 10 * time.Second / interval {
				for g.waiting["flood"] == nil || g.waiting["flood"].Len() < 2 {
					g.join("flood")
				}
				time.Sleep(interval)
				g.Leave("flood")
			}
			return g.used
		}
		for _, c := range []struct {
			interval    time.Duration
			least, most int
		}{{
			100 * time.Microsecond, 192, 192,
		}, {2500 * time.Microsecond, 74, 76}, {50 * time.Millisecond, 24, 24}, {100 * time.Microsecond, 192, 192}} {
			if got := serve(c.interval); got < c.least || got > c.most {
				t.Errorf("with one ending each %v, %d are under way, want %d to %d", c.interval, got, c.least, c.most)
			}
		}
	})
}

func TestAWaitAtAGateEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(1)
		c.arrive("in", "late")
		expect(t, c.entered, "in")
		time.Sleep(time.Second - 1)
		expect(t, c.refused)
		time.Sleep(time.Nanosecond)
		expect(t, c.refused, "late")

		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if err := c.Enter(gone, "gone"); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller who had gone got %v", err)
		}
		c.Leave("in")
		c.arrive("next")
		expect(t, c.entered, "next")
	})
}

func TestAPlaceThatComesAsTheWaitEndsIsNotLost(t *testing.T) {
	g := NewGate("things", 1, time.Second)
	g.join("in")
	place := g.join("late")
	g.Leave("in")
	if g.withdraw("late", place) || g.held["late"] != 1 {
		t.Errorf("the place was given up, and %v are held", g.held)
	}
}

func TestShortMemoryRefusesTheHeaviestOrgFirst(t *testing.T) {
	c := New(Limits{Memory: 100, Awake: 1000})
	c.Awake.Force("flood", 50)
	c.Awake.Force("quiet", 2)
	for _, step := range []struct {
		held                        uint64
		news, crowded, flood, quiet bool
	}{
		{held: 49, flood: true, quiet: true},
		{held: 50, news: true, crowded: true, flood: true, quiet: true},
		{held: 65, crowded: true, quiet: true},
		{held: 80, crowded: true},
		{held: 10, flood: true, quiet: true},
	} {
		got := step
		got.news, got.crowded = c.weigh(step.held), c.Crowded()
		got.flood, got.quiet = c.CheckMemory("flood") == nil, c.CheckMemory("quiet") == nil
		if got != step {
			t.Errorf("got %+v, want %+v", got, step)
		}
	}
}

func TestMemoryIsWatched(t *testing.T) {
	limits := limitsFor(1, 1024)
	c := New(limits)
	ctx, cancel := context.WithCancel(t.Context())
	c.WatchMemory(ctx, cancel)
	if c.CheckMemory("any") == nil {
		t.Error("a process that is far above its cap takes work")
	}

	c = New(limitsFor(math.MaxInt64, 1024))
	takeAll(c.Awake, "acme")
	ctx, cancel = context.WithCancel(t.Context())
	c.WatchMemory(ctx, cancel)
	if !c.Crowded() || c.CheckMemory("any") != nil {
		t.Error("a process with no cap and many conversations should be crowded, and not short of memory")
	}
}

func TestOneOrgCanHaveTenThousandRunsWithReadersOnANode(t *testing.T) {
	for _, memory := range []int64{math.MaxInt64, 2 << 30} {
		c := New(limitsFor(memory, 20_000))
		if readers, runs := takeAll(c.Requests, "acme")[0], takeAll(c.Awake, "acme")[0]; min(readers, runs) < 10_000 {
			t.Errorf("a cap of %d admits %d readers and %d runs", memory, readers, runs)
		}
	}
	if small := limitsFor(1, 1); small.BodyBytes*maxHeldPerFree/(maxHeldPerFree+1) < protocol.MaxBodyBytes ||
		small.Requests >= small.Connections {
		t.Errorf("the smallest limits are %+v", small)
	}
}
