//go:build linux

package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

// minority is how many of these members' disks the cluster can lose.
func minority(members []*lab.Machine) int { return (min(len(members), 5) - 1) / 2 }

// damaging harms a file on each of a minority of nodes. Half of the time they are running.
func damaging(damage lab.Damage) func(*Nemesis, *rand.Rand) (string, func() error, error) {
	return func(n *Nemesis, r *rand.Rand) (string, func() error, error) {
		members := n.shuffledMembers(r)
		victims, when := members[:1+r.IntN(minority(members))], "while running"
		if r.IntN(2) == 0 {
			when = "while down"
			killAtOnce(victims)
		}
		var done []string
		for _, m := range victims {
			what, err := m.Damage(damage, r)
			if err != nil {
				return what, nil, err
			}
			done = append(done, what)
		}
		n.damaged = append(n.damaged, victims...)
		// Some files are read only at a start, so even a node that has noticed nothing is restarted.
		return strings.Join(done, " and ") + ", " + when, func() error {
			killAtOnce(victims)
			return start(victims)
		}, nil
	}
}

// damageOnlyCopies has a bare quorum acknowledge some writes, and damages the followers' copies of them. Those nodes
// then meet the ones that missed the writes, and every node that has them whole stays away for a while.
func (n *Nemesis) damageOnlyCopies(r *rand.Rand) (string, func() error, error) {
	members := n.lab.Members()
	leader, count := n.work.Leader(n.ctx), minority(members)
	if leader == nil {
		return "not done: no node leads", nil, nil
	}
	followers := slices.DeleteFunc(slices.Clone(members), func(m *lab.Machine) bool { return m == leader })
	r.Shuffle(len(followers), func(i, j int) { followers[i], followers[j] = followers[j], followers[i] })
	behind, victims := followers[:count], followers[count:][:count]
	killAtOnce(behind)
	goal := n.work.Writes() + n.pace.WritesBetween
	until(n, 5*time.Second, func() bool { return n.work.Writes() >= goal })
	killAtOnce(members)
	for _, m := range victims {
		const inFirstRecord = 20
		if _, err := m.DamageFile(lab.Journal, lab.FlipBitAt(inFirstRecord), r); err != nil {
			return m.Name, nil, err
		}
	}
	n.damaged = append(n.damaged, victims...)
	return fmt.Sprintf("%s are damaged, and %s behind", names(victims), names(behind)),
		func() error { return start(members) }, start(followers[:2*count])
}

// awaitSound waits until each damaged node has scrubbed its files and found nothing: it has been rebuilt, or the harm
// was to nothing in use. Only then may another be harmed, or damage would build up beyond a minority.
func (n *Nemesis) awaitSound() error {
	for _, m := range n.damaged {
		err := n.await(m.Name+" to be sound", func() error {
			ctx, cancel := context.WithTimeout(n.ctx, time.Second) // a node that is down may have to be started first
			defer cancel()
			metrics, err := n.work.Metrics(ctx, m)
			if scrubs, known := metrics["wardrik_scrubs_total"]; known && (scrubs == 0 || metrics["wardrik_damaged"] > 0) {
				return errors.New("it is damaged, or has yet to scrub its files")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	n.damaged = nil
	return nil
}
