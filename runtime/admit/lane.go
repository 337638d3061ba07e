package admit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// timeShares holds an org to a quarter of the time in a paced lane while other orgs are at work.
	timeShares = 4
	// longestRest keeps work that waited out an election from being charged for it.
	longestRest = 4 * time.Second
)

// Lane shares out something that work takes in very different amounts, such as bytes. Work waits first for room in
// its org's share and only then for room in the whole, so orgs take turns however much each has waiting.
type Lane struct {
	all    *semaphore.Weighted
	perOrg int64
	used   atomic.Int64
	// contended, if set, paces the lane. When it reports that other orgs are at work, what an org gives back stays
	// out of its share for several times as long as it was held. A bound on what is in flight is not enough
	// for the log or a core: an org that always has something there delays every step of every other.
	contended func(org string) bool
	// nodes, if set, is how many nodes have a lane to the same thing. An org's quarter is divided between them.
	nodes func() int

	mu   sync.Mutex
	orgs map[string]*laneShare // of those that hold, wait or rest
}

type laneShare struct {
	*semaphore.Weighted
	users int
}

func newLane(size, perOrg int64, contended func(org string) bool) *Lane {
	return &Lane{
		all: semaphore.NewWeighted(size), perOrg: perOrg, contended: contended, orgs: map[string]*laneShare{},
	}
}

// Enter waits until an org can have n, or its whole share if that is less. Unless it fails, call leave once.
func (l *Lane) Enter(ctx context.Context, org string, n int64) (leave func(), err error) {
	leave, ok := l.enter(org, n, func(s *semaphore.Weighted, n int64) bool { return s.Acquire(ctx, n) == nil })
	if !ok {
		return nil, context.Cause(ctx)
	}
	return leave, nil
}

// TryEnter is Enter for work that must let go of something before it waits.
func (l *Lane) TryEnter(org string, n int64) (leave func(), ok bool) {
	return l.enter(org, n, (*semaphore.Weighted).TryAcquire)
}

// Used is how much all orgs hold.
func (l *Lane) Used() int64 { return l.used.Load() }

func (l *Lane) enter(org string, n int64, acquire func(*semaphore.Weighted, int64) bool) (leave func(), ok bool) {
	n = min(n, l.perOrg)
	share := l.join(org)
	if ok = acquire(share.Weighted, n); !ok {
		l.part(org)
		return nil, false
	}
	restore := func() {
		share.Release(n)
		l.part(org)
	}
	if ok = acquire(l.all, n); !ok {
		restore()
		return nil, false
	}
	l.used.Add(n)
	began := time.Now()
	return func() {
		held := time.Since(began)
		l.used.Add(-n)
		l.all.Release(n)
		if l.contended != nil && l.contended(org) {
			time.AfterFunc(l.restAfter(held), restore)
		} else {
			restore()
		}
	}, true
}

func (l *Lane) restAfter(held time.Duration) time.Duration {
	shares := timeShares
	if l.nodes != nil {
		shares *= max(l.nodes(), 1)
	}
	return min(time.Duration(shares-1)*held, longestRest)
}

func (l *Lane) join(org string) *laneShare {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.orgs[org] == nil {
		l.orgs[org] = &laneShare{Weighted: semaphore.NewWeighted(l.perOrg)}
	}
	l.orgs[org].users++
	return l.orgs[org]
}

func (l *Lane) part(org string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orgs[org].users--
	if l.orgs[org].users == 0 {
		delete(l.orgs, org)
	}
}
