package rows_test

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

var shop = rows.Agent{ID: "acme/shop", Generation: "0123456789ab"}

func TestATransactionIsRefusedIfWhatItReadHasChanged(t *testing.T) {
	store := rowstest.New(t)
	for _, change := range []func(*rows.Tx){
		func(tx *rows.Tx) { tx.Save("read", "created") },
		func(tx *rows.Tx) { tx.Save("read", "created") },
		func(tx *rows.Tx) { tx.Delete("read") },
	} {
		stale := store.Begin()
		stale.Get("read")
		stale.Save("written", true)
		store.Write(change)
		if result := store.Send(stale); result.Outcome != fsm.Refused {
			t.Fatalf("got %+v", result)
		}
	}
}

func TestAReaderKeepsItsFirstFailure(t *testing.T) {
	store := rowstest.New(t)
	store.Write(func(tx *rows.Tx) { tx.Save("text", "not a number") })
	r := rows.NewReader(store.Store)
	r.Load("text", new(int))
	if row := r.Get("text"); r.Err() == nil || row.Revision != 0 {
		t.Fatalf("after a row of the wrong shape: %+v, %v", row, r.Err())
	}
}

func TestKeysReadBack(t *testing.T) {
	// Both numbers hold zero bytes, which elsewhere part a key's fields.
	at, incarnation := time.UnixMilli(1<<40), fsm.Position(1<<56)
	for _, name := range []string{"", "C1", "issue/7 é"} {
		c := shop.Conversation(name)
		queue, subject := rows.ParseDue(c.ClockDue("daily", rows.Clock{Queued: at}))
		if got, trigger := rows.ParseSubject(subject); queue != rows.Clocks || got != c || trigger != "daily" {
			t.Errorf("the clock of %q reads as %q, %+v, %q", name, queue, got, trigger)
		}
		if owner, got := rows.ParseNode(rows.InHand(incarnation) + c.Key()); owner != incarnation || got != c {
			t.Errorf("%q in hand reads as %v, %+v", name, owner, got)
		}
	}
}

func TestABudgetCountsExactlyItsPeriod(t *testing.T) {
	for _, timezone := range []string{"UTC", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati"} {
		for _, per := range []string{policy.PerDay, policy.PerWeek, policy.PerMonth} {
			t.Run(timezone+" "+per, func(t *testing.T) {
				stack, err := policy.Compile(protocol.Policy{
					Budget: &protocol.Budget{Tokens: new(int64(100)), Per: per, Timezone: timezone},
				})
				if err != nil {
					t.Fatal(err)
				}
				store, budget := rowstest.New(t), stack.Budgets()[0]
				now := time.Date(2026, 3, 12, 12, 0, 0, 0, time.UTC) // St John's clocks have changed this month
				start := budget.PeriodStart(now)
				store.Write(func(tx *rows.Tx) {
					tx.Charge(shop, start.Add(-time.Millisecond), turn.Spend{Tokens: 1000})
					tx.Charge(shop, start, turn.Spend{Tokens: 90})
					tx.Charge(shop, now, turn.Spend{Tokens: 9})
				})
				isSpentAt := func(more int64) {
					store.Read(func(r *rows.Reader) {
						if r.Spent(shop, now, budget, turn.Spend{Tokens: more - 1}) ||
							!r.Spent(shop, now, budget, turn.Spend{Tokens: more}) {
							t.Errorf("it does not have %d tokens left", more)
						}
					})
				}
				isSpentAt(1)
				store.Write(func(tx *rows.Tx) { tx.Grant(shop, now, budget) })
				isSpentAt(101)
			})
		}
	}
}

func TestAClaimIsTheHeadsOwner(t *testing.T) {
	store, c := rowstest.New(t), shop.Conversation("")
	for _, head := range []rows.Head{{}, {Owner: 1<<63 + 5}, {Owner: 7, Node: "n1", Pin: "p"}, {Node: `{"owner":3,`}} {
		revision := store.Write(func(tx *rows.Tx) { tx.Save(c.Head(), &head) })
		store.Read(func(r *rows.Reader) {
			if got := r.Claim(c); got.Owner != head.Owner || got.Revision != revision {
				t.Errorf("the claim of %+v is %+v", head, got)
			}
		})
	}
}
