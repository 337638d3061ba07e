package tooltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/coder/websocket"
)

type object = map[string]any

// Socket is one of a Worker's connections.
type Socket struct {
	worker  *Worker
	conn    *websocket.Conn
	done    chan struct{}
	status  websocket.StatusCode
	running sync.Map // from a request's ID to the func that cancels it
}

// Dial connects to url, which is the whole address of the workers' route, and
// fails the test if it cannot. The socket is dropped when the test ends.
func (w *Worker) Dial(t testing.TB, url, token string) *Socket {
	t.Helper()
	socket, err := w.Connect(t.Context(), url, token)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(socket.Drop)
	return socket
}

// Connect is Dial for a caller that expects failures. ctx bounds only the dialling.
func (w *Worker) Connect(ctx context.Context, url, token string) (*Socket, error) {
	header := http.Header{"Authorization": {"Bearer " + token}}
	options := &websocket.DialOptions{HTTPHeader: header}
	conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, fmt.Errorf("connect worker: %w", err)
	}
	conn.SetReadLimit(-1)
	s := &Socket{worker: w, conn: conn, done: make(chan struct{})}
	w.mu.Lock()
	w.sockets = append(w.sockets, s)
	w.mu.Unlock()
	go s.serve()
	return s, nil
}

// Drop breaks the connection without a word, as a crash does.
func (s *Socket) Drop() { _ = s.conn.CloseNow() }

// Done is closed once the connection has ended.
func (s *Socket) Done() <-chan struct{} { return s.done }

// CloseStatus waits for the connection to end, and returns the code that Wardrik gave, or -1.
func (s *Socket) CloseStatus() websocket.StatusCode {
	<-s.done
	return s.status
}

// SendFrame writes any text as one frame.
func (s *Socket) SendFrame(frame []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageText, frame)
}

func (s *Socket) send(message object) {
	message["jsonrpc"] = "2.0"
	frame, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("tooltest: a schema or result is not JSON: %v", err))
	}
	_ = s.SendFrame(frame) // serve notices a broken connection
}

func (s *Socket) serve() {
	ctx, cancel := context.WithCancel(context.Background())
	defer close(s.done)
	defer cancel()
	defer s.Drop()
	for {
		_, frame, err := s.conn.Read(context.Background())
		if err != nil {
			s.status = websocket.CloseStatus(err)
			return
		}
		s.receive(ctx, frame)
	}
}

func (s *Socket) receive(ctx context.Context, frame []byte) {
	var message struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Call
			ProtocolVersion string
			Cursor          string
			RequestID       json.RawMessage
		}
	}
	if err := json.Unmarshal(frame, &message); err != nil {
		panic(fmt.Sprintf("tooltest: Wardrik sent a frame that is not MCP: %v", err))
	}
	switch params := message.Params; message.Method {
	case "initialize":
		s.send(object{"id": message.ID, "result": object{
			"protocolVersion": params.ProtocolVersion,
			"capabilities":    object{"tools": object{"listChanged": true}},
			"serverInfo":      object{"name": "tooltest", "version": "1"},
		}})
	case "tools/list":
		s.send(object{"id": message.ID, "result": s.worker.page(params.Cursor)})
	case "tools/call":
		s.start(ctx, message.ID, params.Call)
	case "notifications/cancelled":
		if cancel, ok := s.running.Load(string(params.RequestID)); ok {
			cancel.(func())()
		}
	}
}

func (s *Socket) start(ctx context.Context, id json.RawMessage, call Call) {
	call.Progress = func(done, total float64) {
		s.send(object{"method": "notifications/progress", "params": object{
			"progressToken": call.Meta.ProgressToken, "progress": done, "total": total,
		}})
	}
	handle := s.worker.begin(call)
	if handle == nil {
		s.send(object{"id": id, "error": object{"code": -32602, "message": "unknown tool " + call.Name}})
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	s.running.Store(string(id), func() {
		s.worker.mu.Lock()
		defer s.worker.mu.Unlock()
		s.worker.cancelled[call.Meta.IdempotencyKey] = true
		cancel()
	})
	go func() {
		defer cancel()
		defer s.running.Delete(string(id))
		if result := handle(ctx, call); ctx.Err() == nil {
			s.send(object{"id": id, "result": result.encode()})
		}
	}()
}

func (w *Worker) page(cursor string) object {
	w.mu.Lock()
	defer w.mu.Unlock()
	from, _ := strconv.Atoi(cursor)
	to := min(from+cmp.Or(w.PageSize, len(w.tools)), len(w.tools))
	tools := []object{}
	for _, t := range w.tools[min(from, to):to] {
		tools = append(tools, object{
			"name": t.Name, "description": t.Description,
			"inputSchema": json.RawMessage(cmp.Or(t.Schema, `{"type":"object"}`)),
			"annotations": object{
				"readOnlyHint": t.ReadOnly, "idempotentHint": t.Idempotent, "openWorldHint": t.OpenWorld,
			},
		})
	}
	if to < len(w.tools) {
		return object{"tools": tools, "nextCursor": strconv.Itoa(to)}
	}
	return object{"tools": tools}
}

func (r Result) encode() any {
	if r.Raw != nil {
		return r.Raw
	}
	result := object{"content": []object{{"type": "text", "text": r.Text}}, "isError": r.IsError}
	if r.Structured != nil {
		result["structuredContent"] = r.Structured
	}
	if r.CostUSD != 0 {
		result["_meta"] = object{"costUsd": r.CostUSD}
	}
	return result
}
