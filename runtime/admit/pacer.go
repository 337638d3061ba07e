package admit

import (
	"context"
	"time"
)

// timeSlice is how long a computation keeps a core before it takes its turn again.
const timeSlice = 5 * time.Millisecond

// Pacer runs one long computation in slices of its org's share of the cores. It is for one goroutine.
type Pacer struct {
	cores *Lane
	org   string

	leave func() // nil between slices
	began time.Time
	spent time.Duration
}

// Pace returns a Pacer that holds nothing yet. Call Pause when the work ends.
func (c *Control) Pace(org string) *Pacer { return &Pacer{cores: c.Cores, org: org} }

// Proceed comes before each short piece of the work. It waits for a turn if the last is used up.
func (p *Pacer) Proceed(ctx context.Context) (err error) {
	if p.leave != nil && time.Since(p.began) < timeSlice {
		return context.Cause(ctx)
	}
	p.Pause()
	p.leave, err = p.cores.Enter(ctx, p.org, 1)
	p.began = time.Now()
	return err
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
