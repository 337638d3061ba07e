package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// chunk is looser than the SDK's, which has no place for what compatible servers add.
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
	answer   adapter.Answer
	calls    []*openCall
	trace    trace
	usage    usage
	stop     adapter.Stop
	finished bool
}

// fold reads a stream to [DONE], or to a clean end after a finish reason.
func fold(events ssestream.Decoder, modelID string, onDelta func(model.Delta)) (model.Response, error) {
	f := folder{answer: adapter.Answer{OnDelta: onDelta}, trace: trace{Model: modelID}}
	for events.Next() {
		event := events.Event()
		data := bytes.TrimSpace(event.Data)
		switch {
		case event.Type == "error":
			return model.Response{}, adapter.StreamError(data)
		case string(data) == "[DONE]":
			return f.response()
		case event.Type == "ping" || len(data) == 0:
			continue
		}
		if err := f.add(data); err != nil {
			return model.Response{}, err
		}
	}
	if err := events.Err(); err != nil || !f.finished {
		return model.Response{}, cmp.Or(err, adapter.ErrEndedEarly)
	}
	return f.response()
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
		f.usage = *c.Usage // some servers send it more than once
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
		f.stop = adapter.OutOfTokens
	case "content_filter":
		f.stop = adapter.Filtered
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

func (f *folder) response() (model.Response, error) {
	parts, err := f.answer.Parts(f.stop)
	if err == nil && len(parts) == 0 && !f.finished {
		err = adapter.ErrEndedEarly
	}
	u := f.usage
	read := min(u.Details.Cached, u.Prompt)
	return model.Response{
		Parts: parts,
		Usage: model.Usage{
			Input: int64(u.Prompt), Output: int64(u.Completion),
			CacheRead: int64(read), CacheWrite: int64(min(u.Details.CacheWrite, u.Prompt-read)),
		},
		BilledMicroUSD: u.billed(),
	}, err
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
