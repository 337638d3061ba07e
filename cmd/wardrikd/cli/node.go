package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type nodeCommands struct {
	List    nodeListCommand    `cmd:"" help:"List the cluster's nodes."`
	Drain   nodeDrainCommand   `cmd:"" help:"Move a node's agents to the others, and keep it empty."`
	Undrain nodeUndrainCommand `cmd:"" help:"Let a drained node take agents again."`
	Remove  nodeRemoveCommand  `cmd:"" help:"End a node's membership for good."`
}

func (nodeCommands) Help() string {
	return `To work on the machine of node b:

	wardrikd node drain b
	wardrikd node undrain b`
}

type nodeArg struct {
	Node string `arg:"" help:"The node's name."`
}

type nodeListCommand struct{ clientFlags }

func (c *nodeListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	cluster, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	return term.result(cluster, func() { nodeTable(term, cluster.Nodes) })
}

type nodeDrainCommand struct {
	nodeArg
	NoWait bool `help:"Return as soon as the drain has begun."`
	clientFlags
}

func (nodeDrainCommand) Help() string {
	return `Runs and approvals go along, and tool calls in flight finish first. The command returns when the node is empty. A drain outlasts a restart.

	wardrikd node drain b && ssh b sudo reboot`
}

func (c *nodeDrainCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := api.Drain(ctx, c.Node); err != nil {
		return err
	}
	if c.NoWait {
		return term.done(fields{"node": c.Node, "draining": true}, "%s is draining.", c.Node)
	}
	if err := c.awaitEmpty(ctx, term, api); err != nil {
		return fmt.Errorf("%s is still draining, until `wardrikd node undrain %[1]s`: %w", c.Node, err)
	}
	return term.done(fields{"node": c.Node, "draining": true, "agents": 0},
		"%s is empty, and takes no agents until `wardrikd node undrain %[1]s`.", c.Node)
}

func (c *nodeDrainCommand) awaitEmpty(ctx context.Context, term console, api *client.Client) error {
	shown := term.progress()
	defer shown.end()
	for {
		cluster, node, err := findNode(ctx, api, c.Node)
		if err != nil {
			return err
		}
		if node.Agents == 0 {
			// A node that is too busy to count its agents is listed with none, so the stored placements must agree.
			placed, err := api.Agents(ctx, protocol.AgentQuery{Node: c.Node, Page: protocol.Page{Limit: 1}})
			if err != nil {
				return err
			}
			node.Agents = len(placed.Agents)
		}
		shown.update("Draining %s: %s left", c.Node, count(node.Agents, "conversation"))
		if node.Agents == 0 {
			return nil
		}
		if !slices.ContainsFunc(cluster.Nodes, func(n protocol.Node) bool { return n.Status == "alive" }) {
			return fmt.Errorf("no other node can take its %s", count(node.Agents, "conversation"))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func findNode(
	ctx context.Context, api *client.Client, name string,
) (cluster protocol.Nodes, node protocol.Node, err error) {
	if cluster, err = api.Nodes(ctx); err != nil {
		return cluster, node, err
	}
	i := slices.IndexFunc(cluster.Nodes, func(n protocol.Node) bool { return n.Name == name })
	if i < 0 {
		return cluster, node, protocol.Errorf(protocol.NotFound, "the cluster has no node %q", name)
	}
	return cluster, cluster.Nodes[i], nil
}

type nodeUndrainCommand struct {
	nodeArg
	clientFlags
}

func (c *nodeUndrainCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := api.Undrain(ctx, c.Node); err != nil {
		return err
	}
	return term.done(fields{"node": c.Node, "draining": false}, "%s takes agents again.", c.Node)
}

type nodeRemoveCommand struct {
	nodeArg
	yesFlag
	clientFlags
}

func (nodeRemoveCommand) Help() string {
	return `It is refused if it would cost the quorum. Drain a live node first, so that none of its tool calls is left in doubt.

	wardrikd node drain c && wardrikd node remove c`
}

func (c *nodeRemoveCommand) Run(ctx context.Context, term console, api *client.Client) error {
	_, node, err := findNode(ctx, api, c.Node)
	if err != nil {
		return err
	}
	if err := c.confirm(ctx, term, "%s is %s, with %s. It can return only with an empty data directory. Remove it?",
		c.Node, node.Status, count(node.Agents, "conversation")); err != nil {
		return err
	}
	if err := api.RemoveNode(ctx, c.Node); err != nil {
		return err
	}
	return term.done(fields{"node": c.Node, "removed": true}, "%s is no longer a member.", c.Node)
}
