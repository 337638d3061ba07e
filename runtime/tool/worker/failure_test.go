package worker

import (
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestSocketsNodeDiesDuringACall(t *testing.T) {
	c, sites := startCluster(t, 3, nil)
	gate := tooltest.NewGate()
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("done"))})
	w.Dial(t, sites[0].url, "*")
	self, outcome := sites[1].self(t), make(chan tool.Outcome)
	go func() { outcome <- sites[1].hub.Call(t.Context(), self, newCall("call_1", "refund"), nil) }()
	<-gate.Entered
	_, check, _ := sites[0].hub.Offered(agent)

	c.Kill(sites[0].node)
	if got := <-outcome; got.Fate != tool.MayHaveRun {
		t.Errorf("got %+v", got)
	}
	next := sites[1].start(t.Context(), t, newCall("call_2", "refund"))
	sites.await(t, "the dead node's rows are swept", func(s *site) bool { return s.rows(t, "w") == 1 })
	if sites[1].holds(t, check) {
		t.Error("a run could start with the dead node's offers")
	}
	gate.Open()
	w.Dial(t, sites[2].url, "*")
	if got := <-next; got.Text != "done" || w.Runs("call_1") != 1 || w.Runs("call_2") != 1 {
		t.Errorf("got %+v after the calls %+v", got, w.Calls())
	}
}

func TestOwnersDeathCancelsItsCall(t *testing.T) {
	c, sites := startCluster(t, 3, nil)
	gate := tooltest.NewGate()
	w := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(nil)})
	w.Dial(t, sites[0].url, "*")
	sites[1].start(t.Context(), t, newCall("call_1", "refund"))
	<-gate.Entered
	c.Kill(sites[1].node)
	clustertest.Eventually(t, "the worker is told to stop", func() bool { return w.Cancelled("call_1") })
}

func TestNodeThatIsCutOffSendsNothingAndOffersAgain(t *testing.T) {
	c, sites := startCluster(t, 3, func(l *limits) { l.wait = 50 * time.Millisecond })
	lost, other := sites[0], sites[1]
	near, far := tooltest.NewWorker(tooltest.Tool{Name: "refund"}), tooltest.NewWorker(tooltest.Tool{Name: "ship"})
	near.Dial(t, lost.url, "*")
	far.Dial(t, other.url, "*")
	sites.awaitSeats(t, "refund", 1)
	sites.awaitSeats(t, "ship", 1)
	old := lost.self(t)

	c.CutOff(lost.node)
	sites[1:].awaitSeats(t, "refund", 0)
	clustertest.Eventually(t, "the node knows that it is out of touch", func() bool { return !lost.node.InTouch() })
	if got := lost.hub.Call(t.Context(), old, newCall("call_1", "refund"), nil); got.Fate != tool.NotSent || !strings.Contains(got.Text, "out of touch") {
		t.Errorf("out of touch: %+v", got)
	}

	c.Heal()
	c.WaitReady()
	sites.awaitSeats(t, "refund", 1)
	// As an owner does that was frozen after its own check.
	o, err := lost.hub.offering(newCall("", "ship"))
	if err != nil || len(o.socketRefs) != 1 {
		t.Fatalf("%d socketRefs, %v", len(o.socketRefs), err)
	}
	if got := lost.hub.forward(t.Context(), old, o.socketRefs[0], newCall("call_2", "ship"), nil); got.Outcome.Fate != tool.NotSent || len(far.Calls()) != 0 {
		t.Errorf("from a fenced incarnation: %+v", got)
	}
	patient := newCall("call_3", "refund")
	patient.Approved = true
	if got := other.call(t, patient); got.Fate != tool.Answered || len(near.Calls()) != 1 {
		t.Errorf("after the cut: %+v, and the calls %+v", got, near.Calls())
	}
}

func TestNodeThatIsDrainingTakesNoCallsOrSockets(t *testing.T) {
	sites := startSites(t, 1, func(l *limits) { l.wait = 50 * time.Millisecond })
	site, w := sites[0], tooltest.NewWorker(tooltest.Tool{Name: "refund"})
	w.Dial(t, site.url, "*")
	sites.awaitSeats(t, "refund", 1)
	drain := func(on bool) {
		if err := site.node.SetDraining(t.Context(), site.node.Name, on); err != nil {
			t.Fatal(err)
		}
		clustertest.Eventually(t, "the hub knows", func() bool { return site.hub.Accepting() != on })
	}
	drain(true)
	if got := site.call(t, newCall("call_1", "refund")); got.Fate != tool.NotSent || !strings.Contains(got.Text, "draining") {
		t.Errorf("while draining: %+v", got)
	}
	if code := w.Dial(t, site.url, "*").CloseStatus(); code != websocket.StatusServiceRestart {
		t.Errorf("a new socket was closed with %v", code)
	}
	drain(false)
	if got := site.call(t, newCall("call_2", "refund")); got.Fate != tool.Answered {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestRestartSweepsTheLastIncarnationsRows(t *testing.T) {
	c, sites := startCluster(t, 1, nil)
	tooltest.NewWorker(tooltest.Tool{Name: "refund"}).Dial(t, sites[0].url, "*")
	sites.awaitSeats(t, "refund", 1)
	c.Kill(c.Nodes[0])
	c.Run(c.Nodes[0])
	c.WaitReady()
	sites.await(t, "only the version is left", func(s *site) bool { return s.rows(t, "w") == 1 })
}

func TestUnknownFormatIsRefused(t *testing.T) {
	site := startSites(t, 1, nil)[0]
	var r reply
	answer, err := site.node.Call(t.Context(), site.self(t), methodCall, []byte("\x02{}"))
	if err != nil || decode(answer, &r) != nil || !strings.Contains(r.Declined, "unknown format") {
		t.Errorf("got %q, %v", answer, err)
	}
}
