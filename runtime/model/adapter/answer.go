package adapter

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	// maxAnswerBytes, as JSON, lets an answer fit twice in one log entry of 16 MiB:
	// in the history, and in message.completed.
	maxAnswerBytes = 6 << 20
	// maxCallingBytes is for an answer with calls, whose arguments are stored a third time.
	maxCallingBytes = 5 << 20
	// maxReadBytes is how far an answer that is too large is still read, for the usage at its end.
	maxReadBytes = 2 * maxAnswerBytes
	maxBlocks    = 1024
	maxNameBytes = 256
)

// Answer gathers a response from its stream. Once it is too large it takes no
// more, and Response fails.
type Answer struct {
	OnDelta func(model.Delta)
	Stop    Stop
	// Usage and BilledMicroUSD are set as soon as the provider reports them, so that a call that then fails is metered.
	Usage          model.Usage
	BilledMicroUSD *int64
	LeftOut        []model.LeftOut

	blocks  []*Block
	size    int
	calling bool
	written tally
}

// Block is a part of an answer that is still arriving.
type Block struct {
	Kind     model.PartKind
	ID, Name string // of a call
	Opaque   any    // marshals to the part's opaque object, unless nil
	Doubt    string // unless empty, why a call must not run

	content strings.Builder // text, reasoning or arguments
}

// Content is the block's text or arguments so far.
func (b *Block) Content() string { return b.content.String() }

// Err reports an answer so far past its bounds that reading should stop.
func (a *Answer) Err() error {
	if a.size > maxReadBytes || len(a.blocks) > maxBlocks {
		return errTooLarge
	}
	return nil
}

func (a *Answer) tooLarge() bool {
	return a.size > maxAnswerBytes || a.calling && a.size > maxCallingBytes || len(a.blocks) > maxBlocks
}

// Keep counts opaque bytes that the caller holds on to for this answer.
func (a *Answer) Keep(bytes int) { a.size += bytes }

// Begin starts a block.
func (a *Answer) Begin(kind model.PartKind) *Block {
	block := &Block{Kind: kind}
	a.calling = a.calling || kind == model.ToolCall
	if a.Err() == nil {
		a.blocks = append(a.blocks, block)
	}
	return block
}

// BeginCall starts a call. An ID of absurd length counts as none.
func (a *Answer) BeginCall(id, name string) *Block {
	call := a.Begin(model.ToolCall)
	call.Name = name
	if len(id) <= maxNameBytes {
		call.ID = id
	}
	a.Keep(len(name))
	a.count(name)
	return call
}

// Drop takes back a block that has no content.
func (a *Answer) Drop(block *Block) {
	a.blocks = slices.DeleteFunc(a.blocks, func(b *Block) bool { return b == block })
}

// Latest is the newest block of a kind, begun now if there is none.
func (a *Answer) Latest(kind model.PartKind) *Block {
	for _, block := range slices.Backward(a.blocks) {
		if block.Kind == kind {
			return block
		}
	}
	return a.Begin(kind)
}

// Say adds to the latest text or reasoning, and passes the delta on.
func (a *Answer) Say(kind model.PartKind, text string) {
	if text == "" {
		return
	}
	a.Append(a.Latest(kind), text)
	if !a.tooLarge() {
		a.OnDelta(model.Delta{Kind: kind, Text: text})
	}
}

// Append adds to a block's content.
func (a *Answer) Append(block *Block, content string) {
	a.Keep(quotedSize(content))
	a.count(content)
	if !a.tooLarge() {
		block.content.WriteString(content)
	}
}

// quotedSize is how many bytes text takes within a JSON string.
func quotedSize(text string) int {
	mayBeEscaped := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }
	if !strings.ContainsFunc(text, mayBeEscaped) {
		return len(text)
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return len(quoted) - len(`""`)
}

func (a *Answer) count(written string) {
	if written != "" {
		a.written = tally{bytes: a.written.bytes + len(written), reported: a.Usage.Output}
	}
}

// Stop is why a provider ended an answer.
type Stop int

// The reasons that make a difference. Calls run only from an answer that is Finished.
const (
	Finished Stop = iota
	OutOfTokens
	Filtered
)

// Response is the finished answer, or what was served of it if the call failed.
func (a *Answer) Response(failure error) (model.Response, error) {
	response := model.Response{Usage: a.Usage, BilledMicroUSD: a.BilledMicroUSD, LeftOut: a.LeftOut}
	if failure != nil && !a.tooLarge() {
		return response, failure
	}
	parts, err := a.parts(a.Stop)
	if err != nil {
		return response, err
	}
	response.Parts, response.Finish = parts, finish(a.Stop, parts)
	return response, nil
}

// Empty reports whether nothing has arrived.
func (a *Answer) Empty() bool {
	parts, err := a.parts(Finished)
	return err == nil && len(parts) == 0
}

func finish(stop Stop, parts []model.Part) model.Finish {
	switch {
	case stop == OutOfTokens:
		return model.FinishLength
	case stop == Filtered:
		return model.FinishRefused
	case slices.ContainsFunc(parts, func(part model.Part) bool { return part.Kind == model.ToolCall }):
		return model.FinishToolCalls
	}
	return model.FinishStop
}

func (a *Answer) parts(stop Stop) ([]model.Part, error) {
	if a.tooLarge() {
		return nil, errTooLarge
	}
	strayArguments := slices.ContainsFunc(a.blocks, func(b *Block) bool {
		return b.Kind == model.ToolCall && b.Name == "" && b.Content() != ""
	})
	var parts []model.Part
	for _, block := range a.blocks {
		if block.Kind == model.ToolCall && stop == Filtered {
			continue // a result would only ask the model to go on with what was refused
		}
		part, err := block.part(stop, strayArguments)
		if err != nil {
			return nil, err
		}
		if part.Kind == model.ToolCall || part.Text != "" || part.Opaque != nil {
			parts = append(parts, part)
		}
	}
	if stop == Filtered && !slices.ContainsFunc(parts, hasWords) {
		return nil, ErrRefused
	}
	return parts, nil
}

func isAnswer(part model.Part) bool { return part.Kind != model.Reasoning }

func hasWords(part model.Part) bool {
	return part.Kind == model.Text && strings.TrimSpace(part.Text) != ""
}

func (b *Block) part(stop Stop, strayArguments bool) (model.Part, error) {
	part := model.Part{Kind: b.Kind, Text: b.Content()}
	if b.Kind == model.ToolCall {
		part = b.call(stop, strayArguments)
	}
	if b.Opaque == nil {
		return part, nil
	}
	opaque, err := json.Marshal(b.Opaque)
	if err == nil {
		part.Opaque, err = model.CompactObject(string(opaque))
	}
	if err != nil {
		return part, Garbled(fmt.Errorf("its opaque fields %w", err))
	}
	return part, nil
}

func (b *Block) call(stop Stop, strayArguments bool) model.Part {
	call := model.NewCall(b.Name, b.Content())
	call.ProviderID = b.ID
	blank := strings.TrimSpace(b.Content()) == ""
	switch {
	case b.Name == "" || len(b.Name) > maxNameBytes:
		call.Name, call.Malformed = "unnamed", "the call has no usable tool name"
	case stop == OutOfTokens && (call.Malformed != "" || blank):
		call.Malformed = "the answer was cut off before the arguments were complete"
	case stop == OutOfTokens:
		// Some servers close the JSON of a call that was cut, and a whole call may be half of a plan.
		call.Malformed = "the answer was cut off at its token limit; make fewer or shorter calls"
	case b.Doubt != "" && blank:
		call.Malformed = b.Doubt
	case strayArguments && blank:
		// It would otherwise pass for a call that takes none.
		call.Malformed = "the arguments arrived apart from the call"
	}
	if call.Malformed != "" {
		call.Arguments = json.RawMessage("{}")
	}
	return call
}
