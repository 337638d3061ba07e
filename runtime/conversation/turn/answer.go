package turn

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	// maxCorrections is how often an answer that does not fit the output goes back to the model.
	maxCorrections = 2
	// maxEmptyRetries is low, since each empty answer is billed and the same prompt tends to get another.
	maxEmptyRetries = 2
)

const correction = "Your answer was not accepted: %s\n" +
	"Answer again with only one JSON value that fits the schema, and no other text."

// usable returns the response without what must not be acted on, and with its Finish filled in.
func usable(response model.Response) model.Response {
	response.Parts = slices.Clone(response.Parts)
	switch response.Finish {
	case model.FinishRefused:
		response.Parts = slices.DeleteFunc(response.Parts, isCall)
	case model.FinishLength:
		for i, part := range response.Parts {
			if isCall(part) && part.Malformed == "" {
				response.Parts[i].Malformed = "the answer was cut off before it was complete"
			}
		}
	default:
		response.Finish = model.FinishStop
		if slices.ContainsFunc(response.Parts, isCall) {
			response.Finish = model.FinishToolCalls
		}
	}
	return response
}

func isCall(part model.Part) bool { return part.Kind == model.ToolCall }

func saysSomething(part model.Part) bool {
	return isCall(part) || part.Kind == model.Text && strings.TrimSpace(part.Text) != ""
}

// silence is the failure of an answer with no text and no call, or nil. After a
// tool's result a plain stop is none: the work is done, and there is nothing to add.
func (m *machine) silence(response model.Response) *model.Error {
	run := m.Run
	switch {
	case slices.ContainsFunc(response.Parts, saysSomething):
		return nil
	case response.Finish == model.FinishRefused:
		return &model.Error{Type: model.Refused, Message: run.Model + " refused to answer"}
	case response.Finish == model.FinishLength:
		return &model.Error{Type: string(EmptyAnswer), Message: run.Model +
			" used all its tokens before it wrote an answer; raise model_options.max_tokens, or lower reasoning_effort"}
	case run.ToolCalls > 0:
		return nil
	}
	return &model.Error{
		Type: string(EmptyAnswer), Message: run.Model + " answered with no text and no tool call",
		Retryable: run.Failures < min(maxEmptyRetries, m.Plan.Retries) && run.Outage.Rounds == 0,
	}
}

func (m *machine) answered(in ModelEnded, data protocol.EventData) {
	run := m.Run
	run.Answers++
	run.Failures, run.Outage, run.Waived, run.Compacted = 0, Outage{}, nil, false

	answer := Entry{Message: model.Message{
		ID: in.ID, Role: model.Assistant, Parts: in.Response.Parts, Origin: m.model().Provider,
	}}
	m.nameCalls(&answer)
	run.CallsFrom = m.History
	m.remember(answer)
	if usage := in.Response.Usage; usage.Input > 0 {
		m.Context.Tokens = int(usage.Input + usage.Output)
	}

	data.Status = "ok"
	if len(answer.Tools) > 0 {
		m.endAnswer(answer.Parts, data)
		m.admitCalls(answer)
		return
	}
	text := Publish(answer.Message).Text()
	if m.Plan.Output != nil && in.Response.Finish == model.FinishRefused { // no correction mends a refusal
		data.Status = "error"
		data.Error = protocol.Errorf(model.Refused, "%s refused to answer: %s", run.Model, brief(text))
		m.endAnswer(answer.Parts, data)
		m.fail(data.Error)
		return
	}
	output, mismatch := m.checkOutput(text, in.Response.Finish)
	if mismatch != nil {
		data.Status, data.Error = "error", protocol.Errorf(InvalidOutput, "%s", brief(mismatch.Error()))
		m.endAnswer(answer.Parts, data)
		m.sendBack(in.ID, mismatch, data.Error)
		return
	}
	final := *m.endAnswer(answer.Parts, data)
	if in.Terse {
		final.Parts = nil
	}
	run.Structured = output != nil
	m.endRun(protocol.RunCompleted, protocol.EventRunCompleted, protocol.EventData{
		Messages: []protocol.Message{final}, FinishReason: run.FinishReason, Output: output,
	}).Text = text
}

// checkOutput returns the value of a final answer, or nil if the plan asks for none.
func (m *machine) checkOutput(text string, finish model.Finish) (json.RawMessage, error) {
	switch {
	case m.Plan.Output == nil:
		return nil, nil
	case finish == model.FinishLength: // 1 is as valid as the 125 that was meant
		return nil, errors.New("it was cut off at the limit of tokens")
	}
	return m.Plan.Output.Check(text)
}

// sendBack tells the model what is wrong with its answer, or fails the run once that has not helped.
func (m *machine) sendBack(id string, mismatch error, cause *protocol.Error) {
	run := m.Run
	if run.Corrections >= maxCorrections {
		m.fail(protocol.Errorf(InvalidOutput, "after %d corrections the answer still does not fit output.schema: %s",
			run.Corrections, cause.Message))
		return
	}
	run.Corrections++
	m.remember(Entry{Message: model.Message{
		ID: m.newID("msg_", 12), Role: model.User,
		Parts: []model.Part{{Kind: model.Text, Text: fmt.Sprintf(correction, mismatch)}},
	}})
	m.emitRetrying(id, m.newRetry(run.Corrections, maxCorrections, 0).eventData(cause))
}
