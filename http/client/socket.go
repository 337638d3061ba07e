package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	mcpRevision    = "2025-06-18"
	methodNotFound = -32601

	pingEvery = 15 * time.Second
	graceTime = 10 * time.Second
	// settleTime lets calls that were sent before the tools were withdrawn arrive.
	settleTime = 250 * time.Millisecond
)

// socket is one connection, on which the worker is an MCP server.
type socket struct {
	conn      *websocket.Conn
	tools     []Tool
	log       *slog.Logger
	running   *sync.WaitGroup // the calls' goroutines, which may outlive the socket
	withdrawn atomic.Bool

	mu    sync.Mutex
	calls map[string]context.CancelFunc // by JSON-RPC ID
}

// rpc is a JSON-RPC request or notification, with the parameters of every method that is served.
type rpc struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments json.RawMessage
		RequestID json.RawMessage
		Meta      struct {
			Agent                                        struct{ Key protocol.AgentID }
			Conversation, Run, Principal, IdempotencyKey string
			ProgressToken                                json.RawMessage
		} `json:"_meta"`
	}
}

func newSocket(conn *websocket.Conn, tools []Tool, log *slog.Logger, running *sync.WaitGroup) *socket {
	conn.SetReadLimit(maxLineBytes)
	return &socket{conn: conn, tools: tools, log: log, running: running, calls: map[string]context.CancelFunc{}}
}

// serve answers the node until the connection ends, and returns why it did.
func (s *socket) serve(worker context.Context) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(worker))
	var tending sync.WaitGroup
	defer tending.Wait()
	defer stop()
	defer func() { _ = s.conn.CloseNow() }()
	tending.Go(func() { s.tend(ctx, worker) })
	for {
		var message rpc
		if err := wsjson.Read(ctx, s.conn, &message); err != nil {
			return err
		}
		s.handle(ctx, &message)
	}
}

// tend closes the connection when the node stops answering pings, or the worker is done.
func (s *socket) tend(ctx, worker context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-worker.Done():
			s.withdraw(ctx)
			return
		case <-time.After(pingEvery):
		}
		limited, cancel := context.WithTimeout(ctx, pingEvery)
		err := s.conn.Ping(limited)
		cancel()
		if err != nil {
			_ = s.conn.CloseNow()
			return
		}
	}
}

// withdraw lets calls finish before it closes, since one that is cut off may have to wait on a person.
func (s *socket) withdraw(ctx context.Context) {
	s.withdrawn.Store(true)
	s.write(ctx, object{"method": "notifications/tools/list_changed"})
	grace, cancel := context.WithTimeout(ctx, graceTime)
	defer cancel()
	for busy := true; busy; {
		select {
		case <-grace.Done():
			busy = false
		case <-time.After(settleTime):
			s.mu.Lock()
			busy = len(s.calls) > 0
			s.mu.Unlock()
		}
	}
	_ = s.conn.Close(websocket.StatusNormalClosure, "the worker stopped")
}

func (s *socket) handle(ctx context.Context, message *rpc) {
	answer := func(result object) { s.write(ctx, object{"id": message.ID, "result": result}) }
	switch message.Method {
	case "initialize":
		answer(object{
			"protocolVersion": mcpRevision,
			"capabilities":    object{"tools": object{"listChanged": true}},
			"serverInfo":      object{"name": "wardrik-go", "version": "1"},
		})
	case "ping":
		answer(object{})
	case "tools/list":
		answer(object{"tools": s.listings()})
	case "tools/call":
		s.start(ctx, message, answer)
	case "notifications/cancelled":
		s.release(message.Params.RequestID)
	default:
		if message.ID != nil && message.Method != "" {
			s.write(
				ctx,
				object{"id": message.ID, "error": object{"code": methodNotFound, "message": "method not found"}},
			)
		}
	}
}

func (s *socket) listings() []object {
	listings := []object{}
	if !s.withdrawn.Load() {
		for _, tool := range s.tools {
			listings = append(listings, tool.listing)
		}
	}
	return listings
}

func (s *socket) start(ctx context.Context, message *rpc, answer func(object)) {
	meta := message.Params.Meta
	call := &Call{
		Target: protocol.Target{Agent: meta.Agent.Key, Conversation: meta.Conversation},
		Run:    meta.Run, Principal: meta.Principal, IdempotencyKey: meta.IdempotencyKey,
		progress: func(done, total float64) {
			params := object{"progressToken": meta.ProgressToken, "progress": done}
			if total != 0 {
				params["total"] = total
			}
			s.write(ctx, object{"method": "notifications/progress", "params": params})
		},
	}
	own, cancel := context.WithCancel(context.WithValue(ctx, callKey{}, call))
	s.mu.Lock()
	s.calls[string(message.ID)] = cancel
	s.mu.Unlock()
	s.running.Go(func() {
		defer s.release(message.ID)
		result := call.result(s.run(own, message.Params.Name, message.Params.Arguments))
		if own.Err() == nil {
			answer(result)
		}
	})
}

func (s *socket) run(ctx context.Context, name string, arguments json.RawMessage) (out any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("tool panicked", "tool", name, "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("the tool crashed, and may have done part of its work")
		}
	}()
	i := slices.IndexFunc(s.tools, func(tool Tool) bool { return tool.name == name })
	if i < 0 {
		return nil, fmt.Errorf("this worker has no tool %q", name)
	}
	if arguments == nil {
		arguments = json.RawMessage("{}")
	}
	return s.tools[i].run(ctx, arguments)
}

// release ends the context of a call.
func (s *socket) release(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[string(id)]; cancel != nil {
		cancel()
		delete(s.calls, string(id))
	}
}

// write sends a message. A failure closes the connection, which the reader then reports.
func (s *socket) write(ctx context.Context, message object) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	message["jsonrpc"] = "2.0"
	_ = wsjson.Write(ctx, s.conn, message)
}
