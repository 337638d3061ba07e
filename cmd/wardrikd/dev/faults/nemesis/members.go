//go:build linux

package nemesis

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

// wipe brings a node back with an empty disk, under its old name and address.
func (n *Nemesis) wipe(r *rand.Rand) (string, func() error, error) {
	m := n.victim(r)
	return m.Name, m.Start, m.Wipe()
}

// joinOrRemove starts the spare machine or, if that has joined, removes a live member, which becomes the spare.
func (n *Nemesis) joinOrRemove(r *rand.Rand) (string, func() error, error) {
	nothing := func() error { return nil }
	if i := slices.IndexFunc(n.lab.Machines, func(m *lab.Machine) bool { return !m.IsMember() }); i >= 0 {
		spare := n.lab.Machines[i]
		spare.SetMember(true)
		return spare.Name + " joins", nothing, spare.Start()
	}
	m := n.victim(r)
	m.SetMember(false)
	if err := n.await("the removal of "+m.Name, func() error { return n.work.Remove(n.ctx, m) }); err != nil {
		return m.Name + " stays", nil, err
	}
	return m.Name + " is removed", m.Wipe, nil
}

// killInstalling makes a node need a snapshot, and kills it as that arrives or just after.
func (n *Nemesis) killInstalling(r *rand.Rand) (what string, undo func() error, err error) {
	members := n.shuffledMembers(r)
	m, wiped, linger := members[0], r.IntN(2) == 0, between(r, 0, 30*time.Millisecond)
	m.Kill()
	if wiped {
		err = m.Wipe()
	} else {
		// Each write is an entry at least, or nearly. The log that the others keep is far shorter.
		goal := n.work.Writes() + 4*n.pace.WritesBetween
		until(n, 10*time.Second, func() bool { return n.work.Writes() >= goal })
	}
	defer n.lab.Router.Inflict(lab.Harm{Links: links(members[1:], members[:1]), Delay: 10 * time.Millisecond})()
	if err := errors.Join(err, m.Start()); err != nil || !until(n, 4*time.Second, m.ReceivingSnapshot) {
		return "not done: " + m.Name + " was sent no snapshot", nil, err
	}
	what = m.Name + " while it receives one"
	if r.IntN(2) == 0 {
		until(n, 4*time.Second, func() bool { return !m.ReceivingSnapshot() })
		lab.Sleep(n.ctx, linger)
		what = m.Name + " while it restores one"
	}
	m.Kill()
	return what, m.Start, nil
}

// until watches closely for something that may never happen.
func until(n *Nemesis, limit time.Duration, happened func() bool) bool {
	for end := time.Now().Add(limit); time.Now().Before(end) && lab.Sleep(n.ctx, 2*time.Millisecond); {
		if happened() {
			return true
		}
	}
	return false
}
