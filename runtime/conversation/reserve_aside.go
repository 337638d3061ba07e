package conversation

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// ReserveAside puts a model call that no run makes in line for a plan's shared budgets, and reports whether it may be
// sent. answer is nil for a call that gets none. Call release in either case, once any cost has been committed.
func (h *Host) ReserveAside(
	ctx context.Context, p *plan.Plan, name string, promptTokens int64, answer *model.Options,
) (release func(), room bool) {
	most := model.Usage{Input: promptTokens}
	if answer != nil {
		most.Output = int64(cmp.Or(answer.MaxTokens, assumedAnswerTokens))
	}
	current := h.settings.Read(rows.NewReader(h.store)).Settings
	held := h.newReservation(p.Policy.Pools(), most, price.Of(current, name).Cost(model.Response{Usage: most}))
	reserved, ended := make(chan fsm.Position, 1), make(chan struct{})
	h.mu.Lock() // as in find, so that nothing starts once Run waits
	if h.ctx.Err() == nil {
		h.workers.Go(func() { h.holdAside(held, reserved, ended) })
	}
	h.mu.Unlock()
	select {
	case at := <-reserved:
		budgets := slices.DeleteFunc(p.Policy.Budgets(), func(b policy.Budget) bool { return b.Pool == "" })
		room = at != 0 && h.awaitRoom(ctx, budgets, held, at)
	case <-ctx.Done():
	case <-h.ctx.Done():
	}
	return func() { close(ended) }, room
}

// holdAside makes a reservation and ends it. It outlasts its caller, who may leave while a commit is in doubt.
func (h *Host) holdAside(held *rows.Reservation, reserved chan<- fsm.Position, ended <-chan struct{}) {
	holder := rows.Agent{Generation: rand.Text()}.Conversation("")
	commit := func(build func(*rows.Tx)) (fsm.Position, error) {
		return store.Commit(h.ctx, store.WithRetry(h.node, store.UntilQuorum), store.Transaction{
			Guards: []store.Guard{{Check: h.self.Alive(), Err: errNotOwner}},
			Build: func(tx *rows.Tx) error {
				build(tx)
				return nil
			},
		})
	}
	at, err := commit(func(tx *rows.Tx) { tx.Reserve(holder, held) })
	reserved <- at
	select {
	case <-ended:
	case <-h.ctx.Done(): // the incarnation's reservations end with it
		return
	}
	if err == nil {
		_, err = commit(func(tx *rows.Tx) { tx.Release(holder, held) })
	}
	if err != nil { // nothing says whether that commit was made, but the rows
		until(h.ctx, func() error {
			err := h.node.QuietBarrier(h.ctx)
			if err == nil {
				_, err = commit(func(tx *rows.Tx) { tx.ReleaseLost(holder) })
			}
			return err
		})
	}
}
