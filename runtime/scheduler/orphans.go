package scheduler

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// reviveOrphans costs what the fenced had in hand, however many agents there are:
// their idle conversations simply read as asleep.
func (s *Scheduler) reviveOrphans(ctx context.Context) {
	for _, incarnation := range s.unlisted() {
		// The roster may just be behind. After a barrier it is not, and a fenced incarnation's rows are all here.
		if err := s.node.Barrier(ctx); err != nil {
			return
		}
		if _, live := s.node.Roster().Live(incarnation); live {
			continue
		}
		revived := s.router.AttendAll(ctx, fsm.Prefix(rows.InHand(incarnation)), routing.InNodeRow)
		if !revived {
			continue
		}
		s.commit(ctx, func(tx *rows.Tx) { tx.DeletePrefix(rows.Node(incarnation)) })
	}
}

// unlisted returns the first incarnation with rows in each gap between the live ones.
// Their own rows are never read, because most of those are the remains of deletions.
func (s *Scheduler) unlisted() (found []fsm.Position) {
	var live []fsm.Position
	for _, member := range s.node.Roster().Members() {
		live = append(live, member.Incarnation)
	}
	slices.Sort(live)
	r, gap := rows.NewReader(s.store), fsm.Prefix(rows.Nodes)
	look := func(keys fsm.Range) {
		r.Scan(keys, func(key string, _ fsm.Row) bool {
			incarnation, _ := rows.ParseNode(key)
			found = append(found, incarnation)
			return false
		})
	}
	for _, incarnation := range live {
		look(gap.Before(rows.Node(incarnation)))
		gap.From = rows.Node(incarnation + 1)
	}
	look(gap)
	return found
}
