package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestInboxAndWhatPeopleDoFromIt(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 1, runtimetest.Options{})
	ctx, root := c.Context(), c.Root(c.Nodes[0])
	c.Connect(tooltest.NewWorker(tooltest.Tool{Name: "refund"}), c.Nodes[0])
	desk := protocol.Definition{Model: "test:echo", DisplayName: "Front Desk", Tools: []string{"workers/*"}}
	must.Get(root.Define(ctx, "acme/a", desk))(t)
	must.Get(root.Define(ctx, "acme/b", protocol.Definition{Model: "test:echo"}))(t)
	c.AwaitTools("acme/a")
	in := func(name string) protocol.Target { return protocol.Target{Agent: "acme/a", Conversation: name} }
	refund := func(name string) protocol.Reply {
		call := fmt.Sprintf(`/call workers__refund {"order": "for-%s"}`, name)
		reply := must.Get(root.Reply(ctx, in(name), runtimetest.Say(call)))(t)
		// Questions of one millisecond are listed by name.
		parked := time.Now()
		clustertest.Eventually(t, "the next millisecond", func() bool { return time.Since(parked) > time.Millisecond })
		return reply
	}
	first := refund("z")
	refund("x")
	refund("y")

	inbox := func(search string) (listed string) {
		for page := (protocol.Page{Limit: 2}); ; {
			found := must.Get(root.Inbox(ctx, search, page))(t)
			for _, w := range found.Waiting {
				listed += w.Conversation + " "
			}
			if found.Next == nil {
				return fmt.Sprint(listed, "of ", found.Total)
			}
			page.After = *found.Next
		}
	}
	runtimetest.Equal(t, "oldest first", inbox(""), "z x y of 3")
	runtimetest.Equal(t, "by arguments", inbox("FOR-X"), "x of 1")

	agents := func(query protocol.AgentQuery) (listed string) {
		for _, row := range must.Get(root.Agents(ctx, query))(t).Agents {
			listed += fmt.Sprintf("%s:%s ", row.ID, row.Conversation)
		}
		return listed
	}
	runtimetest.Equal(t, "two each", agents(protocol.AgentQuery{PerAgent: 2}), "acme/a: acme/a:x acme/b: ")
	runtimetest.Equal(t, "by display name", agents(protocol.AgentQuery{Match: "desk", PerAgent: 1}), "acme/a: ")
	runtimetest.Equal(t, "by conversation", agents(protocol.AgentQuery{Match: "Y"}), "acme/a:y ")

	cancel := func() {
		if err := root.CancelRun(ctx, in("z"), first.Run); err != nil {
			t.Fatal(err)
		}
	}
	cancel()
	runtimetest.Equal(t, "after a cancel", inbox(""), "x y of 2")
	refund("z")
	cancel()
	runtimetest.Equal(t, "after its repeat", inbox(""), "x y z of 3")

	count := func(as *api.Scope) string { return fmt.Sprint(must.Get(as.CountInbox(ctx))(t)) }
	runtimetest.Equal(t, "the count", count(root), "{3 false}")
	other := access.Grant{Principal: "x", Roles: []protocol.Role{protocol.Reader}, Resources: []string{"acme/agent/b"}}
	runtimetest.Equal(t, "the count out of reach", count(c.Runtime(c.Nodes[0]).As(other)), "{0 false}")
	for _, name := range []string{"v", "w"} {
		must.Get(root.Reply(ctx, in(name), runtimetest.Say(strings.Repeat("/call workers__refund {}\n", 48))))(t)
	}
	runtimetest.Equal(t, "the count at its limit", count(root), "{99 false}")
	refund("u")
	runtimetest.Equal(t, "the count past its limit", count(root), "{99 true}")
}
