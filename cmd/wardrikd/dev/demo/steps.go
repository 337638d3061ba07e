package main

import (
	"context"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	agentID   = "acme/triage"
	billingID = "acme/billing"
)

type demo struct {
	cluster *loopback.Cluster
	model   string
	script  script
	token   string
	clients map[string]*client.Client // by node; each knows only its own
	agent   protocol.Target
	stream  *stream // from node c, and open from the first message to the last
}

type step struct {
	title string
	run   func(context.Context) error
}

func (d *demo) steps() []step {
	return []step{
		{"Start a cluster: three processes, and no database", d.start},
		{"Define an agent on one node, ask on a second, listen on a third", d.converse},
		{"Move the agent", d.move},
		{"Kill its node in the middle of an answer", d.kill},
		{"Hand a refund to another agent: once, and only when a person agrees", d.refund},
	}
}

func (d *demo) start(ctx context.Context) error {
	token, err := d.cluster.Form(ctx, "a", "b", "c")
	if err != nil {
		return err
	}
	d.token, d.clients = token, map[string]*client.Client{}
	for _, n := range d.cluster.Nodes {
		if d.clients[n.Name], err = client.New(client.Options{URLs: []string{n.URL()}, Token: token}); err != nil {
			return err
		}
		say("Node %s is ready at %s (process %d).", n.Name, n.URL(), n.PID())
	}
	return nil
}

func (d *demo) converse(ctx context.Context) error {
	d.agent = protocol.Target{Agent: agentID}
	definition := protocol.Definition{Model: d.model, Instructions: instructions}
	if _, err := d.clients["a"].Define(ctx, agentID, definition); err != nil {
		return err
	}
	say("Node a defines %s, on the model %s. %s", agentID, d.model, d.script.note)
	if err := d.follow(ctx, d.clients["c"]); err != nil {
		return err
	}
	say("Node b takes a message, and node c streams the answer:")
	if err := d.ask(ctx, "b", d.script.greeting); err != nil {
		return err
	}
	_, err := d.stream.showUntil(protocol.EventRunCompleted)
	return err
}

func (d *demo) move(ctx context.Context) error {
	from, to, err := d.moveAway(ctx, false)
	if err == nil {
		say("It was on node %s. Now it is on node %s, with its history.", from, to)
	}
	return err
}

func (d *demo) kill(ctx context.Context) error {
	owner, err := d.owner(ctx)
	if err != nil {
		return err
	}
	if err := d.ask(ctx, "b", d.script.long); err != nil {
		return err
	}
	if err := d.stream.showWords(9); err != nil {
		return err
	}
	victim, killed := d.cluster.Node(owner), time.Now()
	victim.Kill()
	d.stream.endLine()
	say("kill -9 %d: node %s is gone. The stream from node c stays open.", victim.PID(), owner)
	if _, err := d.stream.showUntil(protocol.EventMessageStarted, protocol.EventRunCompleted); err != nil {
		return err
	}
	if d.stream.last == protocol.EventRunCompleted {
		say("The model was quicker than the kill, and its answer was already stored.")
		return d.restart(ctx, victim)
	}
	outage := time.Since(killed)
	if owner, err = d.owner(ctx); err != nil {
		return err
	}
	say("After %.1f s node %s has the run. The stream says that attempt is void, and goes on:", outage.Seconds(), owner)
	if _, err := d.stream.showUntil(protocol.EventRunCompleted); err != nil {
		return err
	}
	return d.restart(ctx, victim)
}

func (d *demo) restart(ctx context.Context, n *loopback.Node) error {
	if err := n.Start(); err != nil {
		return err
	}
	if err := n.AwaitReady(ctx); err != nil {
		return err
	}
	say("Node %s is started again (process %d), and has caught up.", n.Name, n.PID())
	return nil
}

func (d *demo) ask(ctx context.Context, via, text string) error {
	_, err := d.clients[via].Ask(ctx, d.agent, protocol.Ask{Content: text})
	return err
}

// owner is the node that runs the agent.
func (d *demo) owner(ctx context.Context) (string, error) {
	now, err := d.clients["c"].Read(ctx, d.agent)
	if err != nil {
		return "", err
	}
	if now.Node == nil {
		return "", fmt.Errorf("%s is %s, on no node", agentID, now.Status)
	}
	return *now.Node, nil
}

// moveAway moves the agent to a or b, since c holds the stream and is never killed.
func (d *demo) moveAway(ctx context.Context, live bool) (from, to string, err error) {
	if from, err = d.owner(ctx); err != nil {
		return "", "", err
	}
	move := protocol.Move{Node: "a", Live: live}
	if from == "a" {
		move.Node = "b"
	}
	if _, err := d.clients["c"].Move(ctx, d.agent, move); err != nil {
		return "", "", err
	}
	to, err = d.owner(ctx)
	return from, to, err
}
