package routes

import (
	"bytes"
	"context"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	eventStreamType = "text/event-stream"
	// keptFrameBytes is the largest buffer that a stream keeps for its next frame. It has room for a delta.
	keptFrameBytes = 2 << 10
)

func (c *Call) wantsStream() bool {
	r := c.HTTP.Request()
	for _, line := range r.Header["Accept"] {
		for accepted := range strings.SplitSeq(line, ",") {
			if media, params, _ := mime.ParseMediaType(accepted); media == eventStreamType && params["q"] != "0" {
				return r.Method != http.MethodHead
			}
		}
	}
	return false
}

// stream sends the events that open subscribes to. Its last line is a comment,
// ": end" or ": error {...}", so that a client can tell why it closed.
func (c *Call) stream(open func() (events, error)) error {
	var all events
	subscribe := func() (err error) {
		all, err = open()
		return err
	}
	return c.serveStream(subscribe, func(out *eventWriter) error { return c.copyEvents(out, all) }, lastComment)
}

func lastComment(failure *protocol.Error) []byte {
	if failure == nil {
		return []byte(": end\n\n")
	}
	last := bytes.NewBufferString(": error ")
	_ = encode(last, failure) // two strings always encode
	return append(last.Bytes(), '\n')
}

// Chunks writes the frames of another protocol's stream. It stops with the first error that send returns.
type Chunks func(send func(chunk any) error) error

// StreamChunks serves a stream as OpenAI's API and the AI SDK frame it: each chunk as JSON, then the chunk for a
// failure if there is one, and then [DONE].
func (c *Call) StreamChunks(open func() (Chunks, error), failed func(*protocol.Error) any) error {
	var chunks Chunks
	subscribe := func() (err error) {
		chunks, err = open()
		return err
	}
	send := func(out *eventWriter) error {
		return chunks(func(chunk any) error {
			frame, err := dataFrame(chunk)
			if err == nil && !out.write(frame) {
				return context.Canceled
			}
			return err
		})
	}
	return c.serveStream(subscribe, send, func(failure *protocol.Error) (last []byte) {
		if failure != nil {
			last, _ = dataFrame(failed(failure)) // strings always encode
		}
		return append(last, "data: [DONE]\n\n"...)
	})
}

func dataFrame(value any) ([]byte, error) {
	frame := bytes.NewBufferString("data: ")
	err := encode(frame, value)
	return append(frame.Bytes(), '\n'), err
}

// serveStream answers with open's error, or else with the frames of send and then that of last.
func (c *Call) serveStream(open func() error, send func(*eventWriter) error, last func(*protocol.Error) []byte) error {
	ctx, stop := context.WithCancelCause(c.Ctx)
	defer stop(nil)
	c.Ctx = ctx
	err := open()
	c.share.leaveGate()
	if err != nil {
		return err
	}
	defer c.host.Telemetry.StreamOpened()()
	header := c.HTTP.Response().Header()
	header.Set("Content-Type", eventStreamType)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	c.HTTP.Response().WriteHeader(http.StatusOK)

	out := &eventWriter{host: c.host, w: c.HTTP.Response().Writer, stop: stop}
	out.begin()
	defer out.close()
	err = send(out)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	var failure *protocol.Error
	if err != nil {
		failure = c.host.explain(c.HTTP, err)
	}
	out.write(last(failure))
	return nil
}

// eventWriter writes frames, and a comment after each silence.
type eventWriter struct {
	host *Host
	w    http.ResponseWriter
	stop context.CancelCauseFunc

	mu      sync.Mutex
	silence *time.Timer
	unready bool // the node was not ready at the last comment, and no event came since
	closed  bool
}

// begin sends the headers.
func (e *eventWriter) begin() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.silence = time.AfterFunc(e.host.Timeouts.Silence, e.keepAlive)
	e.flush(nil)
}

func (c *Call) copyEvents(out *eventWriter, all events) error {
	const largeEvent = 64 << 10
	var frame bytes.Buffer
	for event, err := range all {
		if err != nil {
			return err
		}
		if event.Cursor != "" { // an empty ID would make a browser forget its place
			frame.WriteString("id: ")
			frame.WriteString(string(event.Cursor))
			frame.WriteByte('\n')
		}
		frame.WriteString("data: ")
		err := c.share.onCore(c.Ctx, len(event.Data) > largeEvent, func() error { return encode(&frame, &event) })
		if err != nil {
			return err
		}
		frame.WriteByte('\n')
		taken := out.write(frame.Bytes())
		if !taken {
			break
		}
		if frame.Reset(); frame.Cap() > keptFrameBytes {
			frame = bytes.Buffer{}
		}
	}
	return nil
}

func (e *eventWriter) write(frame []byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unready = false
	return e.flush(frame)
}

// keepAlive sends a comment. A node that stays unready ends the stream instead:
// it may be cut off, and comments would keep its reader from trying another.
func (e *eventWriter) keepAlive() {
	view := e.host.Runtime.Readiness()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unready && !view.Ready {
		e.stop(protocol.Errorf(protocol.Unavailable, "this node is not ready (%s); follow on another", view.Reason))
		return
	}
	e.unready = !view.Ready
	e.flush([]byte(": keep-alive\n\n"))
}

// flush reports whether the client took data in time. If not, the stream is over.
func (e *eventWriter) flush(data []byte) bool {
	if e.closed {
		return false
	}
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(e.host.writeDeadline(len(data)))
	_, err := e.w.Write(data)
	if err == nil {
		err = control.Flush()
	}
	if err != nil {
		e.closed = true
		e.stop(nil)
		return false
	}
	_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would end even an idle stream at it
	e.silence.Reset(e.host.Timeouts.Silence)
	return true
}

func (e *eventWriter) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.silence.Stop()
	if !e.closed { // net/http has the end of the body yet to write
		_ = http.NewResponseController(e.w).SetWriteDeadline(e.host.writeDeadline(0))
	}
	e.closed = true
}
