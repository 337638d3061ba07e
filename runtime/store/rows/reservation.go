package rows

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// Reservation is what a model call may cost, set aside in shared budgets from the step that starts the call to the
// step that ends it. Each is a row, whose revision is its place in line, and part of a sum that spares most readers
// the rows. Both are written without checks, under the incarnation that makes the call, and count only while it lives.
type Reservation struct {
	Owner    fsm.Position `json:"owner"`
	Call     string       `json:"call"`
	Pools    []string     `json:"pools"`
	Tokens   int64        `json:"tokens"`
	MicroUSD int64        `json:"micro_usd,omitempty"`
}

// Reserved sums reservations.
type Reserved struct {
	turn.Spend
	Calls int64
}

func (sum *Reserved) add(row fsm.Row) {
	addTo(&sum.Spend, row)
	sum.Calls += fsm.Counters(row.Value, 3)[2]
}

func reservedSum(owner fsm.Position, pool string) string { return Node(owner) + "s" + pool }

func reservations(owner fsm.Position, pool string) string { return Node(owner) + "r" + pool }

// Reserve writes a conversation's reservation. It has one at most.
func (tx *Tx) Reserve(c Conversation, held *Reservation) {
	for _, pool := range held.Pools {
		tx.Add(reservations(held.Owner, pool)+c.Key(), held.Tokens, held.MicroUSD, 1)
		tx.Add(reservedSum(held.Owner, pool), held.Tokens, held.MicroUSD, 1)
	}
}

// Release ends a conversation's reservation, if it has one.
func (tx *Tx) Release(c Conversation, held *Reservation) {
	if held == nil {
		return
	}
	for _, pool := range held.Pools {
		tx.Delete(reservations(held.Owner, pool) + c.Key())
		tx.Add(reservedSum(held.Owner, pool), -held.Tokens, -held.MicroUSD, -1)
	}
}

// Reserved sums all that these incarnations have reserved in a pool.
func (r *Reader) Reserved(pool string, live []fsm.Position) (sum Reserved) {
	for _, owner := range live {
		sum.add(r.Get(reservedSum(owner, pool)))
	}
	return sum
}

// ReservedBefore is Reserved for those that were committed before a position. It reads each of them.
func (r *Reader) ReservedBefore(pool string, live []fsm.Position, position fsm.Position) (sum Reserved) {
	for _, owner := range live {
		r.Scan(fsm.Prefix(reservations(owner, pool)), func(_ string, row fsm.Row) bool {
			if row.Revision < position {
				sum.add(row)
			}
			return true
		})
	}
	return sum
}
