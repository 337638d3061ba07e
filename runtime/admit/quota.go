package admit

import (
	"sync"
	"sync/atomic"
)

// An org may hold up to maxHeldPerFree times as much as is still free. So one org can use at most 80% of a quota,
// and however many flood it, some is left for an org that holds less.
const maxHeldPerFree = 4

// Quota shares out something that is held for a long time, so nobody waits for it.
type Quota struct {
	what string
	size int64
	used atomic.Int64 // written under mu

	mu   sync.Mutex
	held map[string]int64 // by org, of those that hold any
}

// NewQuota names what it counts in its refusals.
func NewQuota(what string, size int64) *Quota {
	return &Quota{what: what, size: size, held: map[string]int64{}}
}

// Take gives an org n more, unless it has its share already. So the quota can be overdrawn by one Take.
func (q *Quota) Take(org string, n int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[org] >= maxHeldPerFree*(q.size-q.used.Load()) {
		return tooMany(q.what)
	}
	q.add(org, n)
	return nil
}

// takeUpTo gives a holder one more, unless it has most already.
func (q *Quota) takeUpTo(holder string, most int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[holder] >= most {
		return tooMany(q.what)
	}
	q.add(holder, 1)
	return nil
}

// Force is Take for work that must not be refused.
func (q *Quota) Force(org string, n int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(org, n)
}

// Release gives back what was taken or forced.
func (q *Quota) Release(org string, n int64) { q.Force(org, -n) }

func (q *Quota) add(org string, n int64) {
	q.used.Add(n)
	if held := q.held[org] + n; held != 0 {
		q.held[org] = held
	} else {
		delete(q.held, org)
	}
}

// Used is how much all orgs hold.
func (q *Quota) Used() int64 { return q.used.Load() }

// HalfUsed takes no lock.
func (q *Quota) HalfUsed() bool { return q.Used() > q.size/2 }

// heaviest is the org that holds most, if any holds some.
func (q *Quota) heaviest() (org string, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var most int64
	for other, held := range q.held {
		if held > most {
			org, most = other, held
		}
	}
	return org, most > 0
}
