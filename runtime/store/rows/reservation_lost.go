package rows

import (
	"strings"

	"github.com/wardrikd/wardrik/fsm"
)

// ReleaseLost ends the reservation of a conversation whose head is damaged, and so cannot name it. It reads them all.
func (tx *Tx) ReleaseLost(c Conversation) {
	ownerEnd := len(Node(0))
	tx.Scan(fsm.Prefix(Nodes), func(key string, row fsm.Row) bool {
		owner := fsm.PositionOf(key[:ownerEnd])
		rest, isReservation := strings.CutPrefix(key, reservations(owner, ""))
		if pool, isOwn := strings.CutSuffix(rest, c.Key()); isReservation && isOwn {
			n := fsm.Counters(row.Value, 2)
			tx.Require(key, row.Revision)
			tx.Release(c, &Reservation{Owner: owner, Pools: []string{pool}, Tokens: n[0], MicroUSD: n[1]})
		}
		return true
	})
}
