package runtimetest

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// Equal checks a value.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// Refused checks the type of an operation's error, and that its message has some words.
func Refused(t testing.TB, err error, kind protocol.ErrorType, words ...string) {
	t.Helper()
	if protocol.TypeOf(err) != kind {
		t.Fatalf("got %v (%s), want %s", err, protocol.TypeOf(err), kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

// ErrorOf drops a call's first result.
func ErrorOf[T any](_ T, err error) error { return err }

// Drain reads a stream to its end, and returns the error that ended it.
func Drain(stream iter.Seq2[protocol.Event, error]) (events []protocol.Event, err error) {
	for event, err := range stream {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

// Ends waits for the newest message's run, which must end that way. Its text, or its error, must hold each of parts.
func (s *Fixture) Ends(status protocol.RunStatus, parts ...string) protocol.Reply {
	s.T.Helper()
	reply := s.Reply()
	if reply.Status != status {
		s.T.Fatalf("the run is not %s: %s\n%s", status, must.Get(json.Marshal(reply))(s.T), s.EventNames())
	}
	if reply.Error != nil {
		s.Holds(string(reply.Error.Type)+": "+reply.Error.Message, parts...)
	} else {
		s.Holds(reply.Text, parts...)
	}
	s.OK(CheckLog(s.Log()))
	return reply
}

// Completes is Ends for a run that completes.
func (s *Fixture) Completes(parts ...string) protocol.Reply {
	s.T.Helper()
	return s.Ends(protocol.RunCompleted, parts...)
}

// Parks waits for the newest message's run, which must wait on people for exactly these reasons.
func (s *Fixture) Parks(reasons ...protocol.InterruptReason) []protocol.Interrupt {
	s.T.Helper()
	interrupts := s.Ends(protocol.RunWaiting).Interrupts
	if !slices.EqualFunc(interrupts, reasons, func(i protocol.Interrupt, r protocol.InterruptReason) bool {
		return i.Reason == r
	}) {
		s.T.Fatalf("the run does not wait for %v: %s", reasons, must.Get(json.Marshal(interrupts))(s.T))
	}
	return interrupts
}

// Entered waits for a call to reach a worker's gate, and returns its ID.
func (s *Fixture) Entered(gate *tooltest.Gate) string {
	s.T.Helper()
	select {
	case call := <-gate.Entered:
		return call.Meta.IdempotencyKey
	case <-s.Ctx.Done():
		s.T.Fatal("no call reached the worker")
		return ""
	}
}

// Ran checks the names of all the calls that the worker began, in the order of the alphabet.
func (s *Fixture) Ran(want string) {
	s.T.Helper()
	var names []string
	for _, call := range s.Worker.Calls() {
		names = append(names, call.Name)
	}
	slices.Sort(names)
	if strings.Join(names, " ") != want {
		s.T.Errorf("the worker ran %q, not %q", names, want)
	}
}

// Log is all of the conversation's events.
func (s *Fixture) Log() []protocol.Event { return s.Events(s.Running()[0], s.Target) }

// EventNames is the log as [Names] gives it.
func (s *Fixture) EventNames() string { return Names(s.Log()) }

// Logged is the data of the conversation's events of one type.
func (s *Fixture) Logged(kind protocol.EventType) (found []protocol.EventData) {
	for _, event := range s.Log() {
		if event.Type == kind {
			found = append(found, must.Get(event.Decode())(s.T))
		}
	}
	return found
}

// Await waits until a condition holds.
func (s *Fixture) Await(what string, holds func() bool) {
	s.T.Helper()
	clustertest.Eventually(s.T, what, holds)
}

// AwaitLogged waits until the log has count events of a type.
func (s *Fixture) AwaitLogged(kind protocol.EventType, count int) {
	s.T.Helper()
	s.Await(string(kind), func() bool { return len(s.Logged(kind)) >= count })
}

// OK stops the test on an error.
func (s *Fixture) OK(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Refused checks the type of an operation's error, and that its message has some words.
func (s *Fixture) Refused(err error, kind protocol.ErrorType, parts ...string) {
	s.T.Helper()
	if protocol.TypeOf(err) != kind {
		s.T.Fatalf("got %v, not an error of type %s", err, kind)
	}
	s.Holds(err.Error(), parts...)
}

// Holds checks that a text has each of parts.
func (s *Fixture) Holds(text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

// Equal checks that two values print the same.
func (s *Fixture) Equal(what string, got, want any) {
	s.T.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.T.Errorf("%s: got %.2000s, want %v", what, fmt.Sprint(got), want)
	}
}
