package scheduler

import (
	"strconv"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

func TestAForgottenAgentLeavesTheIndexesInBoundedSteps(t *testing.T) {
	store, agent := rowstest.New(t), rows.Agent{ID: "acme/triage", Generation: "AAAAAAAAAAAA"}
	head := rows.Head{State: turn.State{Run: &turn.Run{Sender: "acme", Calls: []turn.Call{{Question: &turn.Question{Provider: "github"}}}}}}
	store.Write(func(tx *rows.Tx) {
		tx.Put(agent.Forgotten(), nil)
		for n := range 2*sweepConversations + 1 {
			c := agent.Conversation(strconv.Itoa(n))
			tx.Save(c.Head(), head)
			tx.Put(rows.Awaiting("acme")+c.Key(), nil)
		}
	})
	steps := 0
	for more := true; more; steps++ {
		store.Write(func(tx *rows.Tx) { more = sweepForgotten(tx) })
	}
	if steps != 3 {
		t.Errorf("it took %d steps, want 3", steps)
	}
	store.Read(func(r *rows.Reader) {
		for _, prefix := range []string{agent.Prefix(), rows.Forgotten, rows.Awaiting("acme")} {
			r.Scan(fsm.Prefix(prefix), func(key string, _ fsm.Row) bool {
				t.Errorf("%q is left", key)
				return false
			})
		}
	})
}
