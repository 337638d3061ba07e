package wardrik

import (
	"context"
	"iter"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/answer"
)

// Ask sends a message, and returns once a quorum has it on disk.
func (s *Scope) Ask(ctx context.Context, target protocol.Target, message protocol.Ask) (protocol.Accepted, error) {
	return s.ops.Ask(ctx, target, message)
}

// Reply sends a message and waits for its answer. The request's Timeout is for each part of the answer, and is
// ten minutes unless set. Ending ctx does not cancel the run.
//
// A run that waits on a person is no error: its Status is RunWaiting, or RunQueued if the parked run is an
// earlier one. A run that fails, is cancelled or goes silent gives its Reply together with an error.
func (s *Scope) Reply(ctx context.Context, target protocol.Target, request protocol.ReplyRequest) (protocol.Reply, error) {
	return answer.Reply(ctx, s.ops, target, request)
}

// Stream sends a message when it is first ranged over, and yields the text of the answer as it is written. It
// ends when the run ends or waits on a person; Timeout and errors are as for Reply. It also needs reader.
func (s *Scope) Stream(ctx context.Context, target protocol.Target, request protocol.ReplyRequest) iter.Seq2[string, error] {
	return answer.Stream(ctx, s.ops, target, request)
}

// Cancel ends the running or parked turn. Queued messages stay unless dropQueue is set.
func (s *Scope) Cancel(ctx context.Context, target protocol.Target, dropQueue bool) error {
	return s.ops.Cancel(ctx, target, dropQueue)
}

// Clear empties a conversation's history and timeline. It is a Conflict while running or parked.
func (s *Scope) Clear(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	return s.ops.Clear(ctx, target)
}

// Timeline returns a page of a conversation as people read it.
func (s *Scope) Timeline(ctx context.Context, target protocol.Target, page protocol.PageBack) (protocol.Timeline, error) {
	return s.ops.Timeline(ctx, target, page)
}

// Runs returns a page of a conversation's runs, and totals over all of them.
func (s *Scope) Runs(ctx context.Context, target protocol.Target, page protocol.PageBack) (protocol.Runs, error) {
	return s.ops.Runs(ctx, target, page)
}

// Interrupts lists what waits for people.
func (s *Scope) Interrupts(ctx context.Context, selection protocol.Selection, page protocol.Page) (protocol.Interrupts, error) {
	return s.ops.Interrupts(ctx, selection, page)
}

// Decide answers interrupts: all of them, or none.
func (s *Scope) Decide(ctx context.Context, target protocol.Target, decisions []protocol.Decision) ([]protocol.Decision, error) {
	return s.ops.Decide(ctx, target, decisions)
}

// Approve answers one interrupt. The model is given the note with the call's result.
func (s *Scope) Approve(ctx context.Context, target protocol.Target, interrupt, note string) ([]protocol.Decision, error) {
	return s.ops.Approve(ctx, target, interrupt, note)
}

// Deny rejects one interrupt. The model is given the reason in place of the call's result.
func (s *Scope) Deny(ctx context.Context, target protocol.Target, interrupt, reason string) ([]protocol.Decision, error) {
	return s.ops.Deny(ctx, target, interrupt, reason)
}

// Authorization returns where to sign in for a call that waits on a sign-in.
func (s *Scope) Authorization(ctx context.Context, target protocol.Target, interrupt string) (protocol.Authorization, error) {
	return s.ops.Authorization(ctx, target, interrupt)
}

// Calls lists the tool calls in flight. It is NotFound while the agent sleeps.
func (s *Scope) Calls(ctx context.Context, target protocol.Target) ([]protocol.RunningCall, error) {
	return s.ops.Calls(ctx, target)
}

// Kill ends one tool call with an error result. The run goes on.
func (s *Scope) Kill(ctx context.Context, target protocol.Target, call string) error {
	return s.ops.Kill(ctx, target, call)
}
