package e2e

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

const echo = "test:echo"

// define makes an agent that is awake on home.
func (c *cluster) define(id protocol.AgentID, definition protocol.Definition, home *node) protocol.Target {
	c.t.Helper()
	_, err := c.on(home).Define(c.ctx, id, definition)
	check(c.t, err)
	agent := protocol.Target{Agent: id}
	_, err = c.on(home).Move(c.ctx, agent, protocol.Move{Node: home.Name})
	check(c.t, err)
	equal(c.t, "the agent's node", c.owner(home, agent), home.Name)
	return agent
}

// owner is the name of the node that runs agent, or "" while it sleeps.
func (c *cluster) owner(via *node, agent protocol.Target) string {
	c.t.Helper()
	snapshot, err := c.on(via).Read(c.ctx, agent)
	check(c.t, err)
	if snapshot.Node == nil {
		return ""
	}
	return *snapshot.Node
}

func (c *cluster) ask(via *node, agent protocol.Target, text string) protocol.Accepted {
	c.t.Helper()
	accepted, err := c.on(via).Ask(c.ctx, agent, protocol.Ask{Content: text})
	check(c.t, err)
	return accepted
}

func (c *cluster) reply(via *node, agent protocol.Target, text string) protocol.Reply {
	c.t.Helper()
	reply, err := c.on(via).Reply(c.ctx, agent, protocol.ReplyRequest{Ask: protocol.Ask{Content: text}})
	check(c.t, err)
	return reply
}

// echoes checks that an agent on test:echo answers through via.
func (c *cluster) echoes(via *node, agent protocol.Target) {
	c.t.Helper()
	text := "hello through " + via.Name
	equal(c.t, "the answer", c.reply(via, agent, text).Text, text)
}

// events is a stretch of a log or stream.
type events []protocol.Event

// data decodes the events of one type.
func (log events) data(kind protocol.EventType) []protocol.EventData {
	var found []protocol.EventData
	for _, event := range log {
		if event.Type == kind {
			data, _ := event.Decode() // empty data fails whatever is asserted of it
			found = append(found, data)
		}
	}
	return found
}

func (log events) count(kind protocol.EventType) int { return len(log.data(kind)) }

// text joins the deltas of one message.
func (log events) text(message string) (text string) {
	for _, data := range log.data(protocol.EventMessageDelta) {
		if data.Message.ID == message {
			text += data.Delta
		}
	}
	return text
}

func (c *cluster) log(via *node, agent protocol.Target) (log events) {
	c.t.Helper()
	api := c.on(via)
	for query := (protocol.EventQuery{Limit: 500}); ; {
		page, err := api.Events(c.ctx, agent, query)
		check(c.t, err)
		if len(page.Events) == 0 {
			return log
		}
		log, query.After = append(log, page.Events...), page.Next
	}
}

// settledLog waits until agent has no work in hand. It returns the log, after
// checking that it is gapless and whole, and the same on all of the nodes.
func (c *cluster) settledLog(agent protocol.Target, nodes ...*node) events {
	c.t.Helper()
	eventually(c.t, string(agent.Agent)+" to finish its work", func() bool {
		now, err := c.on(nodes[0]).Read(c.ctx, agent)
		return err == nil && now.Pending == 0 && (now.Status == protocol.Idle || now.Status == protocol.Asleep)
	})
	log := c.log(nodes[0], agent)
	for i, event := range log {
		equal(c.t, "sequence", event.Sequence, fmt.Sprintf("%012d", i+1))
	}
	equal(c.t, "model calls completed", log.count(protocol.EventMessageCompleted),
		log.count(protocol.EventMessageStarted))
	ended := log.count(protocol.EventRunCompleted) + log.count(protocol.EventRunFailed) +
		log.count(protocol.EventRunCancelled)
	equal(c.t, "runs ended", ended, log.count(protocol.EventRunStarted))
	for _, n := range nodes[1:] {
		if other := c.log(n, agent); !reflect.DeepEqual(other, log) {
			c.t.Fatalf("the log of %s differs between nodes %s (%d events) and %s (%d)",
				agent.Agent, nodes[0].Name, len(log), n.Name, len(other))
		}
	}
	return log
}

// checkAnsweredOnce checks that each of these messages is in the log, and that no message has other than one completed
// run.
func (c *cluster) checkAnsweredOnce(log events, messages ...string) {
	c.t.Helper()
	var created, answered []string
	for _, data := range log.data(protocol.EventMessageCreated) {
		if slices.Contains(created, data.Message.ID) {
			c.t.Fatalf("message %s was stored twice", data.Message.ID)
		}
		created = append(created, data.Message.ID)
	}
	for _, data := range log.data(protocol.EventRunCompleted) {
		answered = append(answered, data.Run.MessageIDs...)
	}
	if !slices.Equal(answered, created) {
		c.t.Fatalf("the runs that completed answered %v, and the messages were %v", answered, created)
	}
	for _, id := range messages {
		if !slices.Contains(created, id) {
			c.t.Fatalf("message %s was acknowledged, and is lost", id)
		}
	}
}
