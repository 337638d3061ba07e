package owner

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// choreInterval is how often the leader looks for due times, and how soon failed chores are tried again.
	choreInterval = 250 * time.Millisecond
	// attendAtOnce bounds how many conversations one node is waking at a time.
	attendAtOnce = 256
)

// revive has the leader wake what nobody else will: the work that fenced
// incarnations had in hand, and sleeping conversations whose time has come. These
// are only hints. Each conversation's next step decides under its own checks.
func (h *Host) revive(ctx context.Context) {
	defer h.client.CloseIdleConnections()
	var chores sync.WaitGroup
	for _, chore := range []func(context.Context){h.reviveOrphans, h.reviveDue} {
		chores.Go(func() {
			ticker := time.NewTicker(choreInterval)
			defer ticker.Stop()
			for ctx.Err() == nil {
				roster := h.node.Roster()
				if h.node.IsLeader() {
					chore(ctx)
				}
				select {
				case <-roster.Changed():
				case <-ticker.C:
				case <-ctx.Done():
				}
			}
		})
	}
	chores.Wait()
}

// reviveOrphans costs what the fenced had in hand, however many agents there are:
// their idle conversations simply read as asleep.
func (h *Host) reviveOrphans(ctx context.Context) {
	for _, incarnation := range h.unlisted() {
		// The roster may just be behind. After a barrier it is not, and a fenced incarnation's rows are all here.
		if h.node.Barrier(ctx) != nil {
			return
		}
		if _, live := h.node.Roster().Live(incarnation); live || !h.attendAll(ctx, fsm.Prefix(rows.InHand(incarnation)), inNodeRow) {
			continue
		}
		command := fsm.Command{ID: h.store.NewID()}
		command.DeletePrefix(rows.Node(incarnation))
		_, _ = h.node.Commit(ctx, &command) // the next round tries again
	}
}

// unlisted returns the first incarnation with rows in each gap between the live ones.
// Their own rows are never read, because most of those are the remains of deletions.
func (h *Host) unlisted() (found []fsm.Position) {
	var live []fsm.Position
	for _, member := range h.node.Roster().Members() {
		live = append(live, member.Incarnation)
	}
	slices.Sort(live)
	r, gap := rows.NewReader(h.store), fsm.Prefix(rows.Nodes)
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

// attendAll has the conversation of each of an index's rows attended to, and reports
// whether all were. It deletes the rows that forgotten agents have left.
func (h *Host) attendAll(ctx context.Context, keys fsm.Range, parse func(key string) rows.Conversation) bool {
	failed := false
	for ctx.Err() == nil {
		batch, err := firstKeys(h.store, keys)
		if len(batch) == 0 {
			return err == nil && !failed
		}
		var group errgroup.Group
		group.SetLimit(attendAtOnce)
		for _, key := range batch {
			group.Go(func() error { return h.attendTo(ctx, key, parse(key)) })
		}
		failed = group.Wait() != nil || failed
		keys = keys.After(batch[len(batch)-1])
	}
	return false
}

func inNodeRow(key string) rows.Conversation {
	_, c := rows.ParseNode(key)
	return c
}

func (h *Host) attendTo(ctx context.Context, key string, c rows.Conversation) error {
	r := rows.NewReader(h.store)
	if r.Exists(c.Agent) {
		if _, err := h.Route(ctx, c.Target(), Request{Op: attend}); protocol.TypeOf(err) != protocol.NotFound {
			return err
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	command := fsm.Command{ID: h.store.NewID()}
	command.Delete(key)
	_, err := h.node.Commit(ctx, &command)
	return err
}
