// Package tooltest is a scriptable worker for tests. It speaks MCP by itself,
// sharing no code with the client that it is there to test, and records every
// call that it really runs.
//
// It is internal to Wardrik and may change in any release.
package tooltest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
)

// Tool is a tool that a Worker offers.
type Tool struct {
	Name        string
	Description string
	Schema      string // JSON; by default, any object
	ReadOnly    bool
	Idempotent  bool
	OpenWorld   bool
	// Handle runs each call in a goroutine of its own. By default the answer is the arguments, as text.
	Handle Handler
}

// Handler runs a call. ctx ends when the call is cancelled or its socket closes.
type Handler func(ctx context.Context, call Call) Result

// Call is a call as the worker received it.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Meta      Meta            `json:"_meta"`
	// Progress reports how far the call has come.
	Progress func(done, total float64) `json:"-"`
}

// Meta is a call's _meta.
type Meta struct {
	Agent          map[string]string `json:"agent"`
	Conversation   string            `json:"conversation"`
	Run            string            `json:"run"`
	Principal      string            `json:"principal"`
	IdempotencyKey string            `json:"idempotencyKey"`
	ProgressToken  string            `json:"progressToken"`
}

// Result is a tool's answer.
type Result struct {
	Text       string
	Structured any
	IsError    bool
	CostUSD    float64
	// Raw, if set, is sent as the whole result in place of the fields above.
	Raw json.RawMessage
}

// Answer returns a Handler that answers with text.
func Answer(text string) Handler {
	return func(context.Context, Call) Result { return Result{Text: text} }
}

// Gate holds calls until it is opened.
type Gate struct {
	// Entered receives each call that reaches the gate, up to 1,024 unread.
	Entered <-chan Call

	entered chan Call
	opened  chan struct{}
	once    sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	entered := make(chan Call, 1024)
	return &Gate{Entered: entered, entered: entered, opened: make(chan struct{})}
}

// Open lets through the calls that wait, and all later ones.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Then returns a Handler that waits at the gate, and then runs next.
func (g *Gate) Then(next Handler) Handler {
	return func(ctx context.Context, call Call) Result {
		select {
		case g.entered <- call:
		default:
		}
		select {
		case <-g.opened:
			return next(ctx, call)
		case <-ctx.Done():
			return Result{Text: "cancelled", IsError: true}
		}
	}
}

// Worker offers tools on any number of sockets. Its record of calls spans them
// all, as the effects of a real worker outlast its connections.
type Worker struct {
	// PageSize is how many tools one page lists; zero means all. Set it before dialling.
	PageSize int

	mu        sync.Mutex
	tools     []Tool
	sockets   []*Socket
	calls     []Call
	runs      map[string]int
	cancelled map[string]bool
}

// NewWorker returns a worker that is not yet connected.
func NewWorker(tools ...Tool) *Worker {
	return &Worker{tools: tools, runs: map[string]int{}, cancelled: map[string]bool{}}
}

// SetTools replaces the tools, and says so on every socket.
func (w *Worker) SetTools(tools ...Tool) {
	w.mu.Lock()
	w.tools = tools
	sockets := slices.Clone(w.sockets)
	w.mu.Unlock()
	for _, socket := range sockets {
		socket.send(object{"method": "notifications/tools/list_changed"})
	}
}

// Calls returns every call that began to run, in order.
func (w *Worker) Calls() []Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

// Runs returns how often a call with that idempotency key began to run.
func (w *Worker) Runs(key string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[key]
}

// Cancelled reports whether notifications/cancelled came for a running call with that idempotency key.
func (w *Worker) Cancelled(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cancelled[key]
}

// begin records a call and returns its handler, or nil if there is no such tool.
func (w *Worker) begin(call Call) Handler {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.tools, func(t Tool) bool { return t.Name == call.Name })
	if i < 0 {
		return nil
	}
	w.calls = append(w.calls, call)
	w.runs[call.Meta.IdempotencyKey]++
	if w.tools[i].Handle == nil {
		return Answer(string(call.Arguments))
	}
	return w.tools[i].Handle
}
