package source

import (
	"fmt"

	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Delegator is a Source whose tools have the trait Delegates: another conversation answers their calls.
type Delegator interface {
	// Delegate returns that conversation, and the message for it. It runs inside a step, in place of Call.
	// Its error is written for the model.
	Delegate(tx *rows.Tx, call Call) (to rows.Conversation, content string, err error)
}

// Delegate asks the source of a call's tool who answers it.
func (g *Registry) Delegate(tx *rows.Tx, call Call) (to rows.Conversation, content string, err error) {
	delegator, ok := g.Builtin[tool.SourceOf(call.Name)].(Delegator)
	if !ok {
		return to, "", fmt.Errorf("no source of this node hands %s to another agent", call.Name)
	}
	return delegator.Delegate(tx, call)
}
