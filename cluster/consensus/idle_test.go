package consensus

import (
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"
)

// startThree returns the leader first.
func startThree(t *testing.T) []*Group {
	start := starter(t)
	var groups []*Group
	for _, id := range []string{"a", "b", "c"} {
		g, _ := start(id, 1, 0, 2)
		groups = append(groups, g)
	}
	eventually(t, "a leader", func() bool {
		i := slices.IndexFunc(groups, func(g *Group) bool { return g.Barrier(0).Error() == nil })
		if i >= 0 {
			groups[0], groups[i] = groups[i], groups[0]
		}
		return i >= 0
	})
	return groups
}

func TestALeaderRestsOnlyUntilThereIsAnEntry(t *testing.T) {
	groups := startThree(t)
	var end *watched
	var moved <-chan struct{}
	var leader *Group
	eventually(t, "the leader to rest", func() bool {
		i := slices.IndexFunc(groups, func(g *Group) bool { return g.State() == raft.Leader })
		if i < 0 {
			return false
		}
		leader, end = groups[i], &groups[i].log.end
		end.mu.Lock()
		defer end.mu.Unlock()
		moved = end.moved
		return moved != nil
	})
	before := leader.LastIndex()
	eventually(t, "every member to apply another entry", func() bool {
		leader.Apply(nil, 0)
		return !slices.ContainsFunc(groups, func(g *Group) bool { return g.AppliedIndex() <= before })
	})
	select {
	case <-moved:
	default:
		t.Error("the entry did not end the rest")
	}
	if end.leaves(int64(before)) != nil {
		t.Error("a request from before the entry could still rest")
	}
}

func TestOnlyVotersAnswersToLaterRequestsConfirmALead(t *testing.T) {
	g, _ := starter(t)("a", 1, 0, 2) // alone, so all answers are the test's
	const asked, term = 10, 5
	for _, answer := range []struct {
		from             raft.ServerID
		request, term    uint64
		accepted, proves bool
	}{
		{"b", asked, term, true, false},
		{"no voter", asked + 1, term, true, false},
		{"b", asked + 2, term - 1, true, false},
		{"c", asked + 3, term, false, false},
		{"c", asked + 4, term, true, true},
	} {
		g.transport.noteAnswer(answer.from, answer.request, &raft.AppendEntriesRequest{Term: answer.term}, answer.accepted)
		if g.followedSince(asked, term) != answer.proves {
			t.Errorf("%+v was misjudged", answer)
		}
	}
}

func TestTheLogIsCutOnceNoMemberNeedsIt(t *testing.T) {
	const last, covered = 100, 90
	log, snapshots := disk(t, last, covered, 2)
	var applied atomic.Uint64
	applied.Store(covered - 1)
	g, err := Start(Config{
		ID: "a", Log: log, FSM: new(tally), Snapshots: snapshots, Logger: slog.New(slog.DiscardHandler),
		Network: Network{Dial: func(string) (net.Conn, error) { return nil, net.ErrClosed }},
		Applied: func(id string) uint64 { return map[string]uint64{"b": last, "c": applied.Load()}[id] },
	})
	check(t, err)
	defer g.Close()
	first := func() uint64 {
		index, err := log.FirstIndex()
		check(t, err)
		return index
	}
	if g.trim() || first() != 1 {
		t.Fatalf("the log begins at %d, though a member lags", first())
	}
	applied.Store(covered)
	eventually(t, "the log to be cut", func() bool { return first() == covered-minTrailingLogs+1 })
}
