package turn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

const unsettled = "The call has no result: this conversation is a copy, made while the call was pending. " +
	"It may have run in the original, or may still. It will not run here."

// Copy makes the state of a conversation from another's history and then its runs. The state has nothing in flight
// or waiting. Since an archive can say anything, Copy refuses what the machine could not have written.
type Copy struct {
	// State begins with its Context.From, Outside and Began filled in.
	State State
	// open has the calls without a result, and roles has the role of each entry.
	open    []string
	roles   []model.Role
	runsEnd uint64
}

// AddEntry appends to the history.
func (c *Copy) AddEntry(entry Entry) error {
	if err := entry.check(); err != nil {
		return err
	}
	switch {
	case entry.Role == model.ToolRole:
		i := slices.Index(c.open, entry.Parts[0].CallID)
		if i < 0 {
			return errors.New("it is the result of no call")
		}
		c.open = slices.Delete(c.open, i, i+1)
	case len(c.open) > 0:
		return errors.New("it follows a call that has no result")
	}
	for _, part := range entry.Parts {
		if isCall(part) {
			c.open = append(c.open, part.CallID)
		}
	}
	if c.State.History >= c.State.Context.From {
		c.State.Context.Tokens += entry.estimateTokens()
	}
	c.roles = append(c.roles, entry.Role)
	c.State.History++
	return nil
}

var partsOfRole = map[model.Role][]model.PartKind{
	model.User:      {model.Text, model.Blob},
	model.Assistant: {model.Text, model.Reasoning, model.ToolCall},
	model.ToolRole:  {model.ToolResult, model.Blob},
}

func (e Entry) check() error {
	if partsOfRole[e.Role] == nil {
		return fmt.Errorf("its role is %.40q", e.Role)
	}
	for _, part := range e.Parts {
		switch {
		case !slices.Contains(partsOfRole[e.Role], part.Kind):
			return fmt.Errorf("it has a part of the kind %.40q", part.Kind)
		case (part.Kind == model.Blob) != (part.Attachment != nil):
			return errors.New("only a blob has an attachment, and each must")
		case isCall(part) && !bytes.HasPrefix(part.Arguments, []byte("{")):
			return errors.New("a call's arguments must be an object")
		}
	}
	if e.Role != model.ToolRole {
		return nil
	}
	if len(e.Parts) == 0 || e.Parts[0].Kind != model.ToolResult {
		return errors.New("it must begin with a result")
	}
	if length := e.Result.Length; length != nil && (*length < 0 || *length > len(e.Parts[0].Text)) {
		return errors.New("its result is not as long as it says")
	}
	if value, failure := e.Result.publish(e.Parts[0].Text); failure == nil && !json.Valid(value) {
		return errors.New("its structured result is not JSON")
	}
	return nil
}

// Unsettled returns a result for each call that has none. Add them once the history has been copied.
func (c *Copy) Unsettled() (results []Entry) {
	for _, id := range c.open {
		results = append(results, Entry{Result: Result{Error: Cancelled}, Message: model.Message{
			ID: "msg_" + id, Role: model.ToolRole,
			Parts: []model.Part{{Kind: model.ToolResult, CallID: id, Text: unsettled, Failed: true}},
		}})
	}
	return results
}

// AddRun appends a run, whose bounds count the copy's entries. One that had not ended becomes cancelled.
func (c *Copy) AddRun(record *Record) error {
	ended := []protocol.RunStatus{protocol.RunCompleted, protocol.RunFailed, protocol.RunCancelled}
	if !slices.Contains(ended, record.Status) {
		record.Status, record.To = protocol.RunCancelled, c.State.History
		record.FinishedAt, record.DurationMS = record.StartedAt, new(int64)
		record.Error, record.FinishReason, record.Structured = nil, "", false
	}
	if record.From < c.runsEnd || record.To < record.From || !c.canCut(record.To) ||
		record.From < record.To && c.roles[record.From] != model.User {
		return errors.New("its bounds do not fit the history")
	}
	c.runsEnd = record.To
	totals := &c.State.Totals
	c.State.Admitted++
	totals.Runs++
	if record.Status == protocol.RunFailed {
		totals.Failed++
	}
	totals.ToolCalls += record.ToolCalls
	totals.InputTokens += record.InputTokens
	totals.OutputTokens += record.OutputTokens
	totals.CostMicroUSD += record.CostMicroUSD
	totals.LastAt = new(record.StartedAt)
	return nil
}

// AddSummary says what stands for the entries before Context.From.
func (c *Copy) AddSummary(summary string) error {
	context := &c.State.Context
	if !c.canCut(context.From) || (summary == "") != (context.From == 0) {
		return errors.New("its summary does not fit the history")
	}
	if summary != "" {
		context.Summary = len(summary)/BytesPerToken + 1
		context.Tokens += context.Summary
	}
	return nil
}

// canCut reports whether the place before an entry parts no call from its result.
func (c *Copy) canCut(entry uint64) bool {
	return entry == c.State.History || entry < c.State.History && c.roles[entry] != model.ToolRole
}
