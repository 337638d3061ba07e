package conversation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// tailTimeout is how long one Tail waits for news.
const tailTimeout = 30 * time.Second

// TailRequest asks an owner for what is never stored, beyond what a reader has had.
type TailRequest struct {
	Conversation rows.Conversation `json:"conversation"`
	Live         eventlog.Live     `json:"live"`
	// Calls has, for each call in flight, the Version of the last report that the reader had.
	Calls map[string]uint64 `json:"calls,omitempty"`
	// Wait has Tail hold its answer until there is news, or for a while.
	Wait bool `json:"wait,omitempty"`
}

// Tail is the news.
type Tail struct {
	Text      string   `json:"text,omitempty"`
	Reasoning string   `json:"reasoning,omitempty"`
	Reports   []Report `json:"reports,omitempty"`
}

// Size is the bytes of its text and reasoning.
func (t Tail) Size() int { return len(t.Text) + len(t.Reasoning) }

// Empty reports whether there is no news.
func (t Tail) Empty() bool { return t.Size() == 0 && len(t.Reports) == 0 }

// Report is the newest progress of a call.
type Report struct {
	tool.Progress
	Tool    protocol.Tool `json:"tool"`
	Version uint64        `json:"version"`
}

var errNotHere = errors.New("the conversation is not awake here")

// Tail returns the news of a conversation that is awake here.
func (h *Host) Tail(ctx context.Context, asked TailRequest) (Tail, error) {
	c := h.lookup(asked.Conversation)
	if c == nil {
		return Tail{}, errNotHere
	}
	timeout := time.NewTimer(tailTimeout)
	defer timeout.Stop()
	for {
		news, changed := c.live.read(asked)
		if changed == nil || !asked.Wait {
			return news, nil
		}
		select {
		case <-changed:
		case <-timeout.C:
			return Tail{}, nil
		case <-c.done:
			return Tail{}, errNotHere
		case <-ctx.Done():
			return Tail{}, ctx.Err()
		}
	}
}

// live holds the answer being streamed, and the progress of the calls in flight.
type live struct {
	mu              sync.Mutex
	message         string
	text, reasoning []byte
	// served is how far the model call with the ID thinking has come, be it for an answer or a summary.
	thinking string
	served   model.Served
	// frozen hides the text while a step that keeps it is committed, so that no reader has more than is kept.
	frozen  bool
	reports []Report
	// changed, if anyone waits, is closed at the next change.
	changed chan struct{}
	// readers are sent the news by pusher, which has this queued if there may be some.
	readers map[*reader]struct{}
	pusher  *pusher
	queued  bool
}

// follow drops what is no longer in flight, and makes room for what is.
func (l *live) follow(state turn.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if message := state.Answering(); message != l.message {
		l.message, l.text, l.reasoning = message, nil, nil
	}
	if thinking := state.ModelCallID(); thinking != l.thinking {
		l.thinking, l.served = thinking, model.Served{}
	}
	var reports []Report
	for _, call := range state.RunningCalls(time.Time{}) {
		report := Report{Tool: protocol.Tool{Name: call.Name, Call: protocol.ToolCall{ID: call.ID}}}
		if known := l.report(call.ID); known != nil {
			report = *known
		}
		reports = append(reports, report)
	}
	l.reports = reports
}

func (l *live) report(call string) *Report {
	if i := slices.IndexFunc(l.reports, func(r Report) bool { return r.Tool.Call.ID == call }); i >= 0 {
		return &l.reports[i]
	}
	return nil
}

func (l *live) write(message string, delta model.Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if message != l.message {
		return
	}
	written := &l.text
	if delta.Kind == model.Reasoning {
		written = &l.reasoning
	}
	first := len(*written) == 0
	*written = append(*written, delta.Text...)
	if first { // somebody is looking at an empty page
		l.push()
	}
	l.announce()
	if delta.Held && l.queued {
		l.pusher.hasten()
	}
}

func (l *live) serve(thinking string, served model.Served) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if thinking == l.thinking {
		l.served = served
	}
}

// servedSoFar counts at least what readers may have been shown.
func (l *live) servedSoFar() model.Served {
	l.mu.Lock()
	defer l.mu.Unlock()
	served := l.served
	served.Bytes = max(served.Bytes, len(l.text)+len(l.reasoning))
	return served
}

func (l *live) progress(call string, progress tool.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if report := l.report(call); report != nil {
		report.Progress = progress
		report.Version++
		l.announce()
	}
}

// freeze returns what has been streamed, and shows readers no more until thaw.
func (l *live) freeze() []model.Part {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frozen = true
	return Tail{Text: string(l.text), Reasoning: string(l.reasoning)}.Parts()
}

func (l *live) thaw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.frozen {
		l.frozen = false
		l.announce()
	}
}

// Parts is the text and reasoning as the parts of a message.
func (t Tail) Parts() []model.Part {
	parts := []model.Part{{Kind: model.Reasoning, Text: t.Reasoning}, {Kind: model.Text, Text: t.Text}}
	return slices.DeleteFunc(parts, func(p model.Part) bool { return p.Text == "" })
}

// read returns the news or, if there is none, a channel that is closed when there may be.
func (l *live) read(asked TailRequest) (news Tail, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if news = l.news(asked); !news.Empty() {
		return news, nil
	}
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return news, l.changed
}

func (l *live) news(asked TailRequest) Tail {
	text, reasoning := l.unread(asked.Live)
	news := Tail{Text: string(text), Reasoning: string(reasoning)}
	for _, report := range l.reports {
		if had, wanted := asked.Calls[report.Tool.Call.ID]; wanted && report.Version != 0 && report.Version != had {
			news.Reports = append(news.Reports, report)
		}
	}
	return news
}

func (l *live) unread(had eventlog.Live) (text, reasoning []byte) {
	if had.Message != l.message || l.frozen {
		return nil, nil
	}
	return l.text[min(had.Text, len(l.text)):], l.reasoning[min(had.Reasoning, len(l.reasoning)):]
}

func (l *live) announce() {
	l.pushSoon()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (l *live) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.text) + len(l.reasoning)
}
