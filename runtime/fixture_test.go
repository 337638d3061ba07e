package runtime_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// endless is a message that test:echo starts to answer at once, and takes an hour over.
const endless = "first second\n/slow 3600000"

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
	k := talk{T: t, c: c, ctx: c.Context(), root: c.Root(c.Running()[0]), target: protocol.Target{Agent: id, Conversation: conversation}}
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
	return must.Get(k.root.Reply(k.ctx, k.target, protocol.ReplyRequest{Ask: protocol.Ask{ID: id, Content: content}}))(k)
}

// begin starts an endless answer, and returns its first words once a reader has had them.
func (k talk) begin(id string) string {
	for event, err := range must.Get(k.root.Follow(k.ctx, k.target, protocol.EventQuery{After: k.ask(id, endless).Cursor}))(k) {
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

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// refused checks the type of an operation's error, and that its message has some words.
func refused(t testing.TB, err error, kind protocol.ErrorType, words ...string) {
	t.Helper()
	if protocol.TypeOf(err) != kind {
		t.Fatalf("got %v (%s), want %s", err, protocol.TypeOf(err), kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// drain reads a stream to its end, and returns the error that ended it.
func drain(stream iter.Seq2[protocol.Event, error]) (events []protocol.Event, err error) {
	for event, err := range stream {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}
