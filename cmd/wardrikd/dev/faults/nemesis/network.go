//go:build linux

package nemesis

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

// Partitions leave clients in touch with every node, so that one that is cut off can be caught answering.

func (n *Nemesis) partition(r *rand.Rand) (string, func() error, error) {
	few, rest := n.split(r)
	return n.harm(names(few)+" | "+names(rest), lab.Harm{Links: both(few, rest), Loss: 1})
}

func (n *Nemesis) oneWay(r *rand.Rand) (string, func() error, error) {
	from, to := n.split(r)
	if r.IntN(2) == 0 {
		from, to = to, from
	}
	return n.harm(names(from)+" cannot send to "+names(to), lab.Harm{Links: links(from, to), Loss: 1})
}

// bridge leaves one node that sees both sides.
func (n *Nemesis) bridge(r *rand.Rand) (string, func() error, error) {
	members := n.shuffledMembers(r)
	middle := len(members) / 2
	left, right := members[:middle], members[middle+1:]
	return n.harm(names(left)+" "+members[middle].Name+" "+names(right), lab.Harm{Links: both(left, right), Loss: 1})
}

func (n *Nemesis) loss(r *rand.Rand) (string, func() error, error) {
	few, rest := n.split(r)
	percent := 5 + r.IntN(35)
	return n.harm(fmt.Sprintf("%d%% around %s", percent, names(few)),
		lab.Harm{Links: around(few, rest), Loss: float64(percent) / 100})
}

func (n *Nemesis) delay(r *rand.Rand) (string, func() error, error) {
	few, rest := n.split(r)
	delay := between(r, 20*time.Millisecond, 500*time.Millisecond)
	return n.harm(fmt.Sprintf("%v around %s", delay, names(few)), lab.Harm{Links: around(few, rest), Delay: delay})
}

// split parts the members, with at most half in the first part.
func (n *Nemesis) split(r *rand.Rand) (few, rest []*lab.Machine) {
	members := n.shuffledMembers(r)
	size := 1 + r.IntN(len(members)/2)
	return members[:size], members[size:]
}

func (n *Nemesis) harm(what string, harm lab.Harm) (string, func() error, error) {
	heal := n.lab.Router.Inflict(harm)
	return what, func() error {
		heal()
		return nil
	}, nil
}

func links(from, to []*lab.Machine) (all []lab.Link) {
	for _, a := range from {
		for _, b := range to {
			all = append(all, lab.Link{From: a.Place, To: b.Place})
		}
	}
	return all
}

func both(a, b []*lab.Machine) []lab.Link { return append(links(a, b), links(b, a)...) }

// around is the links between the few and everyone else: clients, workers and the provider too.
func around(few, rest []*lab.Machine) []lab.Link {
	return append(both(few, rest), both(few, []*lab.Machine{{Place: lab.Host}})...)
}
