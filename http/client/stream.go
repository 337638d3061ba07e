package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	// silenceLimit is over two of the pauses after which a node sends a comment.
	silenceLimit = 40 * time.Second
	maxLineBytes = 64 << 20
)

// Follow streams a conversation's events after query.After or, without one, from
// now on. It resumes by itself on any node, and ends only with an error: that of
// ctx, or because the token was revoked, the agent forgotten or the cluster lost.
// It holds no connection until it is ranged over.
func (c *Client) Follow(
	ctx context.Context, target protocol.Target, query protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	if query.After == "" {
		now, err := c.Read(ctx, target)
		if err != nil {
			return nil, err
		}
		query.After = now.Cursor
	}
	return c.follow(ctx, query, func() *request { return onTarget(http.MethodGet, target, "/events") })
}

// FollowAll is Follow for the stored events of many agents, in the order of their commits.
func (c *Client) FollowAll(
	ctx context.Context, selection protocol.Selection, query protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	if query.After == "" {
		var err error
		query.After, err = c.Head(ctx)
		if err != nil {
			return nil, err
		}
	}
	return c.follow(ctx, query, func() *request { return route(http.MethodGet, "/v1/events").selecting(selection) })
}

func (c *Client) follow(
	ctx context.Context,
	query protocol.EventQuery,
	log func() *request,
) (iter.Seq2[protocol.Event, error], error) {
	// A page of one event has the node check the query now, and leaves nothing open.
	query.Limit = 1
	if err := c.do(ctx, log().filtering(query), nil); err != nil {
		return nil, err
	}
	query.Limit = 0
	return func(yield func(protocol.Event, error) bool) {
		query := query
		next := func() *request { return log().filtering(query) }
		err := c.resume(ctx, next, false, func(event protocol.Event) bool {
			query.After = event.Cursor
			return yield(event, nil)
		})
		if err != nil {
			yield(protocol.Event{}, err)
		}
	}, nil
}

// resume passes events to take until that returns false, and opens the stream
// that next gives whenever one breaks. A finite stream may also end by itself.
func (c *Client) resume(ctx context.Context, next func() *request, finite bool, take func(protocol.Event) bool) error {
	for {
		var broke string // the node
		err := c.failover(ctx, func(node string) error {
			lived, err := c.listen(ctx, node, next(), take)
			if errors.Is(err, errEnded) {
				if finite {
					return nil
				}
				err = &outage{err}
			}
			if lived && isOutage(err) { // it did serve, so the time for retries starts anew
				broke = node
				return nil
			}
			return err
		})
		if err != nil || broke == "" {
			return err
		}
		c.passOver(broke)
		if err := pause(ctx, 0); err != nil {
			return err
		}
	}
}

var errEnded = errors.New("the node ended the stream")

// listen reads one stream from one node. It returns nil once take returns false,
// and reports whether the stream carried anything before it ended.
func (c *Client) listen(
	ctx context.Context,
	node string,
	r *request,
	take func(protocol.Event) bool,
) (lived bool, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watchdog := time.AfterFunc(answerTime, func() { stop(context.DeadlineExceeded) })
	defer watchdog.Stop()
	r.header.Set("Accept", "text/event-stream")
	response, err := c.send(ctx, node, r)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return false, notWardrik(node, response)
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(wholeLines)
	cursor := protocol.Cursor(r.query.Get("after"))
	for watchdog.Reset(silenceLimit); lines.Scan(); watchdog.Reset(silenceLimit) {
		watchdog.Stop() // a slow reader is not a silent node
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
		case "id":
			cursor = protocol.Cursor(value)
		case "data":
			event := protocol.Event{Cursor: cursor}
			if json.Unmarshal(value, &event) != nil {
				return lived, notWardrik(node, response)
			}
			lived = true
			if more := take(event); !more {
				return true, nil
			}
		case "":
			if err := closingComment(value); err != nil {
				return lived, err
			}
			lived = true
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return lived, notWardrik(node, response)
	}
	return lived, &outage{cmp.Or(lines.Err(), io.ErrUnexpectedEOF)}
}

// wholeLines splits as bufio.ScanLines does, but drops a line that a broken connection cut short.
func wholeLines(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }

// closingComment returns why the stream ends, if comment is the one that says so.
func closingComment(comment []byte) error {
	if string(comment) == "end" {
		return errEnded
	}
	var told protocol.Error
	if text, ok := bytes.CutPrefix(comment, []byte("error ")); ok && json.Unmarshal(text, &told) == nil {
		return asOutage(&told)
	}
	return nil
}
