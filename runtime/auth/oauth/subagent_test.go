package oauth_test

import (
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestASubagentHasTheToolsOfItsSendersSignIn(t *testing.T) {
	openSite(t, 1, runtimetest.Options{}).run("in the run that the call starts", "", func(d *desk) {
		ctx, parent := d.c.Context(), protocol.Target{Agent: "acme/triage"}
		d.signIn(maria, "m")
		must.Get(d.root().Define(ctx, parent.Agent, protocol.Definition{
			Model: "test:echo", Subagents: map[string]protocol.Subagent{"desk": {Agent: d.target.Agent}},
		}))(d)
		ask := protocol.Ask{Content: `/call subagents__desk {"content": "/call issues__whoami {}"}`}
		has(d, must.Get(d.as(maria).Reply(ctx, parent, protocol.ReplyRequest{Ask: ask}))(d).Text, "you are m")
	})
}
