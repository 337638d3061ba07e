package api_test

import (
	"context"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// talk is one conversation of an echoing agent, on a cluster that subtests share.
type talk struct {
	*testing.T
	c      *runtimetest.Cluster
	ctx    context.Context
	root   *api.Scope
	target protocol.Target
}

func newTalk(t *testing.T, c *runtimetest.Cluster, conversation string) talk {
	id := protocol.AgentID("t/" + strings.ReplaceAll(t.Name(), "/", "."))
	k := talk{
		T: t, c: c, ctx: c.Context(), root: c.Root(c.Running()[0]),
		target: protocol.Target{Agent: id, Conversation: conversation},
	}
	k.define(protocol.Definition{})
	return k
}

// onBothConversations runs a subtest on an agent's main conversation, and on a named one.
func onBothConversations(t *testing.T, c *runtimetest.Cluster, name string, test func(talk)) {
	t.Run(name+"/main", func(t *testing.T) { test(newTalk(t, c, "")) })
	t.Run(name+"/named", func(t *testing.T) { test(newTalk(t, c, "C1")) })
}

func (k talk) define(d protocol.Definition) {
	d.Model = "test:echo"
	must.Get(k.root.Define(k.ctx, k.target.Agent, d))(k)
}

func (k talk) ask(id, content string) protocol.Accepted {
	return must.Get(k.root.Ask(k.ctx, k.target, protocol.Ask{ID: id, Content: content}))(k)
}

func (k talk) reply(id, content string) protocol.Reply {
	return must.Get(k.root.Reply(k.ctx, k.target,
		protocol.ReplyRequest{Ask: protocol.Ask{ID: id, Content: content}}))(k)
}

// begin starts an endless answer, and returns its first words once a reader has had them.
func (k talk) begin(id string) string {
	for event, err := range must.Get(k.root.Follow(k.ctx, k.target,
		protocol.EventQuery{After: k.ask(id, runtimetest.Endless).Cursor}))(k) {
		if must.Get(event, err)(k).Type == protocol.EventMessageDelta {
			return must.Get(event.Decode())(k).Delta
		}
	}
	k.Fatal("the stream ended before any text")
	return ""
}

func (k talk) read() protocol.Snapshot { return must.Get(k.root.Read(k.ctx, k.target))(k) }

func (k talk) await(status protocol.Status) {
	k.Helper()
	clustertest.Eventually(k, "the conversation is "+string(status), func() bool { return k.read().Status == status })
}

// statuses lists the runs' statuses, oldest first.
func (k talk) statuses() (statuses string) {
	for _, run := range must.Get(k.root.Runs(k.ctx, k.target, protocol.PageBack{}))(k).Runs {
		statuses = strings.TrimSpace(string(run.Status) + " " + statuses)
	}
	return statuses
}

func (k talk) log() string { return runtimetest.Names(k.c.Events(k.c.Running()[0], k.target)) }
