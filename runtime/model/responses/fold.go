package responses

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type event struct {
	Type        string          `json:"type"`
	OutputIndex *int            `json:"output_index"`
	ItemID      string          `json:"item_id"`
	Item        output          `json:"item"`
	Delta       json.RawMessage `json:"delta"` // a string in the events that we read
	Response    response        `json:"response"`
	Error       any             `json:"error"`
}

// output is an item of a response.
type output struct {
	Type, ID, Status, Phase string
	Content, Summary        []struct{ Text, Refusal string }
	Encrypted               string `json:"encrypted_content"`
	CallID                  string `json:"call_id"`
	Name, Arguments         string
}

// UnmarshalJSON leaves empty an item of a type that we do not read, whose fields may have other shapes.
func (o *output) UnmarshalJSON(data []byte) error {
	var head struct{ Type string }
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Type != messageItem && head.Type != reasoningItem && head.Type != callItem {
		return nil
	}
	type plain output
	return json.Unmarshal(data, (*plain)(o))
}

type response struct {
	Status     string          `json:"status"`
	Output     []output        `json:"output"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage usage `json:"usage"`
}

type usage struct {
	Input   uint32 `json:"input_tokens"`
	Output  uint32 `json:"output_tokens"` // with reasoning
	Details struct {
		Cached     uint32 `json:"cached_tokens"`
		CacheWrite uint32 `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
}

// openItem is an item that more events may add to.
type openItem struct {
	*adapter.Block
	seal       seal
	itemType   string
	id, callID string
	done       bool
	received   int // bytes of content, which a block that is too large does not keep
}

type folder struct {
	answer *adapter.Answer
	req    model.Request
	items  []*openItem
	byKey  map[string]*openItem
}

// fold reads a stream to the event that ends its response.
func fold(events *adapter.Events, req model.Request, answer *adapter.Answer) error {
	f := folder{answer: answer, req: req, byKey: map[string]*openItem{}}
	for events.Next() {
		raw := events.Event()
		switch {
		case raw.Type == "error":
			return adapter.StreamError(raw.Data)
		case raw.Type == "ping" || len(raw.Data) == 0 || string(raw.Data) == "[DONE]":
			continue
		}
		e, err := decode(raw)
		if err != nil {
			return adapter.Garbled(err)
		}
		f.meter(e.Response.Usage)
		switch {
		case e.Type == "error" || e.Error != nil:
			return adapter.StreamError(raw.Data)
		case e.Type == "response.failed" || e.Response.Status == "failed":
			return adapter.StreamError(e.Response.Error)
		case e.Type == "response.completed" || e.Type == "response.incomplete":
			return f.end(e)
		}
		if err := cmp.Or(f.add(e), answer.Err()); err != nil {
			return err
		}
	}
	return cmp.Or(events.Err(), adapter.ErrEndedEarly)
}

func decode(raw adapter.Event) (e event, err error) {
	if raw.Type == adapter.Whole {
		e.Type = "response.completed"
		err = json.Unmarshal(raw.Data, &e.Response)
	} else {
		e.Type = raw.Type
		err = adapter.Decode(raw.Data, &e)
	}
	return e, err
}

// key names the item that an event is about. Some proxies change an item's ID
// with every event, and llama.cpp sends no index.
func (e event) key() string {
	if e.OutputIndex != nil {
		return strconv.Itoa(*e.OutputIndex)
	}
	return cmp.Or(e.ItemID, e.Item.ID, e.Item.CallID)
}

func (f *folder) add(e event) error {
	var delta string
	if len(e.Delta) > 0 {
		_ = adapter.Decode(e.Delta, &delta) // one of another shape is of an event that we do not read
	}
	switch e.Type {
	case "response.output_item.added":
		f.open(e.key(), e.Item)
	case "response.output_item.done":
		return f.close(f.open(e.key(), e.Item), e.Item)
	case "response.refusal.delta":
		f.answer.Stop = adapter.Filtered
		fallthrough
	case "response.output_text.delta":
		f.extend(f.open(e.key(), output{Type: messageItem}), delta)
	case "response.reasoning_summary_part.added":
		if open := f.byKey[e.key()]; open != nil && open.Content() != "" {
			f.extend(open, "\n\n")
		}
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta":
		f.extend(f.open(e.key(), output{Type: reasoningItem}), delta)
	case "response.function_call_arguments.delta":
		if open := f.byKey[e.key()]; open != nil && open.itemType == callItem {
			f.extend(open, delta)
		}
	}
	return nil
}

// open finds an item, or begins it. It is nil for a type that we do not read.
func (f *folder) open(key string, start output) *openItem {
	if open := f.byKey[key]; open != nil && !open.givesWayTo(start) {
		return open
	}
	open := &openItem{itemType: start.Type, id: start.ID, callID: start.CallID, seal: seal{Model: f.req.Model}}
	switch {
	case start.Type == "":
		return nil
	case start.Type == callItem:
		open.Block = f.answer.BeginCall(start.CallID, start.Name)
	case start.Type == reasoningItem, start.Phase == "commentary" && f.req.Output != nil:
		// Remarks on the way to a structured answer must not become part of it.
		open.Block = f.answer.Begin(model.Reasoning)
	default:
		open.Block = f.answer.Begin(model.Text)
	}
	f.answer.Keep(len(key) + len(start.ID) + len(start.CallID))
	f.items, f.byKey[key] = append(f.items, open), open
	return open
}

// givesWayTo spots the next item of a server that gives several the same index.
func (o *openItem) givesWayTo(next output) bool {
	return next.Type != o.itemType || o.done && next.CallID != o.callID
}

func (f *folder) extend(open *openItem, text string) {
	if open == nil {
		return
	}
	open.received += len(text)
	if open.Kind == model.ToolCall {
		f.answer.Append(open.Block, text)
	} else {
		f.answer.Say(open.Kind, text)
	}
}

// close takes from the whole item what its deltas did not bring.
func (f *folder) close(open *openItem, whole output) error {
	if open == nil || open.itemType != whole.Type {
		return nil
	}
	open.done = whole.Status != "incomplete" && whole.Status != "in_progress"
	if open.Kind == model.ToolCall {
		return f.closeCall(open, whole)
	}
	if open.received == 0 && open.Block == f.answer.Latest(open.Kind) {
		f.extend(open, f.textOf(whole))
	}
	f.keep(open, whole)
	return nil
}

func (f *folder) closeCall(open *openItem, whole output) error {
	open.Name, open.callID = cmp.Or(open.Name, whole.Name), whole.CallID
	f.answer.Keep(len(whole.Name) + len(whole.CallID))
	switch {
	case strings.HasPrefix(whole.Arguments, open.Content()):
		f.extend(open, whole.Arguments[min(open.received, len(whole.Arguments)):])
	case whole.Arguments != "" && !sameJSON(whole.Arguments, open.Content()):
		return adapter.Garbled(errors.New("a call's arguments differ from their deltas"))
	}
	return nil
}

func sameJSON(a, b string) bool {
	var first, second any
	return json.Unmarshal([]byte(a), &first) == nil && json.Unmarshal([]byte(b), &second) == nil &&
		reflect.DeepEqual(first, second)
}

func (f *folder) textOf(whole output) string {
	var texts []string
	for _, part := range slices.Concat(whole.Summary, whole.Content) {
		if part.Refusal != "" {
			f.answer.Stop = adapter.Filtered
		}
		texts = append(texts, part.Text+part.Refusal)
	}
	return strings.Join(texts, "\n\n")
}

// keep seals an item that has something to go back. Reasoning that is neither
// encrypted nor in the clear has nothing: it exists only on the server.
func (f *folder) keep(open *openItem, whole output) {
	if open.Opaque != nil {
		return
	}
	switch {
	case whole.Encrypted != "":
		open.seal.ID, open.seal.Encrypted = whole.ID, whole.Encrypted
	case open.Content() == "":
		return
	case whole.Type == reasoningItem && len(whole.Content) > 0:
		open.seal.ID = whole.ID
	case whole.Phase != "":
		open.seal.Phase = whole.Phase
	default:
		return
	}
	open.Opaque = opaque{&open.seal}
	f.answer.Keep(len(open.seal.Encrypted) + len(open.seal.ID) + len(open.seal.Phase))
}

func (f *folder) end(e event) error {
	if err := f.catchUp(e.Response.Output); err != nil {
		return err
	}
	switch reason := e.Response.Incomplete.Reason; {
	case reason == "content_filter":
		f.answer.Stop = adapter.Filtered
	case f.answer.Stop == adapter.Filtered:
	case reason != "" || e.Type == "response.incomplete" || e.Response.Status == "incomplete" || f.atLimit():
		f.answer.Stop = adapter.OutOfTokens
	}
	for _, open := range f.items {
		// Arguments that never came would otherwise pass for none.
		if f.answer.Stop == adapter.Finished && open.Kind == model.ToolCall && !open.done && open.Content() == "" {
			return adapter.ErrEndedEarly
		}
	}
	return nil
}

// atLimit spots an answer that was cut off by a server, such as llama.cpp, that calls every response completed.
func (f *folder) atLimit() bool {
	limit := outputLimit(f.req.Options)
	return limit > 0 && f.answer.Usage.Output == int64(limit)
}

// catchUp reads the final list of items, which may be the only place for all
// items of a type, or for encrypted reasoning.
func (f *folder) catchUp(final []output) error {
	streamed, byID := map[string]bool{}, map[string]*openItem{}
	for _, open := range f.items {
		streamed[open.itemType], byID[open.id] = true, open
	}
	delete(byID, "")
	for i, whole := range final {
		open := byID[whole.ID]
		if !streamed[whole.Type] {
			open = f.open("final "+strconv.Itoa(i), whole)
		}
		if err := cmp.Or(f.close(open, whole), f.answer.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) meter(u usage) {
	if u.Input|u.Output == 0 {
		return
	}
	read := min(u.Details.Cached, u.Input)
	f.answer.Usage = model.Usage{
		Input: int64(u.Input), Output: int64(u.Output),
		CacheRead: int64(read), CacheWrite: int64(min(u.Details.CacheWrite, u.Input-read)),
	}
}
