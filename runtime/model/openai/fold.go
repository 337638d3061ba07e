package openai

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// chunk also has the fields that compatible servers add.
type chunk struct {
	Choices []struct {
		Delta        delta  `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage  *usage          `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type delta struct {
	Content          string     `json:"content"`
	Refusal          string     `json:"refusal"`
	Reasoning        string     `json:"reasoning"`
	ReasoningContent string     `json:"reasoning_content"`
	ReasoningDetails []fields   `json:"reasoning_details"`
	ToolCalls        []fragment `json:"tool_calls"`
}

type usage struct {
	Prompt     uint32 `json:"prompt_tokens"`
	Completion uint32 `json:"completion_tokens"`
	Details    struct {
		Cached     uint32 `json:"cached_tokens"`
		CacheWrite uint32 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`

	// OpenRouter reports USD. With the user's own key, Cost is only its fee.
	Cost        any  `json:"cost"`
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
	// xAI reports ticks.
	Ticks *float64 `json:"cost_in_usd_ticks"`
}

const (
	ticksPerUSD = 1e10
	// maxBilledUSD is past any real call, so a larger figure is some other unit.
	maxBilledUSD = 1e6
)

type folder struct {
	answer   *adapter.Answer
	calls    []*openCall
	trace    trace
	finished bool
}

// fold reads a stream to [DONE], or to a clean end after a finish reason.
func fold(events *adapter.Events, modelID string, answer *adapter.Answer) error {
	f := folder{answer: answer, trace: trace{Model: modelID}}
	for events.Next() {
		event := events.Event()
		data := event.Data
		switch {
		case event.Type == "error":
			return adapter.StreamError(data)
		case string(data) == "[DONE]":
			return f.end()
		case event.Type == "ping" || len(data) == 0:
			continue
		}
		if err := f.add(data); err != nil {
			return err
		}
	}
	if err := events.Err(); err != nil || !f.finished {
		return cmp.Or(err, adapter.ErrEndedEarly)
	}
	return f.end()
}

func (f *folder) add(data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return adapter.Garbled(err)
	}
	if !isBlank(c.Error) || c.Object == "error" {
		return adapter.StreamError(data)
	}
	if c.Usage != nil && c.Usage.Prompt|c.Usage.Completion != 0 {
		f.answer.Usage, f.answer.BilledMicroUSD = c.Usage.tokens(), c.Usage.billed() // some servers send it more than once
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	f.addReasoning(choice.Delta)
	f.answer.Say(model.Text, choice.Delta.Content+choice.Delta.Refusal)
	for _, piece := range choice.Delta.ToolCalls {
		if f.addFragment(piece); f.answer.Err() != nil {
			break
		}
	}
	switch choice.FinishReason {
	case "error", "insufficient_system_resource":
		return adapter.StreamError([]byte("finish_reason is " + choice.FinishReason))
	case "length":
		f.answer.Stop = adapter.OutOfTokens
	case "content_filter":
		f.answer.Stop = adapter.Filtered
	}
	f.finished = f.finished || choice.FinishReason != ""
	return f.answer.Err()
}

// addReasoning takes the text from one field only: servers repeat it in several.
func (f *folder) addReasoning(d delta) {
	var detailed []byte
	for _, detail := range d.ReasoningDetails {
		text, kept := f.trace.addDetail(detail)
		detailed = append(detailed, text...)
		f.answer.Keep(kept)
	}
	switch {
	case d.ReasoningContent != "":
		f.trace.Field = fieldReasoningContent
	case d.Reasoning != "":
		f.trace.Field = fieldReasoning
	case len(d.ReasoningDetails) == 0:
		return
	}
	f.answer.Latest(model.Reasoning).Opaque = &f.trace
	f.answer.Say(model.Reasoning, cmp.Or(d.ReasoningContent, d.Reasoning, string(detailed)))
}

func (f *folder) end() error {
	if !f.finished && f.answer.Empty() {
		return adapter.ErrEndedEarly
	}
	return nil
}

func (u usage) tokens() model.Usage {
	read := min(u.Details.Cached, u.Prompt)
	return model.Usage{
		Input: int64(u.Prompt), Output: int64(u.Completion),
		CacheRead: int64(read), CacheWrite: int64(min(u.Details.CacheWrite, u.Prompt-read)),
	}
}

func (u usage) billed() *int64 {
	usd, reported := u.Cost.(float64)
	if u.OwnKey {
		usd += u.CostDetails.Upstream
	}
	if u.Ticks != nil {
		usd, reported = *u.Ticks/ticksPerUSD, true
	}
	if !reported || usd < 0 || usd > maxBilledUSD {
		return nil
	}
	return new(int64(math.Round(usd * 1e6)))
}
