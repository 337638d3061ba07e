// Package session is Wardrik's side of an MCP session, whether the peer is a
// worker or a server: the handshake, the list of tools, and calls.
//
// mcp-go's client makes the handshake. Lists and calls go to its transport as
// raw JSON, because its typed results round big integers, and because only
// then is it certain that nothing sends a call twice.
//
// It is internal to Wardrik and may change in any release.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// Revision is the revision of MCP that Wardrik asks a worker for in a handshake.
	Revision = mcp.ProtocolVersion20250618
	// CallTimeout is how long a tool has to answer, unless its call has a Timeout.
	CallTimeout = tool.DefaultTimeout
	// MaxMessageBytes bounds one message from a peer.
	MaxMessageBytes = 32 << 20

	cancelTimeout   = 5 * time.Second
	maxMessageQuote = 300
)

// ErrNotSent marks the failure of a request that the peer certainly did not act on.
var ErrNotSent = errors.New("not sent")

// ErrRejected marks the failure of a request that the peer's transport would not take, as HTTP 400 says.
var ErrRejected = errors.New("it rejected the request")

var clientInfo = mcp.Implementation{Name: "wardrik", Version: "1"}

// NotSent marks err with ErrNotSent.
func NotSent(err error) error { return fmt.Errorf("%w: %w", ErrNotSent, err) }

// PeerError is a refusal in the peer's own words.
type PeerError struct {
	Code    int
	Message string
	Data    string // JSON, or ""
}

func (e *PeerError) Error() string {
	return fmt.Sprintf("it answered %q", tool.Shorten(e.Message, maxMessageQuote, "…"))
}

// Options configure a Session.
type Options struct {
	Source      string // the first part of its tools' real names
	Logger      *slog.Logger
	CallTimeout time.Duration
	// Tasks lets the peer answer a call that MayWait with a task.
	Tasks bool
	// ListChanged is called when the peer says that its tools have changed. It must not block.
	ListChanged func()
	// Redact, if set, hides secrets in the peer's errors before they are cut or quoted.
	Redact func(string) string
}

// Session is an open MCP session. It is safe for concurrent use.
type Session struct {
	transport transport.BidirectionalInterface
	opts      Options
	lastID    atomic.Int64
	envelope  envelope                    // zero unless the revision is the stateless one
	listed    atomic.Pointer[[]tool.Spec] // the last list, where headers depend on it
	hasTasks  bool                        // whether the handshake declared them
	peerName  string                      // what the handshake called the peer
	life      context.Context
	end       context.CancelFunc

	mu          sync.Mutex
	watchers    map[string]*watcher    // by progress token
	taskSupport map[string]string      // by real name, as last listed; nil until then
	skipped     []protocol.SkippedTool // the first of those that the last list had
	closed      bool
	background  sync.WaitGroup
}

// Open makes the handshake over t, whose requests must fail with ErrNotSent
// where that is certain. The session owns t, which is closed if Open fails.
func Open(ctx context.Context, t transport.BidirectionalInterface, opts Options) (*Session, error) {
	s := newSession(t, opts)
	if err := s.negotiate(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("initialize: %w", err)
	}
	return s, nil
}

func newSession(t transport.BidirectionalInterface, opts Options) *Session {
	if opts.Redact == nil {
		opts.Redact = func(text string) string { return text }
	}
	s := &Session{transport: t, opts: opts, watchers: map[string]*watcher{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.lastID.Store(1) // the handshake's
	t.SetNotificationHandler(s.notified)
	t.SetRequestHandler(answerPeer)
	return s
}

// negotiate tries the handshake first. A stateless peer must refuse that at once, whereas
// an older one may hang up or stay silent if anything else comes before it.
func (s *Session) negotiate(ctx context.Context) error {
	err := s.handshake(ctx)
	if _, refused := errors.AsType[*PeerError](err); !refused && !errors.Is(err, ErrRejected) {
		return err
	}
	if statelessErr := s.discover(ctx); statelessErr != nil {
		return fmt.Errorf("%w; and in revision %s: %w", err, StatelessRevision, statelessErr)
	}
	return nil
}

func (s *Session) handshake(ctx context.Context) error {
	if err := s.transport.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	var request mcp.InitializeRequest
	request.Params.ClientInfo = clientInfo
	watched := &refusalWatch{BidirectionalInterface: s.transport}
	revision := Revision
	if s.opts.Tasks {
		revision = TasksRevision
	}
	peer, err := client.NewClient(watched, client.WithProtocolVersion(revision)).Initialize(ctx, request)
	if err == nil {
		s.peerName = tool.Shorten(peer.ServerInfo.Name, maxMessageQuote, "…")
	}
	s.hasTasks = s.opts.Tasks && err == nil && peer.Capabilities.Tasks != nil
	if _, unknown := errors.AsType[mcp.UnsupportedProtocolVersionError](err); unknown && !watched.refused {
		// Listing and calling tools are alike in every revision that has a handshake.
		return s.notify(ctx, mcp.MethodNotificationInitialized, nil)
	}
	if failed, ok := errors.AsType[*transport.Error](err); ok {
		return failed.Err
	}
	if err != nil {
		return &PeerError{Message: s.opts.Redact(err.Error())}
	}
	return nil
}

// refusalWatch tells a peer that refuses the handshake from one that accepts it in a
// revision which mcp-go does not know. mcp-go gives the same error for both.
type refusalWatch struct {
	transport.BidirectionalInterface
	refused bool
}

func (w *refusalWatch) SendRequest(
	ctx context.Context, request transport.JSONRPCRequest,
) (*transport.JSONRPCResponse, error) {
	response, err := w.BidirectionalInterface.SendRequest(ctx, request)
	w.refused = response != nil && response.Error != nil
	return response, err
}

func (w *refusalWatch) SetProtocolVersion(revision string) {
	if connection, ok := w.BidirectionalInterface.(transport.HTTPConnection); ok {
		connection.SetProtocolVersion(revision)
	}
}

// Close ends the session and the calls in flight.
func (s *Session) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.end()
	_ = s.transport.Close() // a peer that is not told finds out by itself
	s.background.Wait()
}

// request sends one request. If ctx ends first, the peer is told to stop.
func (s *Session) request(ctx context.Context, method mcp.MCPMethod, params any) (json.RawMessage, error) {
	id := mcp.NewRequestId(s.lastID.Add(1))
	response, err := s.transport.SendRequest(ctx, transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: id, Method: string(method), Params: params, Header: s.headers(method, params),
	})
	switch {
	case err != nil && ctx.Err() != nil && !errors.Is(err, ErrNotSent):
		s.cancel(id, ctx.Err())
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case response.Error != nil:
		data, _ := json.Marshal(response.Error.Data) // it was decoded from JSON
		return nil, &PeerError{
			Code:    response.Error.Code,
			Message: s.opts.Redact(response.Error.Message), Data: s.opts.Redact(string(compact(data))),
		}
	}
	return response.Result, nil
}

// cancel tells the peer in the background, so that one that has stopped reading delays nobody.
func (s *Session) cancel(id mcp.RequestId, why error) {
	reason := "cancelled"
	if errors.Is(why, context.DeadlineExceeded) {
		reason = "timed out"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.statelessHTTP() {
		return
	}
	s.background.Go(func() {
		ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
		defer stop()
		_ = s.notify(ctx, mcp.MethodNotificationCancelled, map[string]any{"requestId": id, "reason": reason})
	})
}

func (s *Session) notify(ctx context.Context, method mcp.MCPMethod, params map[string]any) error {
	return s.transport.SendNotification(ctx, mcp.JSONRPCNotification{
		JSONRPC: mcp.JSONRPC_VERSION,
		Notification: mcp.Notification{
			Method: string(method), Params: mcp.NotificationParams{AdditionalFields: params},
		},
	})
}

func (s *Session) notified(notification mcp.JSONRPCNotification) {
	switch notification.Method {
	// A change from before a subscription began was announced to nobody.
	case mcp.MethodNotificationToolsListChanged, mcp.MethodNotificationSubscriptionsAcknowledged:
		s.opts.ListChanged()
	case string(mcp.MethodNotificationProgress):
		s.progressed(notification.Params.AdditionalFields)
	}
}

// answerPeer answers the peer's own requests. Wardrik declares no capability, so only ping is known.
func answerPeer(_ context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if request.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(request.ID, json.RawMessage("{}")), nil
	}
	return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, "method not found", nil), nil
}
