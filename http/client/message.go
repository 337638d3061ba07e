package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/answer"
)

// Ask sends a message, and returns once it is committed.
func (c *Client) Ask(ctx context.Context, target protocol.Target, ask protocol.Ask) (protocol.Accepted, error) {
	out, err := fetch[struct{ Message protocol.Accepted }](
		ctx,
		c,
		onTarget(http.MethodPost, target, "/messages").sending(answer.Identify(ask)),
	)
	return out.Message, err
}

// Reply sends a message and waits for its answer. The request's Timeout is for
// each part of the answer, and is ten minutes unless set.
//
// A run that waits on a person is no error: its Status is RunWaiting, or
// RunQueued if the parked run is an earlier one. A run that fails, is cancelled
// or goes silent gives its Reply together with an error: the run's own, or one
// of type "cancelled" or "timeout".
func (c *Client) Reply(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (protocol.Reply, error) {
	return answer.Reply(ctx, replyRoute{c}, target, request)
}

// Stream sends a message when it is first ranged over, and yields the text of the
// answer as it is written. It ends when the run ends or waits on a person;
// Timeout and errors are as for Reply. It needs the role of reader too.
func (c *Client) Stream(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) iter.Seq2[string, error] {
	return answer.Stream(ctx, replyRoute{c}, target, request)
}

// replyRoute is the client with Reply as the route has it: one wait, and no error for a failed run.
type replyRoute struct{ *Client }

func (c replyRoute) Reply(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (protocol.Reply, error) {
	wait := max(request.Timeout.Duration(), 0) + answerTime
	return fetch[protocol.Reply](
		ctx,
		c.Client,
		onTarget(http.MethodPost, target, "/reply").sending(request).waiting(wait),
	)
}

// ReplyEvents sends a message and returns the events of its run, which end when
// the run ends or parks, or the request's Timeout has passed in all.
func (c *Client) ReplyEvents(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (iter.Seq2[protocol.Event, error], error) {
	request.Ask = answer.Identify(request.Ask)
	// Leaving as soon as the node has taken the message holds nothing open for
	// a caller who never ranges. The ID finds the same run again.
	if err := c.submit(ctx, onTarget(http.MethodPost, target, "/reply").sending(request)); err != nil {
		return nil, err
	}
	return replyRoute{c}.ReplyEvents(ctx, target, request)
}

// ReplyEvents sends the message only once it is ranged over.
func (c replyRoute) ReplyEvents(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (iter.Seq2[protocol.Event, error], error) {
	return func(yield func(protocol.Event, error) bool) {
		run := runFollower{target: target, request: request}
		if err := run.follow(ctx, c.Client, yield); err != nil {
			yield(protocol.Event{}, err)
		}
	}, target.Validate()
}

// submit opens a stream and closes it at once.
func (c *Client) submit(ctx context.Context, r *request) error {
	if r.invalid != nil {
		return r.invalid
	}
	r.header.Set("Accept", "text/event-stream")
	return c.failover(ctx, func(node string) error {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		response, err := c.send(ctx, node, r)
		if err == nil {
			_ = response.Body.Close()
		}
		return err
	})
}

// runFollower follows one message's run. The reply route always starts from the
// message, so after a break it goes on in the conversation's log. It names the message, so that the node ends
// the stream if the run has parked already. An older node ignores that, so it also picks the run out itself.
type runFollower struct {
	target  protocol.Target
	request protocol.ReplyRequest
	after   protocol.Cursor
	run     string
	inLog   bool
}

func (f *runFollower) follow(ctx context.Context, c *Client, yield func(protocol.Event, error) bool) error {
	// The node ends the first stream at the timeout; this is for one that was resumed.
	timeout := cmp.Or(f.request.Timeout, new(answer.DefaultTimeout)).Duration()
	limited, cancel := context.WithTimeout(ctx, timeout+time.Second)
	defer cancel()
	err := c.resume(limited, f.next, true, func(event protocol.Event) bool {
		f.after = event.Cursor
		ours := f.owns(event)
		if (ours || !f.inLog) && !yield(event, nil) {
			return false
		}
		parked := f.inLog && event.Type == protocol.EventRunInterrupted // this run, or one that it is behind
		return !parked && (!ours || !answer.Ends(event))
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil
	}
	return err
}

func (f *runFollower) next() *request {
	f.inLog = f.after != ""
	if f.inLog {
		r := onTarget(http.MethodGet, f.target, "/events").with("after", string(f.after))
		r.header.Set("Wardrik-Message", f.request.ID)
		return r
	}
	return onTarget(http.MethodPost, f.target, "/reply").sending(f.request)
}

// owns reports whether event is of the message's run.
func (f *runFollower) owns(event protocol.Event) bool {
	if event.Type == protocol.EventRunStarted && f.run == "" {
		if data, err := event.Decode(); err == nil && data.Run != nil &&
			slices.Contains(data.Run.MessageIDs, f.request.ID) {
			f.run = data.Run.ID
		}
	}
	return f.run != "" && event.TraceID() == f.run
}
