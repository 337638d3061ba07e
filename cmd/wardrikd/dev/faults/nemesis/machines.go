//go:build linux

package nemesis

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

func (n *Nemesis) kill(r *rand.Rand) (string, func() error, error) {
	members := n.lab.Members()
	return killed(members[r.IntN(len(members))])
}

func (n *Nemesis) killLeader(*rand.Rand) (string, func() error, error) {
	if leader := n.work.Leader(n.ctx); leader != nil {
		return killed(leader)
	}
	return "not done: no node leads", nil, nil
}

func (n *Nemesis) killAll(*rand.Rand) (string, func() error, error) {
	return killed(n.lab.Members()...)
}

func killed(machines ...*lab.Machine) (string, func() error, error) {
	killAtOnce(machines)
	return names(machines), func() error { return start(machines) }, nil
}

func killAtOnce(machines []*lab.Machine) {
	// Stopping them first makes the deaths simultaneous.
	for _, m := range machines {
		m.Signal(syscall.SIGSTOP)
	}
	for _, m := range machines {
		m.Kill()
	}
}

func start(machines []*lab.Machine) (err error) {
	for _, m := range machines {
		err = errors.Join(err, m.Start())
	}
	return err
}

// stop is SIGTERM. The node is started again once it has handed over and exited.
func (n *Nemesis) stop(r *rand.Rand) (string, func() error, error) {
	m := n.victim(r)
	if !m.Stop() {
		return "not done: " + m.Name + " is down or stopping", nil, nil
	}
	return m.Name, m.Start, nil
}

func (n *Nemesis) pause(r *rand.Rand) (string, func() error, error) {
	m := n.victim(r)
	m.Signal(syscall.SIGSTOP)
	return m.Name, func() error {
		m.Signal(syscall.SIGCONT)
		return nil
	}, nil
}

// fillDisk leaves a node less than its mark of free space, or none.
func (n *Nemesis) fillDisk(r *rand.Rand) (string, func() error, error) {
	m, free := n.victim(r), []uint64{0, 0, 64 << 20}[r.IntN(3)]
	return fmt.Sprintf("%s has %d MiB free", m.Name, free>>20), m.FreeDisk, m.FillDisk(free)
}

// setClock makes one jump, and later jump back. The steps pass a trigger's grace, and the time for which the store
// remembers a command.
func (n *Nemesis) setClock(r *rand.Rand) (string, func() error, error) {
	m, offset := n.victim(r), []time.Duration{
		2 * time.Second, 10 * time.Second, 90 * time.Second, 6 * time.Minute,
	}[r.IntN(4)]
	if r.IntN(2) == 0 {
		offset = -offset
	}
	n.furthest = max(n.furthest, offset)
	// It is left a little wrong, so that clocks differ from then on.
	rest := between(r, -time.Second, time.Second)
	return fmt.Sprintf("%s is off by %v, then by %v", m.Name, offset, rest), func() error {
		return m.SetClock(rest)
	}, m.SetClock(offset)
}

func (n *Nemesis) failProvider(*rand.Rand) (string, func() error, error) {
	n.work.Provider.Failing.Add(1)
	return "it stalls, hangs up and refuses", func() error {
		n.work.Provider.Failing.Add(-1)
		return nil
	}, nil
}

func names(machines []*lab.Machine) string {
	var all []string
	for _, m := range machines {
		all = append(all, m.Name)
	}
	return fmt.Sprint(all)
}
