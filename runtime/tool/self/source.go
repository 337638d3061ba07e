// Package self has the tools by which an agent reads about itself, and schedules its own follow-ups.
//
// It is internal to Wardrik and may change in any release.
package self

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Name is the source's name, as in self/*.
const Name = tool.Self

// The tools, as the model sees them.
const (
	read           = "self_read"
	definitionRead = "self_definition_read"
	schedule       = "self_schedule"
	triggerSet     = "self_trigger_set"
	triggerRemove  = "self_trigger_remove"
)

// Parts of the tools' schemas.
const (
	nameProperty   = `"name":{"type":"string","description":"The follow-up's name: letters, digits, - or _."}`
	timeProperties = `"prompt":{"type":"string","description":"The message that you will be sent."},` +
		`"at":{"type":"string","description":"One time, in RFC 3339. Give this or every."},` +
		`"every":{"type":"string","description":"Five-field cron, or an interval such as 30m, 2h or 1d."},` +
		`"timezone":{"type":"string","description":"The IANA zone of the times, such as Europe/Paris."}`
	ruleProperties = `"overlap":{"type":"string","enum":["skip","queue"],` +
		`"description":"What to do if this conversation is busy then."},` +
		`"missed":{"type":"string","enum":["run_once","skip"],"description":"What to do about a time that was missed."}`
)

// Source offers the tools of self/*.
type Source struct{ Store *fsm.Store }

// Offer has no tools until every node could fire a follow-up.
func (s Source) Offer(*rows.Tx, source.Query) source.Offer {
	if s.Store.Level() < capability.Level2 {
		return source.Offer{}
	}
	reads := tool.Hints{ReadOnly: true, Traits: tool.Traits{ShortName: true, Dated: true}}
	writes := tool.Hints{Traits: tool.Traits{ShortName: true, Dated: true, InStep: true, Serial: true}}
	return source.Offer{Revision: 1, Specs: []tool.Spec{
		spec(read, reads, "Returns who you are, the time, today's spend and this conversation's follow-ups.", ""),
		spec(definitionRead, reads, "Returns your definition: instructions, model, tools and triggers.", ""),
		spec(schedule, writes, "Schedules a follow-up: a message that you are sent in this conversation later.",
			`"prompt"`, timeProperties, nameProperty),
		spec(triggerSet, writes, "Adds a follow-up to this conversation, or replaces the one of that name.",
			`"name","prompt"`, nameProperty, timeProperties, ruleProperties),
		spec(triggerRemove, writes, "Removes one of this conversation's follow-ups.", `"name"`, nameProperty),
	}}
}

func spec(name string, hints tool.Hints, description, required string, properties ...string) tool.Spec {
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + required +
		`],"additionalProperties":false}`
	return tool.Spec{
		Name: Name + "/" + name, Description: description, Schema: json.RawMessage(schema), Hints: hints,
	}
}

// Prepare has nothing to wait for.
func (Source) Prepare(context.Context, source.Query) {}

// Call makes a change in the step that records its result, so it is never in doubt.
func (s Source) Call(ctx context.Context, call source.Call) source.Result {
	if !call.AwaitLog(ctx) {
		return source.Result{Outcome: tool.CalledOff()}
	}
	switch name := strings.TrimPrefix(call.Name, Name+"/"); name {
	case read:
		return source.Result{Outcome: describe(rows.NewReader(s.Store), call)}
	case definitionRead:
		return source.Result{Outcome: answer(readDefinition(rows.NewReader(s.Store), call))}
	default:
		return source.Result{Change: func(step source.Step) tool.Outcome { return answer(change(step, call, name)) }}
	}
}

func answer(value any, err error) tool.Outcome {
	var encoded []byte
	if err == nil {
		encoded, err = plainjson.Marshal(value)
	}
	if err != nil {
		return tool.Outcome{Fate: tool.Answered, IsError: true, Text: err.Error()}
	}
	text, cut := tool.Cut(string(encoded))
	return tool.Outcome{Fate: tool.Answered, Text: text, Structured: true, Truncated: cut}
}
