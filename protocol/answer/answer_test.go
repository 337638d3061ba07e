package answer

import (
	"context"
	"encoding/json"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// event reads "delta ID TEXT", "ok ID TEXT", "lost ID TEXT", or the last word of a run's event.
func event(line string) protocol.Event {
	words := append(strings.SplitN(line, " ", 3), "", "")
	message := &protocol.Message{ID: words[1], Parts: []protocol.Part{{Type: protocol.TextPart, Content: words[2]}}}
	kind, data := protocol.EventType("wardrik.run."+line), protocol.EventData{Error: protocol.Errorf("provider", "no key")}
	switch words[0] {
	case "delta":
		kind, data = protocol.EventMessageDelta, protocol.EventData{Message: message, Delta: words[2]}
	case "ok", "lost":
		kind, data = protocol.EventMessageCompleted, protocol.EventData{Message: message, Status: words[0]}
	}
	raw, _ := json.Marshal(data)
	return protocol.Event{Type: kind, Data: raw}
}

// script is a run that gives one event after each pause.
type script struct {
	lines  string
	pause  time.Duration
	status protocol.RunStatus
	blind  bool // lacks the role of reader
	ends   time.Time
}

func (s *script) Reply(_ context.Context, _ protocol.Target, request protocol.ReplyRequest) (protocol.Reply, error) {
	if s.ends.IsZero() {
		s.ends = time.Now().Add(s.pause * time.Duration(1+strings.Count(s.lines, "|")))
	}
	time.Sleep(min(request.Timeout.Duration(), time.Until(s.ends)))
	if time.Now().Before(s.ends) {
		return protocol.Reply{Status: protocol.RunRunning, Message: request.ID}, nil
	}
	return protocol.Reply{Status: s.status, Message: request.ID}, nil
}

func (s *script) ReplyEvents(ctx context.Context, _ protocol.Target, _ protocol.ReplyRequest) (iter.Seq2[protocol.Event, error], error) {
	if s.blind {
		return nil, protocol.Errorf(protocol.Forbidden, "needs reader")
	}
	return func(yield func(protocol.Event, error) bool) {
		for line := range strings.SplitSeq(s.lines, "|") {
			select {
			case <-ctx.Done():
				yield(protocol.Event{}, ctx.Err())
				return
			case <-time.After(s.pause):
			}
			if !yield(event(line), nil) {
				return
			}
		}
	}, nil
}

func TestStream(t *testing.T) {
	for _, c := range []struct {
		name, lines, want string
		pause             time.Duration
		fails             protocol.ErrorType
	}{
		{name: "deltas", lines: "delta a He|delta a llo|ok a Hello|completed", want: "Hello"},
		{name: "late reader", lines: "ok a Hello|completed", want: "Hello"},
		{name: "missed tail", lines: "delta a He|ok a Hello|completed", want: "Hello"},
		{name: "around tools", lines: "ok a |ok b Looking.|ok c |delta d Found|ok d Found|completed", want: "Looking.\n\nFound"},
		{name: "retry repeats", lines: "delta a Hel|lost a Hel|delta b H|lost b H|delta c He|delta c llo|ok c Hello", want: "Hello"},
		{name: "retry differs", lines: "delta a Hel|lost a Hel|delta b H|delta b i|ok b Hi", want: "Hel\n\nHi"},
		{name: "parks", lines: "ok a Wait|interrupted", want: "Wait"},
		{name: "fails", lines: "delta a He|failed", want: "He", fails: "provider"},
		{name: "cancelled", lines: "cancelled", fails: cancelled},
		{name: "slow but steady", lines: "delta a a|delta a b|delta a c|completed", pause: 9 * time.Minute, want: "abc"},
		{name: "silent", lines: "completed", pause: 11 * time.Minute, fails: timedOut},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got, text string
			var err error
			for text, err = range Stream(t.Context(), &script{lines: c.lines, pause: c.pause}, protocol.Target{}, protocol.ReplyRequest{}) {
				got += text
			}
			if got != c.want || protocol.TypeOf(err) != c.fails {
				t.Errorf("%s: got %q, %v", c.name, got, err)
			}
		})
	}
}

func TestReplyWaitsForEachPart(t *testing.T) {
	const steady = "delta a a|delta a b|delta a c|completed"
	for _, c := range []struct {
		script
		want  protocol.RunStatus
		fails protocol.ErrorType
	}{
		{script{lines: steady, pause: 9 * time.Minute, status: protocol.RunCompleted}, protocol.RunCompleted, ""},
		{script{lines: steady, pause: 11 * time.Minute}, protocol.RunRunning, timedOut},
		{script{lines: steady, pause: time.Minute, status: protocol.RunCompleted, blind: true}, protocol.RunCompleted, ""},
		{script{status: protocol.RunWaiting}, protocol.RunWaiting, ""},
		{script{status: protocol.RunCancelled}, protocol.RunCancelled, cancelled},
	} {
		synctest.Test(t, func(t *testing.T) {
			reply, err := Reply(t.Context(), &c.script, protocol.Target{}, protocol.ReplyRequest{})
			if reply.Status != c.want || protocol.TypeOf(err) != c.fails || reply.Message == "" {
				t.Errorf("%+v: got %+v, %v", c.script, reply, err)
			}
		})
	}
}
