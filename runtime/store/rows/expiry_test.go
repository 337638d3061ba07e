package rows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

func TestRowsExpireOnlyWhenNothingNeedsThem(t *testing.T) {
	const day = 24 * time.Hour
	for _, limit := range []int{1, 3, 1000} {
		store := rowstest.New(t)
		now, stays := store.Time, map[string]bool{}
		agent := rows.Agent{ID: "acme/triage", Generation: "cAAAAAAAAAAA"}
		month, total := policy.Budget{Per: policy.PerMonth}, policy.Budget{Per: policy.PerTotal}
		save := func(tx *rows.Tx, key string, value any, kept bool) {
			tx.Save(key, value)
			stays[key] = kept
		}
		swept := store.Write(func(tx *rows.Tx) {
			for name, expires := range map[string]time.Time{"old": now.Add(-31 * day), "late": now.Add(-day), "root": {}} {
				save(tx, rows.Tokens+name, rows.Token{Token: protocol.Token{Expires: expires}}, name != "old")
			}
			save(tx, agent.Definition(), protocol.Definition{}, true)
			for name, firstKept := range map[string]uint64{"": 3, "cleared": 4, "repeated": 1} {
				c, head := agent.Conversation(name), rows.Head{State: turn.State{Admitted: 5, FirstShown: 5}}
				head.Totals.Runs = 5
				if name == "" {
					head.FirstShown = 3
				}
				save(tx, c.Head(), head, true)
				save(tx, c.Entry(0), turn.Entry{}, true)
				save(tx, c.Verdict("old"), "approved", false)
				for n := range uint64(5) {
					id, fresh := fmt.Sprint("m", n), name == "repeated" && n == 1
					receipt := rows.Receipt{Number: n, At: now.Add(-25 * time.Hour)}
					if fresh {
						receipt.At = now.Add(-23 * time.Hour)
					}
					save(tx, c.Receipt(id), receipt, fresh)
					save(tx, c.Run(n), turn.Record{MessageID: id}, n >= firstKept)
				}
			}
			for _, age := range []time.Duration{500 * day, 40 * day, day} {
				tx.Charge(agent, now.Add(-age), turn.Spend{Tokens: 1})
				tx.Grant(agent, now.Add(-age), month)
				tx.Grant(agent, now.Add(-age), total)
			}
		})
		store.Write(func(tx *rows.Tx) { save(tx, agent.Conversation("").Verdict("new"), "approved", true) })

		expiry := rows.Expiry{Now: now, Cutoff: now.Add(-30 * day), Swept: swept}
		for from, first := "", true; first || from != ""; first = false {
			store.Write(func(tx *rows.Tx) { from, _ = expiry.Sweep(tx, from, limit) })
		}
		store.Read(func(r *rows.Reader) {
			for key, want := range stays {
				if got := r.Get(key).Revision != 0; got != want {
					t.Errorf("in steps of %d: %q is kept: %t", limit, key, got)
				}
			}
			meters := 0
			r.Scan(fsm.Prefix(agent.Prefix()+"m"), func(string, fsm.Row) bool {
				meters++
				return true
			})
			inMonth, monthGrants := r.Used(agent, now, month)
			inAll, totalGrants := r.Used(agent, now, total)
			// The total, two days, one quarter of an hour, and a grant of each budget.
			if meters != 6 || inMonth.Tokens != 1 || monthGrants != 1 || inAll.Tokens != 3 || totalGrants != 3 {
				t.Errorf("%d meters give %v with %d grants, and %v with %d", meters, inMonth, monthGrants, inAll, totalGrants)
			}
		})
	}
}
