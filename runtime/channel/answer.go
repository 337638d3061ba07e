package channel

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// answer is what a run says from when it starts or resumes until it ends or parks.
type answer struct {
	// key starts the keys of its posts.
	key       string
	run, user string
	// said has the messages that are complete, and live the one that is being written.
	said []string
	live strings.Builder
	// tools has the calls in flight, by ID.
	tools     map[string]string
	previewed time.Time
}

func (a *answer) postKey(part int) string { return fmt.Sprint(a.key, part) }

// text ends with a whole word, so that no markup is cut in two.
func (a *answer) text() string {
	live := a.live.String()
	live = live[:max(0, strings.LastIndexFunc(live, unicode.IsSpace))]
	return strings.TrimSpace(strings.Join(append(slices.Clip(a.said), live), "\n\n"))
}

func (a *answer) step() string {
	if len(a.tools) == 0 {
		return "Thinking"
	}
	return "Running " + strings.Join(slices.Compact(slices.Sorted(maps.Values(a.tools))), ", ")
}

// take folds an event into the answer, and posts the answer if the event ends it.
func (t *thread) take(ctx context.Context, event protocol.Event) error {
	data, err := event.Decode()
	if err != nil {
		return err
	}
	if event.Sequence != "" || event.Type == protocol.EventEventsDropped {
		t.seen = event.Cursor
	}
	// The keys depend only on the log, so each node that reads from the cursor comes to the same ones.
	opening := []protocol.EventType{
		protocol.EventRunStarted, protocol.EventRunResumed, protocol.EventMessageStarted, protocol.EventRunCompleted,
		protocol.EventRunFailed, protocol.EventRunCancelled,
	}
	if t.answer == nil && slices.Contains(opening, event.Type) {
		t.answer = &answer{key: "answer:" + event.ID + ":", run: event.TraceID(), tools: map[string]string{}}
		if data.Run != nil && len(data.Run.MessageIDs) > 0 {
			t.answer.user = userOf(data.Run.MessageIDs[0])
		}
	}
	a := t.answer
	if a == nil || event.TraceID() != a.run {
		return nil
	}
	switch event.Type {
	case protocol.EventMessageStarted, protocol.EventMessageRetrying:
		a.live.Reset()
	case protocol.EventMessageDelta:
		a.live.WriteString(data.Delta)
	case protocol.EventMessageCompleted:
		a.live.Reset()
		// A call that failed, or was lost with its node, is made again from its start. Its text stays if the run ends.
		if text := data.Message.Text(); data.Status != "ok" {
			a.live.WriteString(text + "\n")
		} else if strings.TrimSpace(text) != "" {
			a.said = append(a.said, text)
		}
	case protocol.EventToolCallStarted:
		a.tools[data.Tool.Call.ID] = data.Tool.Name
	case protocol.EventToolCallCompleted, protocol.EventToolCallDenied:
		delete(a.tools, data.Tool.Call.ID)
	case protocol.EventRunInterrupted, protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
		return t.finish(ctx, event, data)
	}
	return nil
}

// preview shows an unfinished answer. With last set, it leaves no stream open.
func (t *thread) preview(ctx context.Context, last bool) error {
	a := t.answer
	if a == nil {
		return nil
	}
	interval := editInterval
	if t.row.Posts[a.postKey(0)].Streaming {
		interval = streamInterval
	}
	if !last && time.Since(a.previewed) < interval {
		return nil
	}
	defer func() { a.previewed = time.Now() }()
	posts := t.compose(a.text(), Post{Step: a.step(), Controls: []Control{button(Stop, "Stop", t.c, a.run)}})
	if len(posts) == 1 && !last {
		return t.stream(ctx, a.user, posts[0])
	}
	return t.putAll(ctx, posts)
}

// compose splits the answer's text over posts, of which the last has the rest of end.
func (t *thread) compose(text string, end Post) []Post {
	pieces := t.service.Split(text)
	posts := make([]Post, len(pieces))
	posts[len(posts)-1] = end
	for i, piece := range pieces {
		posts[i].Key, posts[i].Markdown = t.answer.postKey(i), piece
	}
	return posts
}

func (t *thread) putAll(ctx context.Context, posts []Post) error {
	for _, post := range posts {
		if err := t.put(ctx, post); err != nil {
			return err
		}
	}
	return nil
}

// finish writes the whole answer over whatever its previews left, and only then moves the cursor past it.
func (t *thread) finish(ctx context.Context, event protocol.Event, data protocol.EventData) error {
	a := t.answer
	if event.Type == protocol.EventRunInterrupted {
		a.live.Reset()
	}
	var posts []Post
	if text := a.text(); text != "" || event.Type != protocol.EventRunInterrupted {
		posts = t.compose(text, t.ending(event.Type, data, text))
	}
	if wall.Now().Sub(event.Time) > answerLife {
		t.Log.Error("gave up on an answer in a channel", "channel", t.name, "agent", t.c.Agent.ID, "run", a.run)
	} else if err := t.replaceAll(ctx, posts); err != nil {
		return err
	}
	t.answer = nil
	maps.DeleteFunc(t.shown, func(key string, _ Post) bool { return strings.HasPrefix(key, a.key) })
	return t.save(ctx, func(_ *rows.Tx, row *rows.Thread) {
		row.Cursor = t.seen
		maps.DeleteFunc(row.Posts, func(key string, _ rows.ThreadPost) bool { return strings.HasPrefix(key, a.key) })
	})
}

// replaceAll also removes the further posts of a longer preview.
func (t *thread) replaceAll(ctx context.Context, posts []Post) error {
	if err := t.putAll(ctx, posts); err != nil {
		return err
	}
	for part := len(posts); ; part++ {
		key := t.answer.postKey(part)
		if _, tried := t.row.Posts[key]; !tried {
			return nil
		}
		if err := t.remove(ctx, key); err != nil {
			return err
		}
	}
}

func (t *thread) ending(kind protocol.EventType, data protocol.EventData, text string) (end Post) {
	switch kind {
	case protocol.EventRunCancelled:
		end.Footer = "Stopped."
	case protocol.EventRunFailed:
		end.Footer = failure(data)
	case protocol.EventRunCompleted:
		run := t.answer.run
		end.Controls = []Control{button(RateUp, "Good", t.c, run), button(RateDown, "Bad", t.c, run)}
		if text == "" {
			end.Footer = "Done, with nothing to say."
		} else if data.FinishReason == "length" {
			end.Footer = "The model reached its limit on the length of an answer."
		}
	}
	return end
}

// failure names only the kind of error, since a provider's words are not for everyone in a room.
func failure(data protocol.EventData) string {
	if data.Error == nil {
		return "The run failed."
	}
	return fmt.Sprintf("The run failed (%s). The dashboard has the details.", data.Error.Type)
}
