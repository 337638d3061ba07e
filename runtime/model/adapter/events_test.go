package adapter

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsWithAnyLineEnd(t *testing.T) {
	const stream = "\uFEFFdata: a\n\n: comment\n\nevent: two\nid: 1\ndata:b\ndata: c\n\n\ndata: cut short\n"
	for _, end := range []string{"\n", "\r", "\r\n"} {
		text := strings.ReplaceAll(stream, "\n", end)
		for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var got []string
			events := NewEvents(reader)
			for events.Next() {
				got = append(got, events.Event().Type+"="+string(events.Event().Data))
			}
			if !slices.Equal(got, []string{"=a", "two=b\nc"}) || events.Err() != nil {
				t.Errorf("%q: got %q, %v", end, got, events.Err())
			}
		}
	}
}

// endless repeats its text, and counts what was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestAnEndlessEventIsGivenUp(t *testing.T) {
	filler := strings.Repeat("x", 4096)
	for _, text := range []string{"data: " + filler, "data: " + filler + "\n", ": " + filler} {
		stream := &endless{text: text}
		events := NewEvents(stream)
		if events.Next() || !errors.Is(events.Err(), errEventTooLarge) || stream.read > maxEventBytes+1<<20 {
			t.Errorf("%.8q: read %d bytes, then %v", text, stream.read, events.Err())
		}
	}
}
