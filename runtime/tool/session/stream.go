package session

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// maxQueuedReplies bounds the answers held for a peer that asks without reading.
const maxQueuedReplies = 64

// maxNotificationBytes bounds what is decoded of a notification. Those that matter here are tiny.
const maxNotificationBytes = 1 << 20

// ErrClosed is why requests fail on a Stream that was closed from this end.
var ErrClosed = errors.New("the connection was closed")

// Pipe carries whole messages in both directions: a WebSocket, or a child's standard streams.
type Pipe interface {
	// Read returns the next message, which is good until the next Read.
	Read() ([]byte, error)
	Write(message []byte) error
	// Close ends the pipe, and any Read or Write that is waiting.
	Close()
}

// Stream is an MCP transport over a Pipe that knows whether a request left.
type Stream struct {
	pipe      Pipe
	log       *slog.Logger
	onNotice  func(mcp.JSONRPCNotification)
	onRequest transport.RequestHandler

	outbox  chan outgoing // unbuffered, so that a message is either the writer's or not sent
	replies chan []byte
	life    context.Context
	end     context.CancelCauseFunc
	loops   sync.WaitGroup
	closing sync.Once

	mu      sync.Mutex
	waiting map[int64]chan *transport.JSONRPCResponse
}

type outgoing struct {
	ctx     context.Context
	data    []byte
	verdict chan error // nil if the message is about to be written
}

type gateKey struct{}

// WithGate returns a context whose requests are written to a Stream only if
// gate, called at the last moment, returns nil. It must not block.
func WithGate(ctx context.Context, gate func() error) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

// NewStream returns a transport that owns pipe.
func NewStream(pipe Pipe, log *slog.Logger) *Stream {
	s := &Stream{
		pipe: pipe, log: log,
		outbox:  make(chan outgoing),
		replies: make(chan []byte, maxQueuedReplies),
		waiting: map[int64]chan *transport.JSONRPCResponse{},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// SetNotificationHandler must be called before Start.
func (s *Stream) SetNotificationHandler(handler func(mcp.JSONRPCNotification)) { s.onNotice = handler }

// SetRequestHandler must be called before Start.
func (s *Stream) SetRequestHandler(handler transport.RequestHandler) { s.onRequest = handler }

// GetSessionId returns "": a stream is its own session.
func (s *Stream) GetSessionId() string { return "" }

// Start begins to read and write.
func (s *Stream) Start(context.Context) error {
	s.loops.Go(func() { s.end(s.readAll()) })
	s.loops.Go(func() { s.end(s.writeAll()) })
	return nil
}

// Done is closed once the stream has broken or been closed.
func (s *Stream) Done() <-chan struct{} { return s.life.Done() }

// Err returns why the stream ended, or nil.
func (s *Stream) Err() error { return context.Cause(s.life) }

// Close closes the pipe and waits for the stream's goroutines.
func (s *Stream) Close() error {
	s.end(ErrClosed)
	s.closing.Do(s.pipe.Close)
	s.loops.Wait()
	return nil
}

// SendRequest sends a request, whose ID must be an int64, and waits for its answer.
func (s *Stream) SendRequest(
	ctx context.Context, request transport.JSONRPCRequest,
) (*transport.JSONRPCResponse, error) {
	id, _ := request.ID.Value().(int64)
	answer := make(chan *transport.JSONRPCResponse, 1)
	s.mu.Lock()
	s.waiting[id] = answer
	s.mu.Unlock()
	defer s.claim(id)

	err := s.send(ctx, request)
	if err != nil {
		return nil, NotSent(err)
	}
	select {
	case response := <-answer:
		return response, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-s.Done():
		err = s.Err()
	}
	if len(answer) > 0 { // a peer may answer and hang up at once
		return <-answer, nil
	}
	return nil, err
}

// SendNotification returns once the notification is next to be written.
func (s *Stream) SendNotification(ctx context.Context, notification mcp.JSONRPCNotification) error {
	return s.send(ctx, notification)
}

// send fails only if no byte of the message will be written.
func (s *Stream) send(ctx context.Context, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	out := outgoing{ctx: ctx, data: data, verdict: make(chan error, 1)}
	select {
	case s.outbox <- out:
		return <-out.verdict
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.Done():
		return s.Err()
	}
}

func (s *Stream) writeAll() error {
	for {
		var data []byte
		select {
		case <-s.Done():
			return nil
		case data = <-s.replies:
		case out := <-s.outbox:
			err := s.checkBeforeWrite(out.ctx)
			if out.verdict <- err; err != nil {
				continue
			}
			data = out.data
		}
		if err := s.pipe.Write(data); err != nil {
			return err
		}
	}
}

func (s *Stream) checkBeforeWrite(ctx context.Context) error {
	if err := s.Err(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if gate, ok := ctx.Value(gateKey{}).(func() error); ok {
		return gate()
	}
	return nil
}

func (s *Stream) readAll() error {
	for warned := false; ; {
		data, err := s.pipe.Read()
		if err != nil {
			return err
		}
		if !s.receive(data) && !warned {
			warned = true
			s.log.Warn("ignoring messages that are not JSON-RPC", "bytes", len(data))
		}
	}
}

// receive reports whether data was a JSON-RPC message.
func (s *Stream) receive(data []byte) bool {
	var message struct {
		transport.JSONRPCResponse
		Method string          `json:"method"`
		Params json.RawMessage `json:"params"`
	}
	if json.Unmarshal(data, &message) != nil {
		return false
	}
	switch {
	case message.Method == "":
		// An answer to nothing is ordinary: its call may have been cancelled.
		id, _ := message.ID.Value().(int64)
		if answer := s.claim(id); answer != nil {
			answer <- &message.JSONRPCResponse
		}
		return !message.ID.IsNil()
	case message.ID.IsNil():
		notification := mcp.JSONRPCNotification{Notification: mcp.Notification{Method: message.Method}}
		if len(message.Params) > maxNotificationBytes {
			return true
		}
		if message.Params != nil && json.Unmarshal(message.Params, &notification.Params) != nil {
			return false
		}
		s.onNotice(notification)
		return true
	}
	return s.reply(transport.JSONRPCRequest{ID: message.ID, Method: message.Method})
}

// reply never waits for the writer, which may be waiting for a peer that waits for us to read.
func (s *Stream) reply(request transport.JSONRPCRequest) bool {
	response, err := s.onRequest(s.life, request)
	if err != nil {
		return false
	}
	data, err := json.Marshal(response)
	if err != nil || len(data) > 4<<10 { // an ID this long is junk
		return false
	}
	select {
	case s.replies <- data:
	default:
	}
	return true
}

// claim removes and returns where the answer to a request goes, or nil.
func (s *Stream) claim(id int64) chan *transport.JSONRPCResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := s.waiting[id]
	delete(s.waiting, id)
	return answer
}
