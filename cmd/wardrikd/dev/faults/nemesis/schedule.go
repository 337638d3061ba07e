//go:build linux

// Package nemesis plans faults from a seed, and inflicts them on a lab.
//
// It is internal to Wardrik and may change in any release.
package nemesis

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

// Kind is a way to do harm.
type Kind struct {
	Name string
	// weight is how many of it a deck holds. With none, there is one in every few decks.
	weight            int
	shortest, longest time.Duration
	// opens says that it needs a whole cluster, so that it can only begin an episode.
	// A second wipe before the first is made good would lose a quorum for ever.
	opens bool
	// inflict returns what to tell the timeline, and how to undo it. With no undo, nothing was done.
	inflict func(*Nemesis, *rand.Rand) (what string, undo func() error, err error)
}

const (
	instant = 50 * time.Millisecond
	// rareEvery is how many decks hold one of each rare kind.
	rareEvery = 6
)

var kinds = []Kind{
	{"kill", 3, instant, 2 * time.Second, false, (*Nemesis).kill},
	{"kill-leader", 3, instant, 2 * time.Second, false, (*Nemesis).killLeader},
	{"kill-all", 1, instant, 500 * time.Millisecond, false, (*Nemesis).killAll},
	{"stop", 1, instant, time.Second, false, (*Nemesis).stop},
	{"pause", 3, 500 * time.Millisecond, 5 * time.Second, false, (*Nemesis).pause},
	{"partition", 3, 500 * time.Millisecond, 4 * time.Second, false, (*Nemesis).partition},
	{"one-way", 2, 500 * time.Millisecond, 4 * time.Second, false, (*Nemesis).oneWay},
	{"bridge", 2, 500 * time.Millisecond, 4 * time.Second, false, (*Nemesis).bridge},
	{"long-partition", 0, 62 * time.Second, 66 * time.Second, true, (*Nemesis).partition},
	{"loss", 1, time.Second, 3 * time.Second, false, (*Nemesis).loss},
	{"delay", 1, time.Second, 3 * time.Second, false, (*Nemesis).delay},
	{"disk", 2, time.Second, 3 * time.Second, false, (*Nemesis).fillDisk},
	{"clock", 2, time.Second, 4 * time.Second, false, (*Nemesis).setClock},
	{"provider", 1, time.Second, 3 * time.Second, false, (*Nemesis).failProvider},
	{"wipe", 1, instant, time.Second, true, (*Nemesis).wipe},
	{"membership", 1, instant, time.Second, true, (*Nemesis).joinOrRemove},
	{"install", 1, instant, 500 * time.Millisecond, true, (*Nemesis).killInstalling},
	{"flip", 3, instant, 3 * time.Second, true, damaging(lab.FlipBit)},
	{"truncate", 1, instant, 3 * time.Second, true, damaging(lab.Truncate)},
	{"delete", 1, instant, 3 * time.Second, true, damaging(lab.Delete)},
	{"only-copies", 1, 2 * time.Second, 4 * time.Second, true, (*Nemesis).damageOnlyCopies},
}

// Names lists every kind.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	return names
}

// Select reads a list such as "kill,pause" or "all,-disk".
func Select(list string) ([]Kind, error) {
	chosen := map[string]bool{}
	for word := range strings.SplitSeq(list, ",") {
		name, without := strings.CutPrefix(word, "-")
		if name != "all" && !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no fault %q: choose from all, %s", name, strings.Join(Names(), ", "))
		}
		for _, k := range kinds {
			if name == "all" || name == k.Name {
				chosen[k.Name] = !without
			}
		}
	}
	selected := slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return !chosen[k.Name] })
	if len(selected) == 0 {
		return nil, fmt.Errorf("%q leaves no fault", list)
	}
	return selected, nil
}

// Fault is one planned harm.
type Fault struct {
	Kind
	After, Hold time.Duration // from the start of its episode, and from then
	Seed        uint64        // of its choices, such as whom to harm
}

// Schedule yields episodes without end, each of one to three faults that overlap.
// It deals from shuffled decks, so that a short run meets every kind.
func Schedule(seed uint64, chosen []Kind) iter.Seq[[]Fault] {
	return func(yield func([]Fault) bool) {
		r := rand.New(rand.NewPCG(seed, 0))
		for round := 0; ; round++ {
			for deck := shuffled(r, chosen, round%rareEvery == 0); len(deck) > 0; {
				var episode []Fault
				var after time.Duration
				for size := 1 + r.IntN(3); len(episode) < size && len(deck) > 0 &&
					(episode == nil || !deck[0].opens); deck = deck[1:] {
					f := Fault{
						Kind: deck[0], After: after, Hold: between(r, deck[0].shortest, deck[0].longest),
						Seed: r.Uint64(),
					}
					episode, after = append(episode, f), after+between(r, 0, min(f.Hold, time.Second))
				}
				if !yield(episode) {
					return
				}
			}
		}
	}
}

// DenseSchedule is Schedule with twice as many of the faults that need no whole cluster, and episodes of up to six.
// Most of a run's time goes in waiting between episodes.
func DenseSchedule(seed uint64, chosen []Kind) iter.Seq[[]Fault] {
	const largest = 6
	chosen = slices.Clone(chosen)
	for i := range chosen {
		if !chosen[i].opens {
			chosen[i].weight *= 2
		}
	}
	return func(yield func([]Fault) bool) {
		var joined []Fault
		for episode := range Schedule(seed, chosen) {
			if len(joined) > 0 && (episode[0].opens || len(joined)+len(episode) > largest) {
				if !yield(joined) {
					return
				}
				joined = nil
			}
			var offset time.Duration
			if len(joined) > 0 {
				offset = joined[len(joined)-1].After + time.Second
			}
			for _, f := range episode {
				f.After += offset
				joined = append(joined, f)
			}
		}
	}
}

func shuffled(r *rand.Rand, chosen []Kind, withRare bool) (deck []Kind) {
	for _, k := range chosen {
		if k.weight == 0 && withRare {
			deck = append(deck, k)
		}
		deck = append(deck, slices.Repeat([]Kind{k}, k.weight)...)
	}
	r.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(r.Int64N(int64(most-least)+1))).Round(time.Millisecond)
}
