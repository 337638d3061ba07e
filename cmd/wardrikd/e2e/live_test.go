package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

// TestLive runs three nodes against a real llama.cpp server, in each API that it speaks. `make live` starts the server.
// The model is tiny, so the cases assert on the structure of what comes back.
func TestLive(t *testing.T) {
	server := os.Getenv("WARDRIK_LIVE_URL")
	if server == "" {
		t.Skip("WARDRIK_LIVE_URL names no model server: run `make live`")
	}
	for _, endpoint := range []protocol.Endpoint{
		{API: "openai", BaseURL: server + "/v1"},
		{API: "openai-responses", BaseURL: server + "/v1"},
		{API: "anthropic", BaseURL: server},
	} {
		// The server has one slot. The group ends before the next begins, though a cluster's test is parallel.
		t.Run(endpoint.API, func(t *testing.T) {
			t.Run("cluster", func(t *testing.T) { runLive(newCluster(t).form(), endpoint) })
		})
	}
}

const liveModel = "llama:small"

func runLive(shared *cluster, endpoint protocol.Endpoint) {
	_, err := shared.on(shared.Nodes...).PutSettings(shared.ctx, protocol.Settings{
		Endpoints: map[string]protocol.Endpoint{"llama": endpoint},
		Prices:    map[string]protocol.Price{liveModel: {Input: new(1.0), Output: new(2.0)}},
	}, "")
	check(shared.t, err)
	// llama.cpp holds a model to a schema only on Chat Completions, and this one is too small to keep to it unaided.
	held := endpoint.API == "openai"
	for _, step := range []struct {
		name string
		run  func(*cluster)
	}{
		{"streams", liveStreams}, {"calls a tool", liveCallsATool}, {"compacts", liveCompacts},
		{"checks output", func(c *cluster) { liveChecksOutput(c, held) }},
		{"model check", func(c *cluster) { liveModelCheck(c, held) }},
		{"outlives its node", liveOutlivesItsNode},
	} {
		shared.t.Run(step.name, func(t *testing.T) {
			c := *shared
			c.t = t
			step.run(&c)
		})
	}
}

// defineLive makes an agent on node a, whose answers have at most so many tokens.
func (c *cluster) defineLive(id protocol.AgentID, tokens int, tools ...string) protocol.Target {
	return c.define(id, protocol.Definition{
		Model: liveModel, Tools: tools, ModelOptions: &protocol.ModelOptions{MaxTokens: &tokens},
		Retries: &protocol.Retries{Attempts: new(0), OnExhausted: "fail"},
	}, c.Node("a"))
}

func liveStreams(c *cluster) {
	const tokens = 16 // the least that Responses takes
	agent := c.defineLive("acme/streams", tokens)
	before, err := c.on(c.Node("c")).Read(c.ctx, agent)
	check(c.t, err)
	stream := c.follow(c.Node("c"), agent, before.Cursor)
	reply := c.reply(c.Node("b"), agent, "Tell a long story about a heron.")

	seen := stream.until(protocol.EventRunCompleted)
	answer := seen.data(protocol.EventMessageCompleted)[0]
	c.t.Logf("%q, in %d pieces", reply.Text, seen.count(protocol.EventMessageDelta))
	equal(c.t, "the answer came in pieces", seen.count(protocol.EventMessageDelta) > 1, true)
	equal(c.t, "the streamed text", seen.text(answer.Message.ID), reply.Text)
	equal(c.t, "the finish reason", reply.FinishReason, protocol.FinishLength)
	equal(c.t, "the usage is an estimate", answer.Usage.Estimated, false)
	equal(c.t, "output tokens", answer.Usage.OutputTokens, tokens)
	equal(c.t, "input was counted", answer.Usage.InputTokens > 0, true)
	equal(c.t, "the cost", answer.Cost.MicroUSD, answer.Usage.InputTokens+2*tokens)
}

func liveCallsATool(c *cluster) {
	agent, via := c.defineLive("acme/tools", 60, "files/read_file"), c.Node("b")
	check(c.t, c.on(via).WriteFile(c.ctx, agent.Agent, "door.txt", "The code is 318."))
	reply := c.reply(via, agent, "Call read_file with the path door.txt, and tell me the code.")

	log := c.log(via, agent)
	answers, calls := log.data(protocol.EventMessageCompleted), log.data(protocol.EventToolCallCompleted)
	equal(c.t, "tool calls before "+reply.Text, len(calls), 1)
	contains(c.t, "the result", string(calls[0].Tool.Call.Result), "318")
	equal(c.t, "answers", len(answers), 2)
	equal(c.t, "the first finish reason", answers[0].FinishReason, protocol.FinishToolCalls)
	equal(c.t, "the prompt grew by the result", answers[1].Usage.InputTokens > answers[0].Usage.InputTokens, true)
	c.t.Logf("%q", reply.Text)
}

func liveChecksOutput(c *cluster, held bool) {
	const schema = `{"type": "object", "properties": {"mood": {"enum": ["happy", "angry"]}},
		"required": ["mood"], "additionalProperties": false}`
	reply, err := c.on(c.Node("b")).Reply(c.ctx, c.defineLive("acme/output", 24), protocol.ReplyRequest{
		Ask: protocol.Ask{
			Content: "I love it! What is my mood?", Output: &protocol.Output{Schema: json.RawMessage(schema)},
		},
	})
	if !held && protocol.TypeOf(err) == "invalid_output" {
		equal(c.t, "the output of a run that failed", string(reply.Output), "")
		return
	}
	check(c.t, err)
	var value map[string]string
	check(c.t, json.Unmarshal(reply.Output, &value))
	equal(c.t, string(reply.Output)+" fits", len(value) == 1 &&
		(value["mood"] == "happy" || value["mood"] == "angry"), true)
}

// Nothing tells the cluster this model's window, so only the server's refusal can start a compaction.
func liveCompacts(c *cluster) {
	agent, via := c.defineLive("acme/compacts", 16), c.Node("b")
	var compactions []protocol.EventData
	for turn := 1; len(compactions) == 0; turn++ {
		equal(c.t, "the window has yet to overflow", turn > 10, false)
		c.reply(via, agent,
			fmt.Sprint("Day ", turn, ". ", strings.Repeat("The heron stood in the river all day. ", 14)))
		compactions = c.log(via, agent).data(protocol.EventConversationCompacted)
	}
	compaction := compactions[0]
	equal(c.t, "the compaction's error", compaction.Error, nil)
	equal(c.t, "the history shrank", *compaction.TokensAfter < *compaction.TokensBefore, true)
	c.t.Logf("%d tokens became %d", *compaction.TokensBefore, *compaction.TokensAfter)
	equal(c.t, "the next run", c.reply(via, agent, "Which bird was it?").Status, protocol.RunCompleted)
}

func liveModelCheck(c *cluster, held bool) {
	code, printed := c.try("model", "check", liveModel, "--max-tokens", "40")
	c.t.Log("\n" + printed)
	words := strings.Join(strings.Fields(printed), " ")
	contains(c.t, "the findings", words, "text ok", "tools ok", "metering ok")
	if !held && code == 1 {
		contains(c.t, "the findings", words, "output failed invalid_output")
		return
	}
	equal(c.t, "the exit code", code, 0)
}

func liveOutlivesItsNode(c *cluster) {
	agent, via := c.defineLive("acme/outlives", 40), c.Node("b")
	c.reply(via, c.defineLive("acme/awake", 1), "Hello.") // or the wait for a first piece would be long and in vain
	asked := c.ask(via, agent, "Tell a long story about a heron.")
	stream := c.follow(c.Node("c"), agent, asked.Cursor)
	stream.until(protocol.EventMessageDelta)

	c.Node("a").Kill()

	seen := stream.until(protocol.EventRunCompleted)
	attempts := seen.data(protocol.EventMessageCompleted)
	equal(c.t, "attempts", len(attempts), 2)
	equal(c.t, "the first attempt", attempts[0].Status, "cancelled")
	equal(c.t, "the second attempt", attempts[1].Status, "ok")
	equal(c.t, "its streamed text", seen.text(attempts[1].Message.ID), attempts[1].Message.Text())
	c.checkAnsweredOnce(c.settledLog(agent, c.except(c.Node("a"))...), asked.ID)
}
