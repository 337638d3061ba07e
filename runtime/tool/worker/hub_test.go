package worker

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestCallsFromEveryNodeSpreadOverTheWorkers(t *testing.T) {
	sites := startSites(t, 3, nil)
	refund := tooltest.Tool{Name: "refund", OpenWorld: true, Handle: func(_ context.Context, call tooltest.Call) tooltest.Result {
		call.Progress(1, 2)
		call.Progress(2, 2)
		return tooltest.Result{Structured: call.Arguments, CostUSD: 0.25}
	}}
	workers := []*tooltest.Worker{tooltest.NewWorker(refund), tooltest.NewWorker(refund)}
	workers[0].Dial(t, sites[0].url, "acme/*")
	workers[1].Dial(t, sites[1].url, "*")
	sites.awaitSeats(t, "refund", 2)

	want := tool.Outcome{Fate: tool.Answered, Text: `{"order":12345678901234567890}`, Structured: true, CostMicroUSD: new(int64(250000)), Outside: true}
	for i, site := range sites {
		for j := range 4 {
			call := newCall(fmt.Sprint("call_", i, j), "refund")
			call.Arguments = []byte(want.Text)
			var done []float64
			got := site.hub.Call(t.Context(), site.self(t), call, func(p tool.Progress) { done = append(done, p.Done) })
			if !reflect.DeepEqual(got, want) || !slices.Equal(done, []float64{1, 2}) {
				t.Errorf("from node %d: %+v after progress %v", i, got, done)
			}
		}
	}
	if a, b := len(workers[0].Calls()), len(workers[1].Calls()); a != 6 || b != 6 {
		t.Errorf("the workers ran %d and %d calls", a, b)
	}
}

func TestOffersFollowReachHintsAndChanges(t *testing.T) {
	sites := startSites(t, 3, func(l *limits) { l.wait = 50 * time.Millisecond })
	_, before, _ := sites[2].hub.Offered(agent)
	wide := tooltest.NewWorker(tooltest.Tool{Name: "lookup", ReadOnly: true, Idempotent: true})
	narrow := tooltest.NewWorker(tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "bad", Schema: `{"type":7}`}, tooltest.Tool{Name: "lookup", Idempotent: true, OpenWorld: true})
	narrow.PageSize = 1
	wide.Dial(t, sites[0].url, "*")
	socket := narrow.Dial(t, sites[1].url, "acme/agent/*")
	sites.awaitOffered(t, agent, "workers/lookup{false true true} workers/refund{false false false}")
	sites.awaitOffered(t, "agt_1", "workers/lookup{true true false}")

	_, now, _ := sites[2].hub.Offered(agent)
	if sites[2].holds(t, before) || !sites[2].holds(t, now) {
		t.Error("the check does not follow the offers")
	}
	foreign := newCall("call_1", "refund")
	foreign.Target.Agent = "agt_1"
	if got := sites[2].call(t, foreign); got.Fate != tool.NotSent || !strings.Contains(got.Text, "no worker") {
		t.Errorf("a call beyond the worker's reach gave %+v", got)
	}

	narrow.SetTools(tooltest.Tool{Name: "ship"})
	sites.awaitOffered(t, agent, "workers/lookup{true true false} workers/ship{false false false}")
	socket.Drop()
	sites.awaitOffered(t, agent, "workers/lookup{true true false}")
	sites[0].hub.Close()
	sites.awaitOffered(t, agent, "")
	if n := sites[2].rows(t, offerPrefix) + sites[2].rows(t, listPrefix); n != 0 {
		t.Errorf("%d rows are left", n)
	}
}

func TestCallThatReliesOnAHintThatHasGoneIsNotSent(t *testing.T) {
	sites := startSites(t, 3, nil)
	careful := tooltest.NewWorker(tooltest.Tool{Name: "lookup", ReadOnly: true})
	careful.Dial(t, sites[0].url, "*")
	call := newCall("call_1", "lookup")
	call.Relies = tool.Hints{ReadOnly: true, Outside: true}
	if got := sites[2].call(t, call); got.Fate != tool.Answered {
		t.Fatalf("got %+v", got)
	}
	careless := tooltest.NewWorker(tooltest.Tool{Name: "lookup"})
	careless.Dial(t, sites[1].url, "*")
	sites.awaitSeats(t, "lookup", 2)
	for _, site := range slices.Concat(sites, sites) {
		if got := site.call(t, call); got.Fate != tool.Changed {
			t.Errorf("got %+v", got)
		}
	}
	if careful.Runs("call_1") != 1 || careless.Runs("call_1") != 0 {
		t.Error("a call was sent without the hint that it relied on")
	}
}

func TestApprovedCallWaitsLongerForAWorker(t *testing.T) {
	sites := startSites(t, 1, func(l *limits) { l.wait = 20 * time.Millisecond })
	approved := newCall("call_1", "refund")
	approved.Approved = true
	outcome := sites[0].start(t.Context(), t, approved)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := sites[0].start(ctx, t, approved)
	for range 3 {
		if got := sites[0].call(t, newCall("call_2", "refund")); got.Fate != tool.NotSent {
			t.Errorf("with no worker: %+v", got)
		}
	}
	cancel()
	if got := <-cancelled; got.Fate != tool.NotSent {
		t.Errorf("cancelled while waiting: %+v", got)
	}
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	w.Dial(t, sites[0].url, "*")
	if got := <-outcome; got.Fate != tool.Answered || len(w.Calls()) != 1 {
		t.Errorf("got %+v after %d calls", got, len(w.Calls()))
	}
}

func TestCallWithNoAnswerMayHaveRunAndIsNotSentAgain(t *testing.T) {
	sites := startSites(t, 3, nil)
	gate := tooltest.NewGate()
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))})
	for i, from := range sites[:2] { // the socket's own node, and another
		socket := w.Dial(t, sites[0].url, "*")
		ctx, cancel := context.WithCancel(t.Context())
		id := fmt.Sprint("cancelled_", i)
		outcome := from.start(ctx, t, newCall(id, "refund"))
		<-gate.Entered
		cancel()
		if got := <-outcome; got.Fate != tool.MayHaveRun {
			t.Errorf("cancelled: %+v", got)
		}
		clustertest.Eventually(t, "the worker was told to stop", func() bool { return w.Cancelled(id) })

		id = fmt.Sprint("dropped_", i)
		outcome = from.start(t.Context(), t, newCall(id, "refund"))
		<-gate.Entered
		spare := w.Dial(t, sites[2].url, "*")
		sites.awaitSeats(t, "refund", 2)
		socket.Drop()
		if got := <-outcome; got.Fate != tool.MayHaveRun || w.Runs(id) != 1 {
			t.Errorf("dropped: %+v after %d runs", got, w.Runs(id))
		}
		spare.Drop()
		sites.awaitSeats(t, "refund", 0)
	}
}

func TestCallTimesOut(t *testing.T) {
	sites := startSites(t, 1, func(l *limits) { l.call = 500 * time.Millisecond })
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.NewGate().Then(nil)})
	w.Dial(t, sites[0].url, "*")
	if got := sites[0].call(t, newCall("call_1", "refund")); got.Fate != tool.MayHaveRun || !strings.Contains(got.Text, "timed out") {
		t.Errorf("got %+v", got)
	}
	clustertest.Eventually(t, "the worker was told to stop", func() bool { return w.Cancelled("call_1") })
}

func TestBadWorkerHarmsOnlyItsOwnCalls(t *testing.T) {
	sites := startSites(t, 3, nil)
	gate := tooltest.NewGate()
	tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))}).Dial(t, sites[0].url, "*")
	bad := tooltest.NewWorker(
		tooltest.Tool{Name: "big", Handle: tooltest.Answer(strings.Repeat("é", 5<<20))},
		tooltest.Tool{Name: "huge", Handle: tooltest.Answer(strings.Repeat("x", session.MaxMessageBytes))},
	).Dial(t, sites[0].url, "*")
	refund := sites[1].start(t.Context(), t, newCall("call_1", "refund"))
	<-gate.Entered

	sites.awaitSeats(t, "big", 1)
	for _, frame := range []string{"junk", "[]", `{"id":1,"result":{}}`, `{"id":99,"result":{}}`} {
		if err := bad.SendFrame([]byte(frame)); err != nil {
			t.Fatal(err)
		}
	}
	if got := sites[1].call(t, newCall("call_2", "big")); got.IsError || !got.Truncated || len(got.Text) > protocol.MaxToolResultBytes {
		t.Errorf("10 MB gave %d bytes: %.100s", len(got.Text), got.Text)
	}
	if got := sites[1].call(t, newCall("call_3", "huge")); got.Fate != tool.MayHaveRun || !strings.Contains(got.Text, "bytes long") {
		t.Errorf("a huge frame gave %+.100v", got)
	}
	<-bad.Done()
	gate.Open()
	if got := <-refund; got.Text != "done" {
		t.Errorf("the other worker's call gave %+v", got)
	}
}

func TestBoundsOnSocketsAndCalls(t *testing.T) {
	site := startSites(t, 1, func(l *limits) { l.sockets, l.calls, l.wait = 1, 1, 50*time.Millisecond })[0]
	gate := tooltest.NewGate()
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))})
	w.Dial(t, site.url, "*")
	patient := newCall("call_1", "refund")
	patient.Approved = true
	first := site.start(t.Context(), t, patient)
	<-gate.Entered
	if code := w.Dial(t, site.url, "*").CloseStatus(); code != websocket.StatusTryAgainLater || site.hub.Accepting() {
		t.Errorf("a socket too many was closed with %v", code)
	}
	second := site.start(t.Context(), t, patient)
	if got := site.call(t, newCall("call_2", "refund")); got.Fate != tool.NotSent || len(w.Calls()) != 1 {
		t.Errorf("a call too many gave %+v", got)
	}
	gate.Open()
	if a, b := <-first, <-second; a.Text != "done" || b.Text != "done" {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestCloseCodes(t *testing.T) {
	sites := startSites(t, 1, nil)
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	revoked, stopped := w.Dial(t, sites[0].url, "acme/*"), w.Dial(t, sites[0].url, "*")
	sites.awaitSeats(t, "refund", 2)
	sites[0].revoke("acme/*")
	if code := revoked.CloseStatus(); code != websocket.StatusPolicyViolation {
		t.Errorf("revoked: %v", code)
	}
	sites.awaitSeats(t, "refund", 1)
	sites[0].hub.Close()
	if a, b := stopped.CloseStatus(), w.Dial(t, sites[0].url, "*").CloseStatus(); a != websocket.StatusServiceRestart || a != b {
		t.Errorf("stopping: %v; stopped: %v", a, b)
	}
}

func TestWorkerThatNeverShakesHandsIsClosed(t *testing.T) {
	site := startSites(t, 1, func(l *limits) { l.handshake = 50 * time.Millisecond })[0]
	conn, _, err := websocket.Dial(t.Context(), site.url, nil) //nolint:bodyclose // Dial closes it
	for err == nil {
		_, _, err = conn.Read(t.Context())
	}
	if websocket.CloseStatus(err) != websocket.StatusProtocolError {
		t.Errorf("got %v", err)
	}
}

func TestWorkerThatStopsAnsweringPingsLosesItsOffer(t *testing.T) {
	sites := startSites(t, 1, func(l *limits) { l.ping = 2 * time.Second })
	var frozen atomic.Bool
	conn, _, err := websocket.Dial(t.Context(), sites[0].url, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPHeader:     map[string][]string{"Authorization": {"Bearer *"}},
		OnPingReceived: func(context.Context, []byte) bool { return !frozen.Load() },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	go func() {
		for _, answer := range []string{`{"id":1,"result":{"protocolVersion":"2025-06-18"}}`, `{}`, `{"id":2,"result":{"tools":[{"name":"refund"}]}}`} {
			_, _, _ = conn.Read(t.Context())
			_ = conn.Write(t.Context(), websocket.MessageText, []byte(answer))
		}
		_, _, _ = conn.Read(t.Context())
	}()
	sites.awaitSeats(t, "refund", 1)
	frozen.Store(true)
	sites.awaitSeats(t, "refund", 0)
}

func TestDrainLetsCallsFinish(t *testing.T) {
	sites := startSites(t, 3, nil)
	gate := tooltest.NewGate()
	leaving := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("old"))})
	busy := leaving.Dial(t, sites[0].url, "*")
	running := sites[1].start(t.Context(), t, newCall("call_1", "refund"))
	<-gate.Entered
	idle := leaving.Dial(t, sites[0].url, "*")
	sites.awaitSeats(t, "refund", 2)

	drained := make(chan struct{})
	go func() {
		sites[0].hub.Drain(t.Context())
		close(drained)
	}()
	if code := idle.CloseStatus(); code != websocket.StatusServiceRestart || sites[0].hub.Accepting() {
		t.Errorf("the idle socket was closed with %v", code)
	}
	next := sites[1].start(t.Context(), t, newCall("call_2", "refund"))
	tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("new")}).Dial(t, sites[2].url, "*")
	if got := <-next; got.Text != "new" {
		t.Errorf("a call during the drain gave %+v", got)
	}
	gate.Open()
	if got := <-running; got.Text != "old" || busy.CloseStatus() != websocket.StatusServiceRestart {
		t.Errorf("the call in flight gave %+v, and then code %v", got, busy.CloseStatus())
	}
	if <-drained; !sites[0].hub.Accepting() {
		t.Error("the node takes no workers after the drain")
	}
}

func TestDrainGivesUpOnACall(t *testing.T) {
	site := startSites(t, 1, func(l *limits) { l.drain = 20 * time.Millisecond })[0]
	gate := tooltest.NewGate()
	socket := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(nil)}).Dial(t, site.url, "*")
	outcome := site.start(t.Context(), t, newCall("call_1", "refund"))
	<-gate.Entered
	site.hub.Drain(t.Context())
	if got := <-outcome; got.Fate != tool.MayHaveRun || socket.CloseStatus() != websocket.StatusServiceRestart {
		t.Errorf("got %+v, and code %v", got, socket.CloseStatus())
	}
}

func TestManyLongListsArePublishedInBatches(t *testing.T) {
	sites := startSites(t, 1, nil)
	for i := range 6 {
		tools := []tooltest.Tool{{Name: "refund"}}
		for j := range 16 {
			tools = append(tools, tooltest.Tool{Name: fmt.Sprint("t", i/2, "_", j), Description: strings.Repeat("x", 30<<10)})
		}
		tooltest.NewWorker(tools...).Dial(t, sites[0].url, "*")
	}
	sites.awaitSeats(t, "refund", 6)
	if specs, _, err := sites[0].hub.Offered(agent); err != nil || len(specs) != 49 || sites[0].rows(t, listPrefix) != 3 {
		t.Errorf("%d tools in %d lists, %v", len(specs), sites[0].rows(t, listPrefix), err)
	}
}
