//go:build linux

package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/work"
)

// Nemesis plays episodes, from one goroutine.
type Nemesis struct {
	// Counts is how many faults of each kind have been inflicted.
	Counts map[string]int

	ctx  context.Context
	lab  *lab.Lab
	work *work.Work
	note func(format string, args ...any)
	pace Pace

	furthest time.Duration  // that any clock has been ahead
	damaged  []*lab.Machine // and not yet known to be sound
}

// Pace is how closely faults follow each other.
type Pace struct {
	// WritesBetween are acknowledged before the next episode, so that each finds work in flight.
	WritesBetween int
	// Haste divides how much longer than its shortest a fault lasts, and the time between those of an episode.
	Haste time.Duration
}

// New returns a nemesis that tells note all that it does.
func New(ctx context.Context, l *lab.Lab, w *work.Work, pace Pace, note func(string, ...any)) *Nemesis {
	return &Nemesis{Counts: map[string]int{}, ctx: ctx, lab: l, work: w, pace: pace, note: note}
}

// Total is how many faults have been inflicted.
func (n *Nemesis) Total() (total int) {
	for _, count := range n.Counts {
		total += count
	}
	return total
}

// step is something to do at a time.
type step struct {
	at time.Time
	do func() error
}

// Play inflicts an episode's faults and undoes them. It returns once the cluster has acknowledged more writes.
func (n *Nemesis) Play(episode []Fault) error {
	if episode[0].opens {
		if err := n.awaitWhole(); err != nil {
			return err
		}
	}
	var steps []step
	for _, f := range episode {
		steps = append(steps, step{time.Now().Add(f.After / n.pace.Haste), func() error {
			what, undo, err := f.inflict(n, rand.New(rand.NewPCG(f.Seed, 0)))
			n.note("%s: %s", f.Name, what)
			if undo != nil {
				n.Counts[f.Name]++
				steps = append(steps, step{time.Now().Add(f.shortest + (f.Hold-f.shortest)/n.pace.Haste), func() error {
					n.note("%s ends: %s", f.Name, what)
					return undo()
				}})
			}
			return err
		}})
	}
	for len(steps) > 0 {
		slices.SortStableFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
		next := steps[0]
		steps = steps[1:]
		lab.Sleep(n.ctx, time.Until(next.at))
		if err := cmp.Or(n.ctx.Err(), n.reap()); err != nil {
			return err
		}
		if err := next.do(); err != nil {
			return err
		}
	}
	writes := n.pace.WritesBetween
	goal := n.work.Writes() + writes
	return n.await("writes to be acknowledged again", func() error {
		if short := goal - n.work.Writes(); short > 0 {
			return fmt.Errorf("%d of %d were", writes-short, writes)
		}
		return nil
	})
}

// Finish returns once the cluster is whole. Every clock jumps to the latest time
// that any has shown, since what was set for then would otherwise wait until then.
func (n *Nemesis) Finish() error {
	for _, m := range n.lab.Machines {
		if err := m.SetClock(n.furthest); err != nil {
			return err
		}
	}
	return n.awaitWhole()
}

func (n *Nemesis) awaitWhole() error {
	if err := n.awaitSound(); err != nil {
		return err
	}
	return n.await("the cluster to be whole", func() error { return n.work.Whole(n.ctx) })
}

// await is for when no fault is in force. Meanwhile it starts nodes that are down, as a service manager would.
func (n *Nemesis) await(what string, try func() error) error {
	var fatal error
	err := lab.Await(n.ctx, what, func() error {
		fatal = n.reap()
		for _, m := range n.lab.Members() {
			fatal = errors.Join(fatal, m.Start())
		}
		if fatal != nil {
			return nil
		}
		return try()
	})
	return cmp.Or(fatal, err)
}

// reap fails if a node has crashed. It may exit only when it is told to, or to say that its disk is full.
func (n *Nemesis) reap() error {
	for _, m := range n.lab.Members() {
		code, exited := m.Exited()
		if !exited {
			continue
		}
		n.note("%s exited with %d: %s", m.Name, code, m.LastWords())
		diskFull := code == 1 && strings.Contains(m.LastWords(), syscall.ENOSPC.Error())
		if !diskFull && (!m.Stopping() || code > 0) {
			return fmt.Errorf("%s exited with %d: see %[1]s.log", m.Name, code)
		}
		m.Kill()
	}
	return nil
}

// shuffledMembers puts the leader first, half of the time.
func (n *Nemesis) shuffledMembers(r *rand.Rand) []*lab.Machine {
	members, leaderFirst := n.lab.Members(), r.IntN(2) == 0
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	if leaderFirst {
		if i := slices.Index(members, n.work.Leader(n.ctx)); i > 0 {
			members[0], members[i] = members[i], members[0]
		}
	}
	return members
}

func (n *Nemesis) victim(r *rand.Rand) *lab.Machine { return n.shuffledMembers(r)[0] }
