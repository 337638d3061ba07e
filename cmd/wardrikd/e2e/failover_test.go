package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const (
	claude = "anthropic:claude-haiku-4-5"
	gpt    = "openai:gpt-4o-mini"
)

// withModel sends both makers' calls to a fake, from every node that starts later.
func (c *cluster) withModel(respond modeltest.Responder, options ...modeltest.Option) *modeltest.Server {
	fake := modeltest.New(c.t, respond, options...)
	c.Env = append(c.Env, fake.Env()...)
	return fake
}

func TestOwnerKilledMidAnswer(t *testing.T) {
	t.Parallel()
	t.Run("leader", func(t *testing.T) { killOwnerMidAnswer(t, claude, (*cluster).leader) })
	t.Run("follower", func(t *testing.T) {
		killOwnerMidAnswer(t, gpt, func(c *cluster) *node { return c.except(c.leader())[0] })
	})
}

// The run resumes with its history and completes once. A reader on another node
// stays connected, learns that the first attempt is void, and sees the second.
func killOwnerMidAnswer(t *testing.T, model string, choose func(*cluster) *node) {
	c := newCluster(t)
	fake := c.withModel(modeltest.Script(
		modeltest.Reply{Text: "Noted."},
		modeltest.Reply{Text: "Never finished.", Hold: modeltest.NewGate()},
		modeltest.Reply{Text: "The word is heron."},
	))
	owner := choose(c.form())
	survivors := c.except(owner)
	agent := c.define("acme/notes", protocol.Definition{Model: model}, owner)
	c.reply(survivors[0], agent, "Remember heron.")
	asked := c.ask(survivors[0], agent, "What is the word?")
	stream := c.follow(survivors[1], agent, asked.Cursor)
	stream.until(protocol.EventMessageDelta)

	owner.Kill()

	seen := stream.until(protocol.EventRunCompleted)
	attempts := seen.data(protocol.EventMessageCompleted)
	equal(t, "attempts", len(attempts), 2)
	equal(t, "the first attempt", attempts[0].Status, "cancelled")
	equal(t, "the first attempt's text", strings.TrimSpace(seen.text(attempts[0].Message.ID)), "Never")
	equal(t, "the second attempt", attempts[1].Status, "ok")
	equal(t, "the second attempt's text", seen.text(attempts[1].Message.ID), "The word is heron.")
	equal(t, "runs started", seen.count(protocol.EventRunStarted), 1)

	var history []string
	for _, message := range fake.Await(3).Messages {
		history = append(history, message.Text)
	}
	equal(t, "the resumed history", strings.Join(history, " | "), "Remember heron. | Noted. | What is the word?")

	c.start(owner)
	c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...), asked.ID)
	equal(t, "model calls", len(fake.Requests()), 3)
}

func TestOwnerKilledDuringARefund(t *testing.T) {
	c := newCluster(t).form()
	owner, relay := c.Node("a"), c.Node("b")
	gate := tooltest.NewGate()
	worker := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("refunded"))})
	agent := c.defineWithWorker(worker, relay, owner)
	stream := c.follow(relay, agent, c.ask(relay, agent, "/call workers__refund {}").Cursor)
	eventually(t, "the refund to begin", func() bool { return len(worker.Calls()) == 1 })

	owner.Kill()

	interrupt := stream.until(protocol.EventRunInterrupted).data(protocol.EventRunInterrupted)[0].Interrupts[0]
	equal(t, "why the run waits", interrupt.Reason, protocol.InDoubt)
	gate.Open()
	_, err := c.on(c.Node("c")).Deny(c.ctx, agent, interrupt.ID, "It went through.")
	check(t, err)
	stream.until(protocol.EventRunCompleted)
	equal(t, "refunds", len(worker.Calls()), 1)
}

// defineWithWorker connects a worker to relay, and makes an agent on home that may call its tools unasked.
func (c *cluster) defineWithWorker(worker *tooltest.Worker, relay, home *node) protocol.Target {
	c.t.Helper()
	worker.Dial(c.t, relay.URL()+"/v1/workers", c.token)
	policy := &protocol.Policy{Allow: protocol.Rules{{Pattern: "*"}}}
	agent := c.define("acme/shop", protocol.Definition{Model: echo, Tools: []string{"workers/*"}, Policy: policy}, home)
	eventually(c.t, "the worker's tools", func() bool {
		view, err := c.on(home).Definition(c.ctx, agent.Agent)
		return err == nil && len(view.Missing) == 0
	})
	return agent
}

func TestAllNodesKilledUnderLoad(t *testing.T) {
	c := newCluster(t)
	c.Flags = earlySnapshots()
	load := c.form().startLoad(c.Nodes...)
	for range 2 {
		load.awaitMore(150)
		c.killAll()
		c.start(c.Nodes...)
	}
	load.awaitMore(20)
	load.verify(c.Nodes...)
}

func TestLeaderKilledAgainAndAgainUnderLoad(t *testing.T) {
	c := newCluster(t).form()
	load := c.startLoad(c.Nodes...)
	for range 3 {
		load.awaitMore(40)
		leader := c.leader()
		leader.Kill()
		load.awaitMore(40)
		c.start(leader)
	}
	load.verify(c.Nodes...)
}

func TestOwnerPausedPastItsFailover(t *testing.T) {
	t.Parallel()
	t.Run("leader", func(t *testing.T) { pauseOwnerPastFailover(t, (*cluster).leader) })
	t.Run("follower", func(t *testing.T) {
		pauseOwnerPastFailover(t, func(c *cluster) *node { return c.except(c.leader())[0] })
	})
}

// The owner wakes with the rest of a model's answer in its socket, and must not commit it.
func pauseOwnerPastFailover(t *testing.T, choose func(*cluster) *node) {
	c, gate := newCluster(t), modeltest.NewGate()
	c.withModel(modeltest.Script(modeltest.Reply{Text: "From the zombie.", Hold: gate},
		modeltest.Reply{Text: "From the heir."}))
	owner := choose(c.form())
	via := c.except(owner)[0]
	agent := c.define("acme/notes", protocol.Definition{Model: claude}, owner)
	stream := c.follow(via, agent, c.ask(via, agent, "Who answers?").Cursor)
	stream.until(protocol.EventMessageDelta)

	c.signal(syscall.SIGSTOP, owner)
	stream.until(protocol.EventRunCompleted)
	before := c.settledLog(agent, c.except(owner)...)
	gate.Release()
	c.signal(syscall.SIGCONT, owner)

	// Once it runs another agent, it has a new incarnation and has dropped all of the old.
	c.awaitVoter(via, owner)
	c.awaitReady(owner)
	c.echoes(owner, c.define("acme/other", protocol.Definition{Model: echo}, owner))
	after := c.settledLog(agent, c.Nodes...)
	equal(t, "events in the log", len(after), len(before))
	equal(t, "the answer", after.data(protocol.EventRunCompleted)[0].Messages[0].Text(), "From the heir.")
}

func TestNodeCutOffFromTheQuorum(t *testing.T) {
	c := newCluster(t).form()
	alone := c.leader()
	agent := c.define("acme/notes", protocol.Definition{Model: echo}, alone)
	c.echoes(alone, agent)

	c.signal(syscall.SIGSTOP, c.except(alone)...)

	// The first read comes while the node still believes that it leads.
	for _, route := range []string{"GET " + pathOf(agent), "POST " + pathOf(agent) + "/messages",
		"GET /v1/agents/unknown", "GET /readyz"} {
		method, path, _ := strings.Cut(route, " ")
		body := ""
		if method == http.MethodPost {
			body = `{"content": "anyone there?"}`
		}
		resp := c.send(alone, method, path, body)
		equal(t, fmt.Sprintf("%s (%s)", route, resp.body), resp.status, http.StatusServiceUnavailable)
		equal(t, route+" has Retry-After", resp.header.Get("Retry-After") != "", true)
	}
	equal(t, "/healthz", c.send(alone, http.MethodGet, "/healthz", "").status, http.StatusOK)

	c.signal(syscall.SIGCONT, c.except(alone)...)
	c.awaitReady(c.Nodes...)
	c.echoes(alone, agent)
	c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...))
}
