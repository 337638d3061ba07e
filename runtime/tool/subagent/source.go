// Package subagent offers other agents as tools. It says which conversation a call goes to. The two conversations do
// the rest by posting to each other: see package turn.
//
// It is internal to Wardrik and may change in any release.
package subagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Name is the source's name, as in subagents/billing.
const Name = "subagents"

const schema = `{"type":"object","properties":{` +
	`"content":{"type":"string","description":"The task, with all that the agent must know. It sees nothing else."},` +
	`"conversation":{"type":"string","description":"To follow up, the conversation of an earlier result. ` +
	`Leave it out to start afresh."}},"required":["content"],"additionalProperties":false}`

// Source offers a tool for each of a definition's subagents.
type Source struct{}

// GrantedBy implements source.Granted.
func (Source) GrantedBy(d *protocol.Definition) bool { return len(d.Subagents) > 0 }

// Offer follows from the definition alone. A call is harmless, since the child's own policy guards what it does.
func (Source) Offer(_ *rows.Tx, q source.Query) (offer source.Offer) {
	for _, name := range slices.Sorted(maps.Keys(q.Definition.Subagents)) {
		standard := fmt.Sprintf("Hands a task to the agent %s, and returns its answer.", name)
		offer.Specs = append(offer.Specs, tool.Spec{
			Name: Name + "/" + name, Description: cmp.Or(q.Definition.Subagents[name].Description, standard),
			Schema: json.RawMessage(schema), Hints: tool.Hints{Traits: tool.Traits{Delegates: true, Harmless: true}},
		})
	}
	return offer
}

// Prepare has nothing to wait for.
func (Source) Prepare(context.Context, source.Query) {}

// Call sends nothing, because a step delegates these calls.
func (Source) Call(context.Context, source.Call) source.Result {
	return source.Result{Outcome: tool.Outcome{Fate: tool.NotSent, Text: "a subagent is called within a step"}}
}

// Delegate names a new conversation after the call that begins it. The child must be the one that both the run's
// definition and the present one name. So taking an entry away works at once, and pointing it elsewhere never changes
// whom an approved call reaches.
func (Source) Delegate(tx *rows.Tx, call source.Call) (to rows.Conversation, content string, err error) {
	var arguments struct{ Content, Conversation string }
	if err := json.Unmarshal(call.Arguments, &arguments); err != nil {
		return to, "", err
	}
	name := strings.TrimPrefix(call.Name, Name+"/")
	child, bound := tx.BoundSubagents(call.Conversation.Agent)[name]
	switch size := len(arguments.Content); {
	case !bound || child.ID != call.Definition.Subagents[name].Agent:
		return to, "", fmt.Errorf("%s is no longer a subagent", name)
	case !tx.Exists(child):
		return to, "", fmt.Errorf("the agent behind %s was forgotten; "+
			"this agent must be defined again to call another", name)
	case strings.TrimSpace(arguments.Content) == "":
		return to, "", errors.New("content: must have some text")
	case size > protocol.MaxMessageBytes:
		return to, "", fmt.Errorf("content: is %d bytes, and the limit is %d", size, protocol.MaxMessageBytes)
	case arguments.Conversation != "" && !began(tx, call.Conversation, child, arguments.Conversation):
		return to, "", fmt.Errorf("conversation: %.64q is not from an earlier result of %s here; "+
			"leave it out to start afresh", arguments.Conversation, name)
	}
	return child.Conversation(cmp.Or(arguments.Conversation, call.ID)), arguments.Content, nil
}

// began reports whether a call of the parent began that conversation of the child.
func began(tx *rows.Tx, parent rows.Conversation, child rows.Agent, handle string) bool {
	var called rows.Agent
	if len(handle) <= protocol.MaxIDBytes {
		tx.Load(parent.Handle(handle), &called)
	}
	return called == child
}
