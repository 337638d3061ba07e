package client

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/protocol"
)

type order struct {
	Order string `json:"order" jsonschema:"The order's number."`
	Note  string `json:"note,omitempty"`
}

// peer is a node's end of a worker's socket.
type peer struct {
	t *testing.T
	*websocket.Conn
}

func (p peer) send(message string) {
	if err := p.Write(p.t.Context(), websocket.MessageText, []byte(message)); err != nil {
		p.t.Fatal(err)
	}
}

func (p peer) hangUp() { _ = p.CloseNow() }

// call uses the tool's name as the request's ID, since a node never uses one twice.
func (p peer) call(name string) {
	p.send(
		`{"id":"` + name + `","method":"tools/call","params":{"name":"` + name + `","arguments":{"order":"A1"},` +
			`"_meta":{"agent":{"key":"acme/triage"},` +
			`"conversation":"C1","run":"r","principal":"acme/@maria",` +
			`"idempotencyKey":"call_1","progressToken":"call_1"}}}`,
	)
}

func (p peer) expect(pieces ...string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	_, got, err := p.Read(ctx)
	for _, piece := range pieces {
		if !strings.Contains(string(got), piece) {
			p.t.Fatalf("got %s, %v; want %s", got, err, piece)
		}
	}
}

// work serves tools to a node, and returns the node's end of each connection and a way to stop.
func work(t *testing.T, tools ...Tool) (peers chan peer, stop func()) {
	peers = make(chan peer, 4)
	c := connect(t, deadNode(), node(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			peers <- peer{t, conn}
		}
	}))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- c.Serve(ctx, tools...) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return peers, stop
}

func TestFunctionsBecomeTools(t *testing.T) {
	peers, stop := work(t,
		NewTool("refund", "Refunds.", func(ctx context.Context, in order) (map[string]any, error) {
			call := CallOf(ctx)
			call.Progress(1, 2)
			call.SetCost(0.25)
			return map[string]any{
				"got": []any{in.Order, call.Target, call.Run, call.Principal, call.IdempotencyKey},
			}, nil
		}, Idempotent),
		NewTool("fail", "", func(context.Context, order) (string, error) { return "", errors.New("no stock") }),
		NewTool("crash", "", func(context.Context, struct{}) (int, error) { panic("hunter2") }),
	)
	(<-peers).hangUp()
	p := <-peers
	defer p.hangUp()
	defer stop()
	p.send(`{"id":"a","method":"tools/list"}`)
	p.expect(
		`"id":"a"`,
		`"required":["order"]`,
		"The order's number.",
		`{"idempotentHint":true,"openWorldHint":false,"readOnlyHint":false}`,
	)
	p.call("refund")
	p.expect(`{"progress":1,"progressToken":"call_1","total":2}`)
	p.expect(
		`"costUsd":0.25`,
		`"structuredContent":{"got":["A1",{"agent":"acme/triage","conversation":"C1"},"r","acme/@maria","call_1"]}`,
	)
	p.call("fail")
	p.expect(`"isError":true`, "no stock")
	p.call("crash")
	p.expect(`"isError":true`, "the tool crashed")
	p.send(`{"id":8,"method":"resources/list"}`)
	p.expect("-32601")
}

func TestCallsAreCancelledByTheNodeButFinishedOnStop(t *testing.T) {
	started, finish, cancelled := make(chan bool), make(chan bool), make(chan bool)
	peers, stop := work(t, NewTool("slow", "", func(ctx context.Context, _ order) (string, error) {
		started <- true
		select {
		case <-finish:
		case <-ctx.Done():
			close(cancelled)
		}
		return "done", nil
	}))
	p := <-peers
	defer p.hangUp()
	p.send(`{"id":6,"method":"tools/call","params":{"name":"slow"}}`)
	<-started
	p.send(`{"method":"notifications/cancelled","params":{"requestId":6}}`)
	<-cancelled

	p.call("slow")
	<-started
	stop()
	p.expect("list_changed")
	p.send(`{"id":9,"method":"tools/list"}`)
	p.expect(`"tools":[]`)
	close(finish)
	p.expect(`"id":"slow"`, `"text":"done"`)
	if _, _, err := p.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("got %v", err)
	}
}

func TestServeStopsForWhatRetriesCannotMend(t *testing.T) {
	c := connect(t, node(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, 403, protocol.Forbidden) }))
	echo := func(_ context.Context, in order) (order, error) { return in, nil }
	if err := c.Serve(t.Context(), NewTool("a", "", echo)); protocol.TypeOf(err) != protocol.Forbidden {
		t.Errorf("got %v", err)
	}
	err := c.Serve(t.Context(), NewTool("a", "", echo), NewTool("a", "", echo), NewTool("a b", "", echo), Tool{},
		NewTool("n", "", func(context.Context, int) (int, error) { return 0, nil }))
	for _, want := range []string{
		"given twice", "its name must be", "not made by NewTool", "must be a struct, not int",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
