package e2e

import (
	"testing"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/protocol"
)

func TestEmbeddedNodeJoinsDaemons(t *testing.T) {
	c := newCluster(t).form()
	daemon, place := c.Node("a"), c.add("app")
	embedded, err := wardrik.Open(wardrik.Config{
		Name: place.Name, DataDir: place.Data, Key: c.Key, RPC: place.RPC, Gossip: place.Gossip,
		Join: []string{daemon.Gossip},
	})
	check(t, err)
	defer embedded.Close()
	check(t, embedded.WaitReady(c.ctx))

	agent := c.define("acme/notes", protocol.Definition{Model: echo}, daemon)
	maria := embedded.As("acme/@maria", []protocol.Role{protocol.Messenger}, []string{"acme/*"})
	reply, err := maria.Reply(c.ctx, agent, protocol.ReplyRequest{Ask: protocol.Ask{Content: "From the application."}})
	check(t, err)
	equal(t, "a daemon's answer", reply.Text, "From the application.")

	_, err = c.on(daemon).Move(c.ctx, agent, protocol.Move{Node: place.Name})
	check(t, err)
	equal(t, "the agent's node", c.owner(daemon, agent), place.Name)
	stream := c.follow(daemon, agent,
		c.ask(daemon, agent, "/slow 50\nThis answer outlasts the application that began it.").Cursor)
	stream.until(protocol.EventMessageDelta)

	check(t, embedded.Shutdown(c.ctx))
	stream.until(protocol.EventRunCompleted)
	c.echoes(daemon, agent)
	c.checkAnsweredOnce(c.settledLog(agent, c.except(place)...), reply.Message)
}
