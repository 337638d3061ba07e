package gemini

import (
	"cmp"
	"fmt"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type chunk struct {
	Candidates []struct {
		Content       content `json:"content"`
		FinishReason  string  `json:"finishReason"`
		FinishMessage string  `json:"finishMessage"`
	} `json:"candidates"`
	Feedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage usage `json:"usageMetadata"`
	Error any   `json:"error"`
}

// usage holds running totals.
type usage struct {
	Prompt     uint32 `json:"promptTokenCount"` // with the cached
	Cached     uint32 `json:"cachedContentTokenCount"`
	ToolPrompt uint32 `json:"toolUsePromptTokenCount"`
	Answer     uint32 `json:"candidatesTokenCount"`
	Thoughts   uint32 `json:"thoughtsTokenCount"`
}

type folder struct {
	answer   *adapter.Answer
	modelID  string
	open     *adapter.Block // the unsigned text or thought that the next such part continues
	finished bool
}

// fold reads a stream to its end, which has no event of its own. Usage may follow the finish reason.
func fold(events *adapter.Events, modelID string, answer *adapter.Answer) error {
	f := folder{answer: answer, modelID: modelID}
	for events.Next() {
		data := events.Event().Data
		if len(data) == 0 || string(data) == "[DONE]" {
			continue
		}
		if err := cmp.Or(f.add(data), answer.Err()); err != nil {
			return err
		}
	}
	if f.finished {
		return nil
	}
	return cmp.Or(events.Err(), adapter.ErrEndedEarly)
}

func (f *folder) add(data []byte) error {
	var c chunk
	if err := adapter.Decode(data, &c); err != nil {
		return adapter.Garbled(err)
	}
	f.meter(c.Usage)
	switch {
	case c.Error != nil:
		return adapter.StreamError(data)
	case len(c.Candidates) == 0 && c.Feedback.BlockReason != "":
		return adapter.Blocked(c.Feedback.BlockReason)
	case len(c.Candidates) == 0:
		return nil
	}
	candidate := c.Candidates[0]
	for _, next := range candidate.Content.Parts {
		f.addPart(next)
	}
	return f.finish(candidate.FinishReason, candidate.FinishMessage)
}

func (f *folder) addPart(next part) {
	if next.Call != nil {
		if next.Signature != "" {
			f.sign(f.answer.Begin(model.Reasoning), seal{Signature: next.Signature, OfCall: true})
		}
		f.answer.Append(f.answer.BeginCall(next.Call.ID, next.Call.Name), string(next.Call.Args))
		f.open = nil
		return
	}
	kind := model.Text
	if next.Thought {
		kind = model.Reasoning
	}
	if next.Text != "" && (f.open == nil || f.open.Kind != kind) {
		f.open = f.answer.Begin(kind)
	}
	f.answer.Say(kind, next.Text)
	// A text's signature comes with its first piece, or in an empty one after its last.
	if next.Signature != "" && f.open != nil {
		f.sign(f.open, seal{Signature: next.Signature})
	}
}

func (f *folder) sign(block *adapter.Block, seal seal) {
	seal.Model = f.modelID
	block.Opaque = opaque{seal}
	f.answer.Keep(len(seal.Signature))
}

func (f *folder) finish(reason, message string) error {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
		return nil
	case "STOP":
	case "MAX_TOKENS":
		f.answer.Stop = adapter.OutOfTokens
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		f.answer.Stop = adapter.Filtered
	default:
		// As after MALFORMED_FUNCTION_CALL, what came is not all that the model meant, and another try may do better.
		return adapter.StreamError(fmt.Appendf(nil, "finishReason is %s %s", reason, message))
	}
	f.finished = true
	return nil
}

func (f *folder) meter(u usage) {
	total := &f.answer.Usage
	total.Input = cmp.Or(int64(u.Prompt)+int64(u.ToolPrompt), total.Input)
	total.Output = max(total.Output, int64(u.Answer)+int64(u.Thoughts))
	total.CacheRead = min(max(total.CacheRead, int64(u.Cached)), total.Input)
}
