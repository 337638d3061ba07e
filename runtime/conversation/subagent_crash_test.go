package conversation_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// treeCrash is one turn of a parent with two children, a deferred call and an approval. One of its three agents is
// held at its nth point before or after a commit.
type treeCrash struct {
	parent, billing, stock *runtimetest.Fixture
	role                   string
	point                  int32

	passed atomic.Int32
	// ready is called once the agent is held, or the turn has ended without its getting that far.
	ready func()
	reply protocol.Reply
	err   error
}

// pointsInTree is more than the points that each agent passes, which the test confirms.
var pointsInTree = map[string]int32{"parent": 25, "billing": 13, "stock": 6}

// attend sends the message and decides what is asked. It runs a refund that is in doubt again only if it has not run.
func (c *treeCrash) attend(ctx context.Context, root *api.Scope, worker *tooltest.Worker) {
	defer c.ready()
	content := []string{
		handTo("billing", runtimetest.RefundOf("A1")), handTo("stock", "seven"), "/call workers__export {}",
	}
	request := protocol.ReplyRequest{Ask: protocol.Ask{ID: "m1", Content: strings.Join(content, "\n")}}
	verdicts := map[string]protocol.Verdict{}
	for c.err == nil || protocol.TypeOf(c.err) == protocol.Unavailable {
		c.reply, c.err = root.Reply(ctx, c.parent.Target, request)
		if c.err == nil && c.reply.Status != protocol.RunWaiting {
			return
		}
		for _, asked := range c.reply.Interrupts {
			if verdicts[asked.ID] == "" {
				verdicts[asked.ID] = protocol.Approve
				if worker.Runs(asked.ToolCallID) > 0 {
					verdicts[asked.ID] = protocol.Reject
				}
			}
			decision := protocol.Decision{ID: asked.ID, Decision: verdicts[asked.ID]}
			_, c.err = root.Decide(ctx, c.parent.Target, []protocol.Decision{decision})
		}
	}
}

func (c *treeCrash) check(t *testing.T, worker *tooltest.Worker) {
	failf := func(format string, args ...any) {
		t.Errorf("with %s held at point %d: %s", c.role, c.point, fmt.Sprintf(format, args...))
	}
	if c.err != nil || c.reply.Status != protocol.RunCompleted {
		failf("%v, %+v", c.err, c.reply)
		return
	}
	for _, result := range []string{"seven", "exported"} {
		if strings.Count(c.reply.Text, result) != 1 {
			failf("the model was not given %q once: %s", result, c.reply.Text)
		}
	}
	logs, answered := [][]protocol.Event{c.parent.Log()}, 0
	for _, ended := range c.parent.Logged(protocol.EventToolCallCompleted) {
		if ended.Status == "ok" {
			answered++
		}
		if child := map[string]*runtimetest.Fixture{
			"subagents/billing": c.billing, "subagents/stock": c.stock,
		}[ended.Tool.Name]; child != nil {
			logs = append(logs, child.Beside(ended.Tool.Call.ID).Log())
		}
	}
	refunds := 0
	for _, call := range worker.Calls() {
		if call.Name == "refund" && call.Meta.Agent["key"] == string(c.billing.Target.Agent) {
			refunds++
		}
	}
	if answered != 3 || len(logs) != 3 || refunds != 1 {
		failf("%d results, %d conversations and %d refunds", answered, len(logs), refunds)
	}
	for _, log := range logs {
		names := runtimetest.Names(log)
		if err := runtimetest.CheckLog(log); err != nil || strings.Count(names, "message.created") != 1 ||
			strings.Count(names, "run.completed") != 1 {
			failf("not one whole run (%v): %s", err, names)
		}
	}
}

// crashTrees holds a tree at each point, and kills a node: the one with the agent that is held, or else the leader.
func crashTrees(t *testing.T, leader bool) {
	var held sync.Map // *treeCrash, by the agent that is held
	crashed := make(chan struct{})
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
			found, _ := held.Load(at.Target.Agent)
			c, ok := found.(*treeCrash)
			if ok && at.Target.Conversation != "" && strings.HasSuffix(at.Name, "commit") && c.passed.Add(1) == c.point {
				c.ready()
				select {
				case <-crashed:
				case <-ctx.Done():
				}
			}
		}
	}})
	victim := m.Follower()
	if leader {
		victim = m.Leader()
	}
	survivors := m.Running(victim)
	home := victim // of the agents that are held
	if leader {
		home = survivors[1]
	}
	root, s := m.Root(survivors[0]), m.Fixture(t, "")

	var people, ready sync.WaitGroup
	s.Worker = tooltest.NewWorker(tooltest.Tool{Name: "refund"}, tooltest.Tool{
		Name: "export", Idempotent: true, Handle: func(_ context.Context, call tooltest.Call) tooltest.Result {
			people.Go(func() { finishExport(s.Ctx, root, call) })
			return tooltest.Result{Raw: []byte(`{"content": [], "_meta": {"deferred": true}}`)}
		},
	})
	s.ConnectWorker(survivors[0])

	var cases []*treeCrash
	for role, last := range pointsInTree {
		for point := int32(1); point <= last; point++ {
			if testing.Short() && (last-point)%3 != 0 {
				continue
			}
			c := &treeCrash{role: role, point: point, ready: sync.OnceFunc(ready.Done)}
			ready.Add(1)
			agent := c.define(s)
			for _, each := range []*runtimetest.Fixture{c.parent.Beside(""), c.billing, c.stock} {
				node := survivors[0]
				if each.Target.Agent == agent {
					node = home
				}
				each.MoveTo(node, false)
			}
			held.Store(agent, c)
			cases = append(cases, c)
		}
	}
	for _, c := range cases {
		people.Go(func() { c.attend(s.Ctx, root, s.Worker) })
	}
	ready.Wait()
	m.Kill(victim)
	close(crashed)
	people.Wait()
	m.WaitReady()
	for _, c := range cases {
		c.check(t, s.Worker)
		if c.point == pointsInTree[c.role] && c.passed.Load() >= c.point {
			t.Errorf("%s passed %d points, so some are not tested", c.role, c.passed.Load())
		}
	}
}

// define defines the case's agents, and returns the one that is to be held.
func (c *treeCrash) define(s *runtimetest.Fixture) protocol.AgentID {
	named := func(role string) *runtimetest.Fixture { return agentBeside(s, fmt.Sprint(c.role, c.point, "-", role)) }
	c.parent, c.billing, c.stock = named("parent").Beside("C1"), named("billing"), named("stock")
	c.billing.DefineAgent(`{}`)
	c.stock.DefineAgent(`{}`)
	c.parent.DefineAgent(fmt.Sprintf(`{"policy": {"allow": ["workers/export"]},
		"tool_options": {"workers/export": {"timeout": 3600}},
		"subagents": {"billing": {"agent": %q}, "stock": {"agent": %q}}}`, c.billing.Target.Agent, c.stock.Target.Agent))
	return named(c.role).Target.Agent
}

// finishExport posts a deferred call's result until a node takes it.
func finishExport(ctx context.Context, root *api.Scope, call tooltest.Call) {
	target := protocol.Target{Agent: protocol.AgentID(call.Meta.Agent["key"]), Conversation: call.Meta.Conversation}
	result := protocol.CallResult{Structured: []byte(`{"state": "exported"}`)}
	for protocol.TypeOf(root.Finish(ctx, target, call.Meta.IdempotencyKey, result)) == protocol.Unavailable {
		continue
	}
}

func TestATreeRunsOnceWhereverTheParentsOrAChildsNodeIsKilled(t *testing.T) { crashTrees(t, false) }

func TestATreeRunsOnceWhereverTheLeaderIsKilled(t *testing.T) { crashTrees(t, true) }
