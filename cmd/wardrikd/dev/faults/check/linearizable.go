package check

import (
	"net/http"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
)

// access reads or writes a register: an agent's definition, or whether a token stands.
type access struct {
	write bool
	value string
}

// A token's register is empty until it is revoked. Nobody can use one before it is made.
const revoked = "revoked"

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || a.value == state, a.value
	},
}

// linearizable: definitions and tokens each behave as one register, whichever node is asked.
func linearizable(h *history.History, fail report) {
	registers := map[string][]history.Op{}
	for _, op := range h.Ops {
		switch op.Kind {
		case history.Define, history.Read:
			registers["the definition of "+op.Agent] = append(registers["the definition of "+op.Agent], op)
		case history.Revoke, history.Use:
			registers["the token "+op.Key] = append(registers["the token "+op.Key], op)
		}
	}
	for name, ops := range registers {
		if !porcupine.CheckOperations(register, operations(ops)) {
			fail("no order explains what clients saw of %s", name)
		}
	}
}

// operations bounds the search. A write whose outcome is unknown could take effect at any later
// time. But its value is its own, so if nobody read that it may as well never have happened, and
// otherwise it happened before the first such read returned.
func operations(ops []history.Op) (all []porcupine.Operation) {
	add := func(a access, call, end time.Duration) {
		all = append(all, porcupine.Operation{Input: a, Call: int64(call), Return: int64(max(call, end))})
	}
	firstRead := map[string]time.Duration{}
	for _, op := range ops {
		if value, ok := valueRead(op); ok {
			add(access{value: value}, op.Call, op.Return)
			if at, read := firstRead[value]; !read || op.Return < at {
				firstRead[value] = op.Return
			}
		}
	}
	for _, op := range ops {
		write := access{write: true, value: op.Value}
		if op.Kind == history.Revoke {
			write.value = revoked
		} else if op.Kind != history.Define {
			continue
		}
		if at, read := firstRead[write.value]; op.Outcome == history.OK {
			add(write, op.Call, op.Return)
		} else if op.Outcome == history.Unknown && read {
			add(write, op.Call, at)
		}
	}
	return all
}

func valueRead(op history.Op) (value string, ok bool) {
	switch op.Kind {
	case history.Read:
		return op.Value, op.Outcome == history.OK || op.Status == http.StatusNotFound
	case history.Use:
		if op.Status == http.StatusUnauthorized {
			return revoked, true
		}
		return "", op.Outcome == history.OK
	}
	return "", false
}
