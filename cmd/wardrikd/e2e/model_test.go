package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestBothFormatsStreamAcrossNodes(t *testing.T) {
	const answer = "Nothing is on fire — café is open."
	c := newCluster(t)
	fake := c.withModel(modeltest.Script(modeltest.Reply{Text: answer, Usage: model.Usage{Input: 1200, Output: 34}}))
	c.form()
	for i, name := range []string{claude, gpt} {
		agent := c.define(protocol.AgentID(fmt.Sprint("acme/triage", i)),
			protocol.Definition{Model: name, Instructions: "Watch the queue."}, c.Node("a"))
		before, err := c.on(c.Node("c")).Read(c.ctx, agent)
		check(t, err)
		stream := c.follow(c.Node("c"), agent, before.Cursor)
		c.ask(c.Node("b"), agent, "What is on fire?")

		seen := stream.until(protocol.EventRunCompleted)
		completed := seen.data(protocol.EventMessageCompleted)[0]
		equal(t, "the streamed text", seen.text(completed.Message.ID), answer)
		equal(t, "the stored text", completed.Message.Text(), answer)
		equal(t, "input tokens", completed.Usage.InputTokens, 1200)
		equal(t, "output tokens", completed.Usage.OutputTokens, 34)
		equal(t, "priced", completed.Cost != nil && completed.Cost.MicroUSD > 0, true)

		sent := fake.Await(i + 1)
		equal(t, "the model called", string(sent.API)+":"+sent.Model, name)
		equal(t, "the instructions", sent.Instructions, "Watch the queue.")
		equal(t, "the prompt", sent.Prompt(), "What is on fire?")
	}
}

func TestProviderRefusesTheKey(t *testing.T) {
	const wrongKey = "sk-Wr0ngK3yTh4tMustStayS3cret"
	c := newCluster(t)
	fake := c.withModel(modeltest.Echo, modeltest.WithKey("sk-the-right-one"))
	c.Env = append(c.Env, "ANTHROPIC_API_KEY="+wrongKey, "OPENAI_API_KEY="+wrongKey)
	c.Flags = []string{"--log-level=debug"}
	c.form()
	for name, variable := range map[string]string{claude: "ANTHROPIC_API_KEY", gpt: "OPENAI_API_KEY"} {
		agent := c.define(protocol.AgentID(variable), protocol.Definition{Model: name}, c.Node("a"))
		reply, err := c.on(c.Node("b")).Reply(c.ctx, agent, protocol.ReplyRequest{Ask: protocol.Ask{Content: "Hello?"}})
		equal(t, "the run", reply.Status, protocol.RunFailed)
		contains(t, "the error", fmt.Sprint(err), variable)

		shown := fmt.Sprint(err) + c.Node("a").Log()
		for _, event := range c.settledLog(agent, c.Nodes...) {
			shown += string(event.Data)
		}
		equal(t, "the key is shown", strings.Contains(shown, wrongKey), false)
	}
	equal(t, "model calls", len(fake.Requests()), 2)
}
