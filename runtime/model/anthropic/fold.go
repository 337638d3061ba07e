package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	ContentBlock piece `json:"content_block"`
	Delta        piece `json:"delta"`
	Usage        usage `json:"usage"`
}

// piece is the start of a block, or a delta.
type piece struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
}

type usage struct {
	Input      uint32 `json:"input_tokens"`
	Output     uint32 `json:"output_tokens"`
	CacheRead  uint32 `json:"cache_read_input_tokens"`
	CacheWrite uint32 `json:"cache_creation_input_tokens"`
}

// update takes the counts that a later event has. They are running totals.
func (u *usage) update(later usage) {
	*u = usage{
		cmp.Or(later.Input, u.Input), cmp.Or(later.Output, u.Output),
		cmp.Or(later.CacheRead, u.CacheRead), cmp.Or(later.CacheWrite, u.CacheWrite),
	}
}

type folder struct {
	answer *adapter.Answer
	blocks map[int]*adapter.Block // by index; blocks of unknown types are absent
	usage  usage
	begun  bool
	latest int // the index of the block that began last
}

// fold reads a stream to its message_stop.
func fold(events *adapter.Events, answer *adapter.Answer) error {
	f := folder{answer: answer, blocks: map[int]*adapter.Block{}}
	for events.Next() {
		raw := events.Event()
		if raw.Type == "error" {
			return adapter.StreamError(raw.Data)
		}
		if raw.Type == adapter.Whole {
			return f.addWhole(raw.Data)
		}
		if raw.Type == "ping" || len(raw.Data) == 0 {
			continue
		}
		e := event{Type: raw.Type}
		if err := adapter.Decode(raw.Data, &e); err != nil {
			return adapter.Garbled(err)
		}
		switch e.Type {
		case "error":
			return adapter.StreamError(raw.Data)
		case "message_stop":
			return nil
		}
		if err := f.add(e); err != nil {
			return err
		}
	}
	return cmp.Or(events.Err(), adapter.ErrEndedEarly)
}

func (f *folder) add(e event) error {
	switch e.Type {
	case "message_start":
		if f.begun {
			// A proxy that starts over would double the text.
			return adapter.Garbled(errors.New("the message started twice"))
		}
		f.meter(e.Message.Usage)
	case "content_block_start":
		f.begin(e.Index, e.ContentBlock)
	case "content_block_delta":
		block := f.blocks[e.Index]
		if block == nil && e.Index != f.latest && e.Delta.PartialJSON != "" {
			// Without them, a call would pass for one that takes none.
			return adapter.Garbled(errors.New("arguments came for a block that never started"))
		}
		f.extend(block, e.Delta)
	case "message_delta":
		f.meter(e.Usage)
		f.stopFor(e.Delta.StopReason)
	}
	return f.answer.Err()
}

func (f *folder) addWhole(data []byte) error {
	var whole struct {
		Content    []piece `json:"content"`
		StopReason string  `json:"stop_reason"`
		Usage      usage   `json:"usage"`
	}
	if err := json.Unmarshal(data, &whole); err != nil {
		return adapter.Garbled(err)
	}
	for i, block := range whole.Content {
		f.begin(i, block)
	}
	f.meter(whole.Usage)
	f.stopFor(whole.StopReason)
	return f.answer.Err()
}

func (f *folder) stopFor(reason string) {
	switch reason {
	case "max_tokens", "model_context_window_exceeded":
		f.answer.Stop = adapter.OutOfTokens
	case "refusal":
		f.answer.Stop = adapter.Filtered
	}
}

func (f *folder) begin(index int, start piece) {
	f.begun, f.latest = true, index
	var block *adapter.Block
	switch start.Type {
	case "text":
		block = f.answer.Begin(model.Text)
	case "thinking":
		block = f.answer.Begin(model.Reasoning)
	case "redacted_thinking":
		block = f.answer.Begin(model.Reasoning)
		block.Opaque = seal{Redacted: start.Data}
		f.answer.Keep(len(start.Data))
	case "tool_use":
		block = f.answer.BeginCall(start.ID, start.Name)
		// The maker sends {} here and the input in deltas; others send it whole.
		if input := string(bytes.Join(bytes.Fields(start.Input), nil)); input != "{}" && input != "null" {
			start.PartialJSON = string(start.Input)
		}
	default:
		delete(f.blocks, index)
		return
	}
	f.blocks[index] = block
	f.extend(block, start)
}

func (f *folder) extend(block *adapter.Block, delta piece) {
	if block == nil {
		return
	}
	switch block.Kind {
	case model.Text:
		f.answer.Say(model.Text, delta.Text)
	case model.ToolCall:
		f.answer.Append(block, delta.PartialJSON)
	case model.Reasoning:
		f.answer.Say(model.Reasoning, delta.Thinking)
		if delta.Signature != "" {
			block.Opaque = seal{Signature: delta.Signature}
			f.answer.Keep(len(delta.Signature))
		}
	}
}

func (f *folder) meter(reported usage) {
	f.usage.update(reported)
	read, written := int64(f.usage.CacheRead), int64(f.usage.CacheWrite)
	f.answer.Usage = model.Usage{
		Input: int64(f.usage.Input) + read + written, Output: int64(f.usage.Output), CacheRead: read, CacheWrite: written,
	}
}
