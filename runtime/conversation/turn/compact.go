package turn

import (
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// BytesPerToken is the estimate for text that no provider has counted yet.
const BytesPerToken = 4

// midTurnShare is how full the window gets before a turn in progress is compacted.
// It is late, because a model in the middle of a task needs the details.
const midTurnShare = 0.85

// SummaryBytes is a summary's share of a window of that many tokens.
func SummaryBytes(window int) int {
	const least, most = 200, 32 << 10
	return min(max(window*BytesPerToken/5, least), most)
}

const compactionFailed protocol.ErrorType = "compaction_failed"

// compact starts a call for a summary if the context needs one.
func (m *machine) compact() {
	run, window := m.Run, m.window()
	if m.Plan.CompactAt == 0 || run.Compacted || window == 0 {
		return
	}
	share := m.Plan.CompactAt
	if run.Answers > 0 {
		share = max(share, midTurnShare)
	}
	if run.Overflow == nil && m.Context.Tokens <= max(int(share*float64(window)), m.Context.RetryAbove) {
		return
	}
	run.Compacted = true
	entries, keep := m.context(), int(m.Plan.CompactKeep*float64(window))
	if run.Overflow != nil {
		// Each try costs two model calls, so it takes at least half, even if the instructions are what is too long.
		keep = min(keep, estimateTokens(entries)/2)
	}
	cut := cutPoint(entries, keep)
	if cut == 0 {
		m.giveUpCompacting(protocol.EventData{}, "there is no older history to summarize")
		return
	}
	run.ModelCall = &ModelCall{ID: m.newID("msg_", 12), Since: m.Now, Cut: m.Context.From + uint64(cut), Window: window}
}

// window is the model's. Once a provider refuses a prompt, it is known to be no more than that prompt.
func (m *machine) window() int {
	window := m.model().Window
	if m.Run.Overflow != nil && (window == 0 || m.Context.Tokens < window) {
		return m.Context.Tokens
	}
	return window
}

// context is the history from Context.From on, with what this step has added.
func (m *machine) context() []Entry {
	stored := m.World.Context()
	entries := append(stored[:len(stored):len(stored)], m.out.Entries...)
	return entries[max(len(entries)-int(m.History-m.Context.From), 0):]
}

// cutPoint returns how many entries to summarize so that about keep tokens stay.
// It always leaves the newest exchange, and never parts a call from its result.
func cutPoint(entries []Entry, keep int) int {
	cut, kept := 0, 0
	for i := len(entries) - 1; i > 0; i-- {
		kept += entries[i].estimateTokens()
		if cut != 0 && kept > keep {
			break
		}
		if entries[i].Role != model.ToolRole {
			cut = i
		}
	}
	return cut
}

// summarized takes the outcome of a call for a summary. used is what its event says of its tokens and cost.
func (m *machine) summarized(in ModelEnded, used protocol.EventData) {
	before, cut, share := m.Context, m.Run.ModelCall.Cut, SummaryBytes(m.Run.ModelCall.Window)
	m.Run.ModelCall = nil
	summary := strings.TrimSpace(Publish(model.Message{Parts: in.Response.Parts}).Text())
	switch {
	case in.Error != nil && in.Error.Retryable && m.Run.Overflow != nil:
		m.summaryDelayed(in.Error, used)
		return
	case in.Error != nil:
		m.giveUpCompacting(used, "no summary could be made: "+in.Error.Message)
		return
	case in.Response.Finish == model.FinishLength:
		m.giveUpCompacting(used, "the model's summary was cut off at its limit of tokens")
		return
	case in.Response.Finish == model.FinishRefused:
		m.giveUpCompacting(used, "the model refused to write a summary")
		return
	case summary == "":
		m.giveUpCompacting(used, "the model's summary was empty")
		return
	case len(summary) > share: // cutting it would lose its end, where what is still open tends to stand
		why := fmt.Sprintf("the model's summary is %d bytes, and its share is %d", len(summary), share)
		m.giveUpCompacting(used, why)
		return
	}

	// The provider also counts the instructions and the tools, which no summary makes smaller.
	window, entries := m.window(), m.context()
	fixed := max(before.Tokens-before.Summary-estimateTokens(entries), 0)
	m.Context = Context{From: cut, Summary: len(summary)/BytesPerToken + 1}
	m.Context.Tokens = fixed + m.Context.Summary + estimateTokens(entries[cut-before.From:])
	m.out.Summary, m.Run.Overflow = &summary, nil
	var trouble *protocol.Error
	if float64(m.Context.Tokens) > m.Plan.CompactAt*float64(window) {
		m.awaitGrowth(window)
		trouble = protocol.Errorf(compactionFailed,
			"the instructions, tools and newest messages alone fill too much of the window")
	}
	m.emitCompacted(before, used, trouble)
}

// summaryDelayed meets an outage as any other model call does, since this turn cannot go on without the summary.
func (m *machine) summaryDelayed(failure *model.Error, used protocol.EventData) {
	m.Run.Compacted = false
	if !m.worthRetrying(failure) || *used.Usage != (protocol.Usage{}) {
		why := protocol.Errorf(compactionFailed, "no summary could be made yet: %s", failure.Message)
		m.emitCompacted(m.Context, used, why)
	}
	m.recoverFrom(failure) // a summary has no message, and so no message.retrying
}

// awaitGrowth puts off the next try until there is something new to summarize.
func (m *machine) awaitGrowth(window int) {
	const leastShare = 0.1
	m.Context.RetryAbove = m.Context.Tokens + int(max(m.Plan.CompactKeep, leastShare)*float64(window))
}

func (m *machine) giveUpCompacting(used protocol.EventData, why string) {
	m.awaitGrowth(m.window())
	m.emitCompacted(m.Context, used, &protocol.Error{Type: compactionFailed, Message: why})
}

func (m *machine) emitCompacted(before Context, used protocol.EventData, trouble *protocol.Error) {
	messages := func(c Context) *int {
		if c.Summary > 0 {
			return new(int(m.History-c.From) + 1)
		}
		return new(int(m.History - c.From))
	}
	m.emit(protocol.EventConversationCompacted, "", protocol.EventData{
		MessagesBefore: messages(before), MessagesAfter: messages(m.Context),
		TokensBefore: &before.Tokens, TokensAfter: new(m.Context.Tokens), Error: trouble,
		Usage: used.Usage, Cost: used.Cost,
	})
}

// Size is the bytes of the entry's content.
func (e Entry) Size() (size int) {
	for _, part := range e.Parts {
		size += len(part.Text) + len(part.Name) + len(part.Arguments)
	}
	return size
}

func estimateTokens(entries []Entry) (tokens int) {
	for i := range entries {
		tokens += entries[i].estimateTokens()
	}
	return tokens
}

func (e Entry) estimateTokens() int {
	const framing = 4
	return e.Size()/BytesPerToken + e.attachedTokens() + framing
}
