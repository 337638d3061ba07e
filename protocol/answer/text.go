package answer

import (
	"fmt"
	"iter"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Text turns the events of one run into the text of its messages, with a blank
// line between them. Text cannot be taken back, so when a model call is tried
// again, what it repeats is left out; if it says something else, it starts afresh
// after a blank line. A run that fails or is cancelled ends with an error.
func Text(events iter.Seq2[protocol.Event, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var w writer
		for event, err := range events {
			var text string
			if err == nil {
				text, err = w.take(event)
			}
			if (text != "" || err != nil) && !yield(text, err) || err != nil {
				return
			}
		}
	}
}

type writer struct {
	message string          // the ID of the attempt in hand
	attempt strings.Builder // its text so far
	void    string          // the text of an earlier attempt, for as long as this one repeats it
	given   int             // how much of attempt the reader has
	apart   bool            // whether a blank line is due before more text
}

// take returns the text that event adds.
func (w *writer) take(event protocol.Event) (string, error) {
	data, err := event.Decode()
	switch {
	case err != nil:
		return "", fmt.Errorf("read %s event: %w", event.Type, err)
	case event.Type == protocol.EventRunFailed:
		return "", failure(protocol.RunFailed, data.Error)
	case event.Type == protocol.EventRunCancelled:
		return "", failure(protocol.RunCancelled, nil)
	case data.Message == nil:
		return "", nil
	case event.Type == protocol.EventMessageDelta:
		w.begin(data.Message.ID)
		return w.add(data.Delta), nil
	case event.Type == protocol.EventMessageCompleted && data.Status == "ok":
		w.begin(data.Message.ID)
		return w.finish(data.Message.Text()), nil
	}
	return "", nil
}

// begin turns to a message. One that is left unfinished was a void attempt.
func (w *writer) begin(message string) {
	if message == w.message {
		return
	}
	if w.given > 0 {
		w.void = w.attempt.String()
	}
	w.message, w.given = message, 0
	w.attempt.Reset()
}

func (w *writer) add(delta string) string {
	w.attempt.WriteString(delta)
	text := w.attempt.String()
	switch {
	case w.void == "":
	case strings.HasPrefix(w.void, text):
		return ""
	case strings.HasPrefix(text, w.void):
		w.given, w.void = len(w.void), ""
	default:
		w.apart, w.void = true, ""
	}
	fresh := text[w.given:]
	w.given = len(text)
	if w.apart && fresh != "" {
		w.apart = false
		return "\n\n" + fresh
	}
	return fresh
}

// finish returns what the deltas left out of a message's whole text: all of it, for a reader who came late.
func (w *writer) finish(whole string) string {
	var rest string
	if missing, ok := strings.CutPrefix(whole, w.attempt.String()); ok {
		rest = w.add(missing)
	}
	*w = writer{apart: w.apart || whole != "" || w.void != ""}
	return rest
}
