package admit

import (
	"context"
	"sync"
	"time"
)

const (
	// timeSlice is how long a computation keeps a core before it takes its turn again.
	timeSlice = 5 * time.Millisecond
	// longestRead ends the turn of a reading that has not come back for another.
	longestRead = 4 * timeSlice
)

// Pacer runs one long computation in slices of its org's share of the cores. It is for one goroutine.
type Pacer struct {
	cores *Lane
	org   string
	// lapses has a turn end by itself after longestRead.
	lapses bool

	leave func() // nil between slices
	began time.Time
	spent time.Duration
}

// Pace returns a Pacer that holds nothing yet. Call Pause when the work ends.
func (c *Control) Pace(org string) *Pacer { return &Pacer{cores: c.Cores, org: org} }

// PaceReading is Pace for work that may also wait, as for the bucket. It keeps no core from others meanwhile.
func (c *Control) PaceReading(org string) *Pacer {
	return &Pacer{cores: c.Cores, org: org, lapses: true}
}

// Proceed comes before each short piece of the work. It waits for a turn if the last is used up.
func (p *Pacer) Proceed(ctx context.Context) (err error) {
	if p.leave != nil && time.Since(p.began) < timeSlice {
		return context.Cause(ctx)
	}
	p.Pause()
	p.leave, err = p.cores.Enter(ctx, p.org, 1)
	p.began = time.Now()
	if err == nil && p.lapses {
		p.leave = atLatest(longestRead, p.leave)
	}
	return err
}

// atLatest calls do once: when its result is called, or after d.
func atLatest(d time.Duration, do func()) (now func()) {
	do = sync.OnceFunc(do)
	timer := time.AfterFunc(d, do)
	return func() {
		timer.Stop()
		do()
	}
}

// Pause gives up the current turn, if there is one.
func (p *Pacer) Pause() {
	if p.leave != nil {
		p.spent += time.Since(p.began)
		p.leave()
		p.leave = nil
	}
}

// Spent is the length of the turns that have ended.
func (p *Pacer) Spent() time.Duration { return p.spent }
