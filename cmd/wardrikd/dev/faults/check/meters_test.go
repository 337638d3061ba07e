package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

func TestAnApprovalCoversOneCallPastAnOvershoot(t *testing.T) {
	log := []history.Event{
		{Type: protocol.EventMessageCompleted, Spend: history.Spend{Tokens: 500}},
		{Type: protocol.EventRunInterrupted, Interrupts: map[string]string{"int_1": ""}},
		{Type: protocol.EventInterruptResolved, ID: "int_1", Status: string(protocol.Approved), Run: "r"},
		{Type: protocol.EventMessageStarted, Sequence: 4, Run: "r"},
		{Type: protocol.EventMessageCompleted, Spend: history.Spend{Tokens: 1}},
		{Type: protocol.EventMessageStarted, Sequence: 6, Run: "r"},
	}
	total := history.Spend{Tokens: 501}
	agent := history.Agent{ID: "a", Budget: 100, Log: log, Runs: []history.Spend{total}, Totals: total}
	var found []string
	spend(&history.History{Agents: []history.Agent{agent}}, func(format string, args ...any) {
		found = append(found, fmt.Sprintf(format, args...))
	})
	if len(found) != 1 || !strings.HasPrefix(found[0], "event 6 ") {
		t.Errorf("got %q, want only the second call refused", found)
	}
}
