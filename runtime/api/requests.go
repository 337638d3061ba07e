package api

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Requests returns a page of what a run's model calls were given. No prompt is stored: each is made again by the code
// that made it then.
func (s *Scope) Requests(
	ctx context.Context, target protocol.Target, run string, page protocol.Page,
) (none protocol.Requests, err error) {
	if err := s.authorizeAtLevel2(ctx, protocol.Reader, target, "a record of model calls"); err != nil {
		return none, err
	}
	limit, err := pageSize(page.Limit, protocol.DefaultPageSize)
	if err != nil {
		return none, err
	}
	after, err := strconv.ParseUint(page.After, 10, 64)
	if page.After != "" && err != nil {
		return none, notAPage("after")
	}
	return queryAgent(ctx, s, target, func(v view, c rows.Conversation) (protocol.Requests, error) {
		recorded, err := v.recording(c, run)
		if err != nil {
			return none, err
		}
		found, size := protocol.Requests{Requests: []protocol.Request{}}, 0
		for _, call := range recorded.calls {
			if uint64(call.position) <= after {
				continue
			}
			if len(found.Requests) == limit || size >= pageBytes {
				found.Next = new(strconv.FormatUint(after, 10))
				break
			}
			in, err := recorded.inputs(v, call.ModelCall)
			if err != nil {
				return none, err
			}
			found.Requests = append(found.Requests, in.request(call.ModelCall))
			size, after = size+in.size(), uint64(call.position)
		}
		return found, nil
	})
}

func (s *Scope) authorizeAtLevel2(
	ctx context.Context, role protocol.Role, target protocol.Target, feature string,
) error {
	if err := s.authorize(ctx, role, target); err != nil {
		return err
	}
	return s.requireLevel(ctx, capability.Level2, feature)
}

// recording is what is kept of a run and its model calls.
type recording struct {
	turn.Record
	conversation rows.Conversation
	head         rows.Head
	calls        []recordedCall
	plans        plan.Cache
}

type recordedCall struct {
	rows.ModelCall
	position fsm.Position
}

func (v view) recording(c rows.Conversation, run string) (*recording, error) {
	head := v.Head(c)
	record, number, found := v.FindRun(c, head, run)
	switch {
	case !found:
		return nil, protocol.Errorf(protocol.NotFound, "the conversation has no run %.64q", run)
	case number < head.FirstShown:
		return nil, protocol.Errorf(protocol.NotFound, "the run's history has been cleared")
	}
	recorded := &recording{Record: record, conversation: c, head: head}
	keys := fsm.Prefix(c.ModelCalls(number)).After(c.ModelCalls(number) + eventlog.SweptThrough(v.Reader).Key())
	v.Scan(keys, func(key string, row fsm.Row) bool {
		call := recordedCall{position: fsm.PositionOf(key)}
		v.Decode(key, row, &call.ModelCall)
		recorded.calls = append(recorded.calls, call)
		return true
	})
	if len(recorded.calls) == 0 && (record.InputTokens > 0 || record.Status == protocol.RunCompleted) {
		return nil, notRecorded()
	}
	return recorded, nil
}

func notRecorded() error {
	return protocol.Errorf(protocol.NotFound, "the run's model calls are not on record: retention has passed it, "+
		"it is a copy, or it ran before the cluster was upgraded")
}

// inputs is all that a model call is made from.
type inputs struct {
	plan    *plan.Plan
	summary string
	entries []turn.Entry
}

func (r *recording) inputs(v view, call rows.ModelCall) (in inputs, err error) {
	pin, pinKept := v.PinOf(r.conversation, r.head, call.Pin)
	summary, summaryKept := v.SummaryBefore(r.conversation, r.head, call.From)
	if !pinKept || !summaryKept {
		return in, notRecorded()
	}
	in.summary, in.entries = summary, v.Entries(r.conversation, call.From, call.To)
	in.plan, err = r.plans.Follow(pin)
	return in, err
}

func (in inputs) size() int {
	size := len(in.plan.Encoded) + len(in.summary)
	for _, entry := range in.entries {
		size += entry.Size()
	}
	return size
}

func (in inputs) call(name string) gateway.Call {
	messages := gateway.Prompt(in.summary, gateway.WithDates(in.plan, in.entries))
	return gateway.Call{Plan: in.plan, Model: name, Messages: messages}
}

func (in inputs) request(recorded rows.ModelCall) protocol.Request {
	shown := protocol.Request{ID: recorded.ID, Model: recorded.Model, Tools: []protocol.RequestTool{}}
	var given model.Request
	if call := in.call(recorded.Model); recorded.Window != 0 {
		shown.Purpose, given = "summary", call.SummaryRequest(recorded.Window)
	} else {
		shown.Purpose, given = "answer", call.AnswerRequest()
		call.FitAttachments(&given)
	}
	shown.Instructions, shown.Output = given.Instructions, given.Output
	for _, offered := range given.Tools {
		shown.Tools = append(shown.Tools, protocol.RequestTool(offered))
	}
	for _, message := range given.Messages {
		shown.Messages = append(shown.Messages, asGiven(message))
	}
	return shown
}

// asGiven is turn.Publish for any message. A result is the text that the model read, notes included.
func asGiven(message model.Message) protocol.Message {
	if message.Role != model.ToolRole {
		return *turn.Publish(message)
	}
	result := message.Parts[0]
	message.Parts = message.Parts[1:]
	shown := turn.Publish(message)
	text, _ := json.Marshal(result.Text) // a string always encodes
	first := protocol.Part{Type: protocol.ToolResponsePart, ID: result.CallID, Response: text}
	shown.Parts = append([]protocol.Part{first}, shown.Parts...)
	return *shown
}
