package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// stream reads an agent's events, and prints its answers as they are written.
type stream struct {
	next func() (protocol.Event, error, bool)
	stop func()
	last protocol.EventType

	text  string // of the answer in hand
	shown int    // words of it
	out   paragraph
}

func (d *demo) follow(ctx context.Context, via *client.Client) error {
	events, err := via.Follow(ctx, d.agent, protocol.EventQuery{})
	if err != nil {
		return err
	}
	d.stream = &stream{out: paragraph{indent: "     | "}}
	d.stream.next, d.stream.stop = iter.Pull2(events)
	return nil
}

func (d *demo) stopFollowing() {
	if d.stream != nil {
		d.stream.stop()
	}
}

// showUntil returns the data of the next event of one of these types.
func (s *stream) showUntil(types ...protocol.EventType) (protocol.EventData, error) {
	for {
		data, err := s.read()
		switch {
		case err != nil || slices.Contains(types, s.last):
			return data, err
		case s.last == protocol.EventRunCompleted || s.last == protocol.EventRunInterrupted:
			return data, fmt.Errorf("the model left the script: %s came before %s", s.last, types[0])
		}
	}
}

// showWords returns once that many words of an answer have been shown.
func (s *stream) showWords(n int) error {
	for s.shown < n {
		if _, err := s.showUntil(protocol.EventMessageDelta); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) endLine() { s.out.end() }

func (s *stream) read() (data protocol.EventData, err error) {
	event, err, ok := s.next()
	if !ok {
		return data, errors.New("the stream ended")
	}
	if err == nil {
		data, err = event.Decode()
	}
	if err != nil {
		return data, err
	}
	s.last = event.Type
	switch event.Type {
	case protocol.EventMessageDelta:
		s.text += data.Delta
		s.show(s.text[:strings.LastIndexAny(s.text, " \n")+1]) // the last word may be unfinished
	case protocol.EventMessageCompleted:
		if data.Status == "ok" {
			s.show(data.Message.Text())
		}
		s.text, s.shown = "", 0
		s.out.end()
	case protocol.EventMessageRetrying:
		say("The model call failed, and will be tried again: %s", data.Error.Message)
	case protocol.EventRunFailed:
		return data, fmt.Errorf("the run failed: %q", data.Error.Message)
	}
	return data, nil
}

// show prints those words of the answer so far that have not been shown.
func (s *stream) show(text string) {
	text, _, _ = strings.Cut(text, "\n/slow")
	for words := strings.Fields(text); s.shown < len(words); s.shown++ {
		s.out.add(words[s.shown])
	}
}
