package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// stopDuringARefund sends SIGTERM to a node whose agent's refund is held at the gate.
func stopDuringARefund(c *cluster, gate *tooltest.Gate) (owner *node, agent protocol.Target, worker *tooltest.Worker) {
	owner, relay := c.Node("a"), c.Node("b")
	worker = tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: gate.Then(tooltest.Answer("refunded"))})
	agent = c.defineWithWorker(worker, relay, owner)
	c.ask(relay, agent, "/call workers__refund {}")
	eventually(c.t, "the refund to begin", func() bool { return len(worker.Calls()) == 1 })
	c.signal(syscall.SIGTERM, owner)
	eventually(c.t, "the node to say that it is not ready", func() bool {
		return c.send(owner, http.MethodGet, "/readyz", "").status == http.StatusServiceUnavailable
	})
	return owner, agent, worker
}

func TestSignalDuringARefundHandsOver(t *testing.T) {
	c, gate := newCluster(t).form(), tooltest.NewGate()
	owner, agent, worker := stopDuringARefund(c, gate)
	equal(t, "a read during the handover", c.send(owner, http.MethodGet, pathOf(agent), "").status, http.StatusOK)
	c.follow(owner, agent, "") // an open stream must not keep the node up

	gate.Open()
	await(t, "the node to exit", owner.Done())
	equal(t, "exit code", owner.ExitCode(), 0)

	log := c.settledLog(agent, c.except(owner)...)
	equal(t, "the answer", log.data(protocol.EventRunCompleted)[0].Messages[0].Text(), "refunded")
	equal(t, "refunds", len(worker.Calls()), 1)

	c.start(owner)
	c.echoes(owner, c.define("acme/back", protocol.Definition{Model: echo}, owner))
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	c := newCluster(t).form()
	owner, _, _ := stopDuringARefund(c, tooltest.NewGate())
	c.signal(syscall.SIGINT, owner)
	await(t, "the node to exit", owner.Done())
	equal(t, "exit code", owner.ExitCode(), 1)
	contains(t, "the log", owner.Log(), "stopped at once")
}

func TestSignalBeforeTheClusterForms(t *testing.T) {
	c := newCluster(t)
	c.Flags = []string{"--expect=3"}
	n := c.add("a")
	check(t, n.Start())
	eventually(t, "the node to say what it waits for", func() bool {
		return strings.Contains(n.Log(), "not ready yet")
	})
	equal(t, "/readyz", c.send(n, http.MethodGet, "/readyz", "").status, http.StatusServiceUnavailable)
	c.signal(syscall.SIGTERM, n)
	await(t, "the node to exit", n.Done())
	equal(t, "exit code", n.ExitCode(), 0)
}
