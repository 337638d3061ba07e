package openai

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// chunk also has the fields that compatible servers add.
type chunk struct {
	Choices []choice        `json:"choices"`
	Usage   *usage          `json:"usage"`
	Error   json.RawMessage `json:"error"`
	Object  string          `json:"object"`
	Groq    struct {
		Usage *usage          `json:"usage"`
		Error json.RawMessage `json:"error"`
	} `json:"x_groq"`
}

type choice struct {
	Delta        delta  `json:"delta"`
	Message      delta  `json:"message"` // of a whole answer
	FinishReason string `json:"finish_reason"`
	// NativeReason is the upstream's own, which OpenRouter may have turned into stop.
	NativeReason string          `json:"native_finish_reason"`
	Usage        *usage          `json:"usage"` // Kimi's
	Error        json.RawMessage `json:"error"`
}

type delta struct {
	Content          content    `json:"content"`
	Refusal          string     `json:"refusal"`
	Reasoning        string     `json:"reasoning"`
	ReasoningContent string     `json:"reasoning_content"`
	ReasoningDetails []fields   `json:"reasoning_details"`
	ToolCalls        []fragment `json:"tool_calls"`
}

type usage struct {
	Prompt            uint32 `json:"prompt_tokens"`
	Completion        uint32 `json:"completion_tokens"`
	Total             uint32 `json:"total_tokens"`
	CacheHit          uint32 `json:"prompt_cache_hit_tokens"` // DeepSeek's
	CompletionDetails struct {
		Reasoning uint32 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
	Details struct {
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
	tools    []model.Tool
	calls    []*openCall
	trace    trace
	finished bool
}

// fold reads a stream to [DONE], or to a clean end after a finish reason.
func fold(events *adapter.Events, req model.Request, answer *adapter.Answer) error {
	f := folder{answer: answer, tools: req.Tools, trace: trace{Model: req.Model}}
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
		if err := f.add(data, event.Type == adapter.Whole); err != nil {
			return err
		}
	}
	if err := events.Err(); err != nil || !f.finished {
		return cmp.Or(err, adapter.ErrEndedEarly)
	}
	return f.end()
}

// noteLimit marks an answer that used its whole allowance as cut off. vLLM reports
// tool_calls for one, and may close the arguments as {}; some gateways report stop.
func noteLimit(answer *adapter.Answer, maxTokens int) {
	if answer.Stop == adapter.Finished && maxTokens > 0 && answer.Usage.Output == int64(maxTokens) {
		answer.Stop = adapter.OutOfTokens
	}
}

func (f *folder) add(data []byte, whole bool) error {
	var c chunk
	if err := adapter.Decode(data, &c); err != nil {
		return adapter.Garbled(err)
	}
	var first choice
	if len(c.Choices) > 0 {
		first = c.Choices[0]
	}
	if whole {
		first.Delta, f.finished = first.Message, len(c.Choices) > 0
		for i := range first.Delta.ToolCalls {
			first.Delta.ToolCalls[i].index = &i
		}
	}
	f.addDelta(first.Delta)
	// Some servers send usage more than once, or beside an error.
	if u := cmp.Or(c.Usage, c.Groq.Usage, first.Usage); u != nil && u.Prompt|u.Completion != 0 {
		f.answer.Usage, f.answer.BilledMicroUSD = u.tokens(), u.billed()
	}
	switch {
	case !isBlank(c.Error) || c.Object == "error":
		return adapter.StreamError(data)
	case !isBlank(first.Error):
		return adapter.StreamError(first.Error)
	case !isBlank(c.Groq.Error):
		return adapter.StreamError(c.Groq.Error)
	}
	f.finished = f.finished || first.FinishReason != ""
	return cmp.Or(f.stopFor(first.FinishReason), f.stopFor(first.NativeReason), f.answer.Err())
}

func (f *folder) addDelta(d delta) {
	f.addReasoning(d)
	f.answer.Say(model.Reasoning, d.Content.thinking)
	f.answer.Say(model.Text, d.Content.text+d.Refusal)
	if d.Refusal != "" {
		f.answer.Stop = adapter.Filtered // its finish_reason is stop
	}
	for _, piece := range d.ToolCalls {
		if f.answer.Err() != nil {
			return
		}
		f.addFragment(piece)
	}
}

// stopFor takes a finish reason. Gateways pass on those of other APIs, and one that is unknown is a plain stop.
func (f *folder) stopFor(reason string) error {
	switch strings.ToLower(reason) {
	case "error", "network_error", "abort", "insufficient_system_resource", "malformed_function_call":
		return adapter.StreamError([]byte("finish_reason is " + reason))
	case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "repetition":
		f.answer.Stop = adapter.OutOfTokens
	case "content_filter", "refusal", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii",
		"guardrail_intervened":
		f.answer.Stop = adapter.Filtered
	}
	return nil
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
	f.settleHeads()
	if !f.finished && f.answer.Empty() {
		return adapter.ErrEndedEarly
	}
	return nil
}

func (u usage) tokens() model.Usage {
	read := min(cmp.Or(u.Details.Cached, u.CacheHit), u.Prompt)
	return model.Usage{
		Input: int64(u.Prompt), Output: u.output(),
		CacheRead: int64(read), CacheWrite: int64(min(u.Details.CacheWrite, u.Prompt-read)),
	}
}

// output includes reasoning. OpenAI counts it within completion_tokens, xAI beside
// them, and Gemini only in the total.
func (u usage) output() int64 {
	completion, reasoning := int64(u.Completion), int64(u.CompletionDetails.Reasoning)
	beside := max(int64(u.Total)-int64(u.Prompt)-completion, 0)
	switch {
	case reasoning > completion && u.Total == 0:
		return completion + reasoning
	case reasoning > 0:
		return completion + min(beside, reasoning)
	}
	return completion + beside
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
