package runtimetest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

// CheckLog says how a conversation's whole log breaks the rules that hold whatever happens: it has no gap,
// whatever starts ends once and before its run does, and a call that has its result never starts again.
func CheckLog(events []protocol.Event) error {
	open, finished := map[string]bool{}, map[string]bool{}
	for i, event := range events {
		data, err := event.Decode()
		if err != nil {
			return err
		}
		flaw, subject := "", event.Subject
		switch event.Type {
		case protocol.EventRunStarted, protocol.EventMessageStarted, protocol.EventToolCallStarted:
			if open[subject] || finished[subject] {
				flaw = "it starts again"
			}
			open[subject] = true
		case protocol.EventMessageCompleted, protocol.EventToolCallCompleted:
			if !open[subject] {
				flaw = "it had not started"
			}
			delete(open, subject)
			finished[subject] = event.Type == protocol.EventMessageCompleted || data.Status == "ok"
		case protocol.EventToolCallDenied:
			finished[subject] = true
		case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
			if !open[subject] || len(open) > 1 {
				flaw = fmt.Sprint("what is open is ", slices.Sorted(maps.Keys(open)))
			}
			delete(open, subject)
			finished[subject] = true
		}
		if event.Sequence != fmt.Sprintf("%012d", i+1) {
			flaw = "its sequence is " + event.Sequence
		}
		if flaw != "" {
			return fmt.Errorf("event %d, %s of %s: %s; the log is: %s", i+1, event.Type, subject, flaw, Names(events))
		}
	}
	return nil
}
