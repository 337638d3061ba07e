package conversation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// A shared budget has no lock and no row that turns compete for. The step that starts a model call also writes a
// reservation, and the log puts all reservations in order. The call is sent once what is spent, with the reservations
// ahead of it, leaves something of the budget. So only the last call that is sent can pass the cap.

const (
	// assumedAnswerTokens is reserved for an answer when the definition has no max_tokens.
	assumedAnswerTokens = 4096
	// A call that waits for room looks again after the first pause, and then less and less often.
	firstRoomPause, lastRoomPause = 5 * time.Millisecond, 250 * time.Millisecond
)

// updateReservation makes the conversation's reservation match the model call that it has in flight on this node.
func (s *step) updateReservation() {
	c, held, run := s.c, s.head.Reserved, s.head.Run
	self := c.host.self.Incarnation
	calling := run != nil && run.ModelCall != nil && s.head.Owner == self
	if calling && held != nil && held.Owner == self && held.Call == run.ModelCall.ID {
		return
	}
	s.Release(c.id, held)
	s.head.Reserved = nil
	plan := cmp.Or(s.newPlan(), c.plan)
	if !calling || len(plan.Policy.Pools()) == 0 {
		return
	}
	// The context's size leaves the overhead out until a provider has counted it. Too much is the safe side.
	most := model.Usage{
		Input:  int64(s.head.Context.Tokens + plan.Overhead),
		Output: int64(cmp.Or(plan.ModelOptions().MaxTokens, assumedAnswerTokens)),
	}
	s.head.Reserved = c.host.newReservation(plan.Policy.Pools(), most, s.Cost(run.Model, most))
	s.head.Reserved.Call = run.ModelCall.ID
	s.Reserve(c.id, s.head.Reserved)
}

// newReservation sets aside the most that a call from this node may use. cost is nil for a model with no price.
func (h *Host) newReservation(pools []string, most model.Usage, cost *protocol.Cost) *rows.Reservation {
	held := &rows.Reservation{Owner: h.self.Incarnation, Pools: pools, Tokens: most.Input + most.Output}
	if cost != nil {
		held.MicroUSD = cost.MicroUSD
	}
	return held
}

// withinSharedBudgets holds back the model call that was just committed until its shared budgets have room for it.
func (c *actor) withinSharedBudgets(call work) work {
	held, position, waived := c.head.Reserved, c.head.Revision, c.head.Run.Waived
	if held == nil {
		return call
	}
	budgets := slices.DeleteFunc(c.plan.Policy.Budgets(), func(b policy.Budget) bool {
		return b.Pool == "" || slices.Contains(waived, b.Key())
	})
	c.live.serve(held.Call, model.Served{Unsent: true})
	return func(ctx context.Context, observed telemetry.Call, end func(func(*step) error)) {
		if c.host.awaitRoom(ctx, budgets, held, position) {
			c.live.serve(held.Call, model.Served{})
			call(ctx, observed, end)
			return
		}
		observed.ModelEnded(turn.ModelEnded{}, true)
		if ctx.Err() == nil {
			end(applying(turn.Withheld{ID: held.Call}))
		}
	}
}

// room is how a budget stands for one call. A greater value is worse.
type room int

const (
	roomLeft room = iota
	roomReserved
	roomSpent
)

// awaitRoom reports whether the call that reserved at that position may be sent.
func (h *Host) awaitRoom(ctx context.Context, budgets []policy.Budget, own *rows.Reservation, at fsm.Position) bool {
	if !h.awaitReplica(ctx, at) {
		return false
	}
	for pause := firstRoomPause; ; pause = min(2*pause, lastRoomPause) {
		if found := h.findRoom(budgets, own, at); found != roomReserved {
			return found == roomLeft
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

// findRoom reads one view, in which each other call is either reserved or spent.
func (h *Host) findRoom(budgets []policy.Budget, own *rows.Reservation, at fsm.Position) (worst room) {
	live := h.node.Roster().Incarnations()
	view := h.store.View()
	defer view.Close()
	r, now := rows.NewReader(view), wall.Now()
	for _, budget := range budgets {
		use, others := r.SharedUse(budget, now), r.Reserved(budget.Pool, live)
		others.Spend = others.Plus(turn.Spend{Tokens: -own.Tokens, MicroUSD: -own.MicroUSD})
		others.Calls--
		switch {
		case budget.Spent(use.Tokens, use.MicroUSD, use.Grants):
			worst = roomSpent
		case leavesRoom(budget, use, others):
		case !leavesRoom(budget, use, r.ReservedBefore(budget.Pool, live, at)):
			worst = max(worst, roomReserved)
		}
	}
	if r.Err() != nil {
		return roomSpent // the step that follows reads the meter too, and deals with the failure
	}
	return worst
}

// leavesRoom counts calls at no less than the period's average, in case their reservations are too low.
func leavesRoom(budget policy.Budget, use rows.SharedUse, ahead rows.Reserved) bool {
	calls := max(use.Calls, 1)
	tokens := max(ahead.Tokens, use.Tokens/calls*ahead.Calls)
	microUSD := max(ahead.MicroUSD, use.MicroUSD/calls*ahead.Calls)
	return !budget.Spent(use.Tokens+tokens, use.MicroUSD+microUSD, use.Grants)
}
