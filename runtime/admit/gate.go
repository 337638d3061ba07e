package admit

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// targetLatency is how long work should take once it is through a gate. All that is under way
	// is ahead of each cancel and outcome in the log's queue, so this bounds their delay too.
	targetLatency = 250 * time.Millisecond
	// fewestPlaces keeps some batching when all is slow. A gate begins with twice as many.
	fewestPlaces = 32
)

// Gate bounds how much brief work is under way. The rest waits, which absorbs a burst and
// slows a client that never pauses, and is refused when it has waited too long. A place that comes free goes
// to the org with fewest, and no org has more than three quarters, so a quiet one seldom waits at all.
type Gate struct {
	what     string
	largest  int
	patience time.Duration

	mu         sync.Mutex
	size, used int
	held       map[string]int        // by org, of those that hold any
	waiting    map[string]*list.List // of *ticket, by org; none is empty
	tickets    uint64
	// left counts what has ended since a time when some had to wait.
	left  int
	since time.Time
}

type ticket struct {
	number  uint64
	granted chan struct{} // closed under the gate's lock
}

// NewGate names what it paces in its refusals.
func NewGate(what string, largest int, patience time.Duration) *Gate {
	return &Gate{
		what: what, largest: largest, size: min(largest, 2*fewestPlaces), patience: patience,
		held: map[string]int{}, waiting: map[string]*list.List{},
	}
}

func (g *Gate) perOrg() int { return g.size - g.size/4 }

// Enter takes a place for an org. Unless it fails, call Leave.
func (g *Gate) Enter(ctx context.Context, org string) error {
	place := g.join(org)
	if place == nil {
		return nil
	}
	granted := place.Value.(*ticket).granted
	timer := time.NewTimer(g.patience)
	defer timer.Stop()
	select {
	case <-granted:
		return nil
	case <-timer.C:
	case <-ctx.Done():
	}
	switch {
	case !g.withdraw(org, place):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return tooMany(g.what)
}

// join returns nil if there was room. Nobody is passed over, because Leave hands on any place that a waiting org could
// use.
func (g *Gate) join(org string) *list.Element {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.used < g.size && g.held[org] < g.perOrg() {
		g.used++
		g.held[org]++
		return nil
	}
	if len(g.waiting) == 0 && time.Since(g.since) > 2*targetLatency {
		g.left, g.since = 0, time.Now()
	}
	if g.waiting[org] == nil {
		g.waiting[org] = list.New()
	}
	g.tickets++
	return g.waiting[org].PushBack(&ticket{number: g.tickets, granted: make(chan struct{})})
}

// withdraw reports false if the ticket has been granted meanwhile.
func (g *Gate) withdraw(org string, place *list.Element) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-place.Value.(*ticket).granted:
		return false
	default:
		g.dequeue(org, place)
		return true
	}
}

func (g *Gate) dequeue(org string, place *list.Element) {
	queue := g.waiting[org]
	queue.Remove(place)
	if queue.Len() == 0 {
		delete(g.waiting, org)
	}
}

// Leave frees an org's place.
func (g *Gate) Leave(org string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.used--
	g.left++
	g.held[org]--
	if g.held[org] == 0 {
		delete(g.held, org)
	}
	if len(g.waiting) == 0 {
		return
	}
	g.resize()
	for g.used < g.size {
		next, place := g.next()
		if place == nil {
			return
		}
		g.used++
		g.held[next]++
		g.dequeue(next, place)
		close(place.Value.(*ticket).granted)
	}
}

// resize moves the size halfway to the number that get through in targetLatency. By Little's law, each then takes about
// that long.
func (g *Gate) resize() {
	if elapsed := time.Since(g.since); elapsed >= targetLatency {
		through := int(time.Duration(g.left) * targetLatency / elapsed)
		g.size = min(max((g.size+through)/2, fewestPlaces), g.largest)
		g.left, g.since = 0, time.Now()
	}
}

// next is the oldest ticket among the orgs that hold fewest places, or nil.
func (g *Gate) next() (org string, place *list.Element) {
	fewest, oldest := g.perOrg(), uint64(0)
	for other, queue := range g.waiting {
		held, number := g.held[other], queue.Front().Value.(*ticket).number
		if held < fewest || held == fewest && number < oldest {
			org, place, fewest, oldest = other, queue.Front(), held, number
		}
	}
	return org, place
}
