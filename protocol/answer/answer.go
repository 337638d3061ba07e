// Package answer waits for the answer to a message, part by part, and turns its
// events into text. The HTTP client and an embedded node share it.
//
// It is internal to Wardrik and may change in any release.
package answer

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Source sends messages. A request's Timeout is for the whole of its wait.
type Source interface {
	Reply(context.Context, protocol.Target, protocol.ReplyRequest) (protocol.Reply, error)
	ReplyEvents(context.Context, protocol.Target, protocol.ReplyRequest) (iter.Seq2[protocol.Event, error], error)
}

const (
	// DefaultTimeout is how long a reply is waited for unless its request says.
	DefaultTimeout protocol.Seconds = 600

	// The types of the errors of a run that gives no answer without failing.
	timedOut  protocol.ErrorType = "timeout"
	cancelled protocol.ErrorType = "cancelled"

	// longest keeps the whole wait within the day for which a message's ID is remembered.
	longest  protocol.Seconds = 23 * 3600
	glance   protocol.Seconds = 0.001
	longPoll protocol.Seconds = 30
)

// Identify gives a message that has no ID one, so that it can be sent again safely.
func Identify(ask protocol.Ask) protocol.Ask {
	if ask.ID == "" {
		ask.ID = "msg_" + rand.Text()
	}
	return ask
}

// Reply sends a message and waits until its run ends or parks. The request's
// Timeout is for each part of the answer. A run that fails, is cancelled or goes
// silent gives its Reply and an error.
func Reply(ctx context.Context, source Source, target protocol.Target, request protocol.ReplyRequest) (protocol.Reply, error) {
	request.Ask = Identify(request.Ask)
	patience := *cmp.Or(request.Timeout, new(DefaultTimeout))
	wait := func(timeout protocol.Seconds) (protocol.Reply, error) {
		return source.Reply(ctx, target, protocol.ReplyRequest{Ask: request.Ask, Timeout: &timeout})
	}
	// Most answers come within the first wait, and so cost one request and no stream.
	reply, err := wait(min(patience/10, longPoll))
	if err == nil && reply.Status == protocol.RunRunning {
		for _, err = range parts(ctx, source, target, request) {
		}
		switch protocol.TypeOf(err) {
		case protocol.Forbidden: // without the role of reader, the whole answer is one part
			reply, err = wait(patience)
		case timedOut:
			reply, err = wait(glance)
		default:
			if err == nil {
				reply, err = wait(min(patience, longPoll))
			}
		}
	}
	switch {
	case err != nil:
		return reply, err
	case reply.Status == protocol.RunRunning:
		return reply, silent(patience)
	}
	return reply, failure(reply.Status, reply.Error)
}

// Stream sends a message when it is first ranged over, and yields the text of its
// answer until the run ends or parks. Timeout and errors are as for Reply.
func Stream(ctx context.Context, source Source, target protocol.Target, request protocol.ReplyRequest) iter.Seq2[string, error] {
	request.Ask = Identify(request.Ask)
	return Text(parts(ctx, source, target, request))
}

// parts yields the events of a message's run, until the wait for one passes the request's Timeout.
func parts(ctx context.Context, source Source, target protocol.Target, request protocol.ReplyRequest) iter.Seq2[protocol.Event, error] {
	patience := *cmp.Or(request.Timeout, new(DefaultTimeout))
	if patience > 0 { // any other is the source's to judge
		request.Timeout = new(longest)
	}
	return func(yield func(protocol.Event, error) bool) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		events, err := source.ReplyEvents(ctx, target, request)
		if err != nil {
			yield(protocol.Event{}, err)
			return
		}
		timer := time.AfterFunc(patience.Duration(), func() { stop(silent(patience)) })
		defer timer.Stop()
		for event, err := range events {
			if err != nil && ctx.Err() != nil {
				break
			}
			timer.Stop() // the reader's own slowness is not the agent's silence
			if !yield(event, err) || err != nil || Ends(event) {
				return
			}
			timer.Reset(patience.Duration())
		}
		if ctx.Err() != nil {
			yield(protocol.Event{}, context.Cause(ctx))
		}
	}
}

// Ends reports whether a run is over after event.
func Ends(event protocol.Event) bool {
	return event.Type == protocol.EventRunCompleted || event.Type == protocol.EventRunFailed || event.Type == protocol.EventRunCancelled
}

func silent(patience protocol.Seconds) error {
	return protocol.Errorf(timedOut, "no part of the answer came for %v; the run goes on", patience.Duration())
}

// failure is the error of a run with this status, if it has one.
func failure(status protocol.RunStatus, cause *protocol.Error) error {
	switch status {
	case protocol.RunFailed:
		return cmp.Or(cause, protocol.Errorf(protocol.Internal, "the run failed"))
	case protocol.RunCancelled:
		return protocol.Errorf(cancelled, "the run was cancelled")
	}
	return nil
}
