package channel_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestApprovals(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("the person who asked decides, once", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.defineShop(`, "policy": {"ask": {"workers/refund": "Refunds need a look."}}`)
		thread := w.begin(runtimetest.RefundOf("A1"))
		card := w.awaitControl(thread, channel.Approve)
		const question = "workers/refund\nRefunds need a look.\n" + `{"order":"A1"}`
		w.Equal("the card", card.Text(), question)
		w.click(jon, card, channel.Approve, "")
		w.wasTold(jon, "Only the person who asked")
		w.Ran("")
		w.click(maria, card, channel.Approve, "fine")
		w.click(maria, card, channel.Deny, "")
		w.Holds(w.transcript(room, thread), question+"\nApproved by "+w.Org+"/@maria: fine | refunded")
		w.wasTold(maria, "too late")
		w.Ran("refund")
	})

	m.Case("approvers decide instead, and never for themselves", func(s *runtimetest.Fixture) {
		w := join(s, false, func(c *protocol.Channel) { c.Approvers = []string{s.Org + "/*"} })
		w.defineShop("")
		thread := w.begin(runtimetest.RefundOf("A1"))
		card := w.awaitControl(thread, channel.Approve)
		w.click(maria, card, channel.Approve, "")
		w.wasTold(maria, "another approver")
		w.click(jon, card, channel.Deny, "too much")
		w.Holds(w.transcript(room, thread), "Denied by "+w.Org+"/@jon: too much")
		w.Ran("")
	})

	m.Case("an imposed question is not the asker's, and its card shows a decision from elsewhere", func(
		s *runtimetest.Fixture,
	) {
		w := join(s, false, nil)
		w.Configure(func(d *protocol.Settings) {
			const imposed = `[{"policy": {"ask": ["workers/refund"]}, "resources": ["%s/*"]}]`
			w.OK(json.Unmarshal(fmt.Appendf(nil, imposed, w.Org), &d.Imposed))
		})
		w.defineShop("")
		thread := w.begin(runtimetest.RefundOf("A1"))
		w.click(maria, w.awaitControl(thread, channel.Approve), channel.Approve, "")
		w.wasTold(maria, "an approver must decide")
		must.Get(w.Ops().Decide(w.Ctx, w.Target, []protocol.Decision{{
			ID: w.Read(w.Target).Interrupts[0].ID, Decision: protocol.Approve,
			Arguments: new(json.RawMessage(`{"order":"B2"}`)),
		}}))(w.T)
		w.Holds(w.transcript(room, thread), `{"order":"B2"}`+"\nApproved by deployment, who changed", "refunded")
	})

	m.Case("a budget is not the asker's", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define(`, "policy": {"budget": {"tokens": 1, "per": "day"}}`)
		w.transcript(room, w.begin("spend it"))
		w.click(maria, w.awaitControl(w.begin("more"), channel.Approve), channel.Approve, "")
		w.wasTold(maria, "This is a budget")
	})

	m.Case("arguments that are not shown cannot be approved", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.defineShop("")
		thread := w.begin(runtimetest.RefundOf(strings.Repeat("A", 9000)))
		w.Equal("Approve", w.awaitControl(thread, channel.Deny).Control("approve"), "<nil>")
		w.OK(w.Ops().Cancel(w.Ctx, w.Target, false))
		w.Holds(w.transcript(room, thread), "too long to show", "no longer waits")
	})

	m.Case("a sign-in link goes only to its person", func(s *runtimetest.Fixture) {
		w, github := join(s, false, nil), oauthtest.NewGitHub(s.T)
		const page = "http://127.0.0.1/oauth"
		w.OK(w.Ops().PutSecret(w.Ctx, "", "GH", github.ClientSecret))
		w.Configure(func(d *protocol.Settings) {
			d.Servers["issues"] = protocol.Server{URL: github.URL + "/mcp", OAuth: "github", Trusted: true}
			d.OAuth = &protocol.OAuth{
				Page: page, Providers: map[string]protocol.OAuthProvider{"github": github.Provider("", "GH")},
			}
		})
		w.OK(w.TryDefine(fmt.Sprintf(`{"channels": [%q], "tools": ["issues/*"]}`, w.Org)))
		thread := w.begin("/call issues__connect {}")
		card := w.awaitControl(thread, channel.SignIn)
		w.click(jon, card, channel.SignIn, "")
		w.click(maria, card, channel.SignIn, "")
		w.wasTold(maria, page)
		w.wasTold(jon, "this sign-in is for "+w.Org+"/@maria")
		shownToJon := w.transcript(room, thread) + w.slack.Whispers(room, jon)
		w.Equal("others see the link", strings.Contains(shownToJon, page), false)
	})

	m.Case("a subagent's question is asked in the thread", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.defineShop("")
		child := w.Target.Agent
		w.DefineAgent("{}")
		w.Target.Agent = protocol.AgentID(w.Org + "/lead")
		w.define(fmt.Sprintf(`, "subagents": {"shop": {"agent": %q, "description": "Refunds."}}`, child))
		thread := w.begin(fmt.Sprintf(`/call subagents__shop {"content": %q}`, runtimetest.RefundOf("A1")))
		w.click(maria, w.awaitControl(thread, channel.Approve), channel.Approve, "")
		w.awaitControl(thread, channel.RateUp)
		w.Holds(w.transcript(room, thread), "The subagent "+string(child), "Approved by "+w.Org+"/@maria", "refunded")
		w.Ran("refund")
	})
}
