package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// writeLog gives an agent turns of about that size, and returns the path of their events.
func (r *rig) writeLog(ctx context.Context, turns, bytes int) (path string, _ error) {
	w := work{definition: echoed.definition, content: strings.Repeat("l", bytes) + answer}
	c, agent := r.connect(ctx, 0), agentPath(newGroup(), 0)
	defer c.close()
	c.retriesOverload = true
	if err := w.define(c, agent); err != nil {
		return "", err
	}
	start, err := r.admin.Head(ctx)
	for i := 0; i < turns && err == nil; i++ {
		err = w.turn(c, agent, i)
	}
	return agent + "/events?after=" + string(start), err
}

// These many turns of this size are more than a socket's buffers take.
const largeTurns, largeTurnBytes = 12, 900 << 10

func stalledReaders(ctx context.Context, r *rig, _ int) (greed, error) {
	log, err := r.writeLog(ctx, largeTurns, largeTurnBytes)
	return func(c *conn, _ int) error {
		_, err := c.follow(log)
		if err == nil {
			<-c.ctx.Done()
		}
		return err
	}, err
}

func largePages(ctx context.Context, r *rig, _ int) (greed, error) {
	log, err := r.writeLog(ctx, largeTurns, largeTurnBytes)
	return getting(log), err
}

// backlogReaders stream a log of small turns from its start to its last message, again and again.
func backlogReaders(ctx context.Context, r *rig, _ int) (greed, error) {
	const turns = 600
	log, err := r.writeLog(ctx, turns, 0)
	return func(c *conn, _ int) error {
		return insist(c, func(int) error {
			defer c.close()
			stream, err := c.follow(log)
			if err != nil {
				return err
			}
			return awaitLine(stream, fmt.Sprintf("messages/m%04d", turns-1))
		})
	}, err
}

// getting asks for one path without a pause.
func getting(path string) greed {
	return func(c *conn, _ int) error {
		return insist(c, func(int) error {
			_, err := c.do("GET", path, "")
			return err
		})
	}
}

func expensiveSearches(ctx context.Context, r *rig, _ int) (greed, error) {
	c, agent := r.connect(ctx, 0), agentPath(newGroup(), 0)
	defer c.close()
	_, err := c.do("PUT", agent, `{"model":"test:echo","tools":["files"]}`)
	if err == nil {
		_, err = c.do("PUT", agent+"/files/line", strings.Repeat("a", protocol.MaxFileBytes))
	}
	call := fmt.Sprintf(`/call search_files {"pattern":%q}`, strings.Repeat(`(?:\w?){1000}`, 20)+"!")
	return func(c *conn, client int) error {
		return insist(c, func(int) error {
			_, err := c.do("POST", fmt.Sprintf("%s/conversations/c%d/reply", agent, client),
				fmt.Sprintf(`{"content":%q}`, call))
			return err
		})
	}, err
}

func largeMessages(context.Context, *rig, int) (greed, error) {
	large := work{definition: echoed.definition, content: strings.Repeat("l", 1e6-len(answer)) + answer}
	return func(c *conn, _ int) error {
		group := newGroup()
		return insist(c, func(i int) error { return large.step(c, group, i) })
	}, nil
}

func (r *rig) greedyToken(ctx context.Context, org string, role protocol.Role) (string, error) {
	made, err := r.admin.CreateToken(ctx, protocol.TokenRequest{
		Name: "greedy", Roles: []protocol.Role{role}, Resources: []string{org + "/*"},
	})
	return made.Secret, err
}

func restlessWorkers(ctx context.Context, r *rig, _ int) (greed, error) {
	token, err := r.greedyToken(ctx, greedyOrg, protocol.Worker)
	return func(c *conn, client int) error {
		worker := tooltest.NewWorker()
		socket, err := worker.Connect(c.ctx, "ws://"+c.address+"/v1/workers", token)
		if err != nil {
			return err
		}
		defer socket.Drop()
		return insist(c, func(i int) error {
			worker.SetTools(tooltest.Tool{Name: fmt.Sprintf("tool_%d_%d", client, i)})
			return pause(c.ctx, 20*time.Millisecond)
		})
	}, err
}

// socketHogs takes all the workers' sockets that one token can, and goes on asking. It fails if that keeps another
// org's worker out.
func socketHogs(ctx context.Context, r *rig, _ int) (greed, error) {
	const socketsOfANode = 1024
	token, err := r.greedyToken(ctx, greedyOrg, protocol.Worker)
	if err != nil {
		return nil, err
	}
	others, err := r.greedyToken(ctx, quietWithWorkers.org, protocol.Worker)
	if err != nil {
		return nil, err
	}
	// The sockets end with the nodes.
	connect := func(ctx context.Context, address, token string) error {
		_, err := tooltest.NewWorker().Connect(ctx, "ws://"+address+"/v1/workers", token)
		return err
	}
	for _, node := range r.Nodes {
		for range socketsOfANode {
			_ = connect(ctx, node.HTTP, token) // the later ones are refused
		}
		if err := connect(ctx, node.HTTP, others); err != nil {
			return nil, fmt.Errorf("another org: %w", err)
		}
	}
	return func(c *conn, _ int) error {
		for c.ctx.Err() == nil {
			_ = connect(c.ctx, c.address, token)
		}
		return nil
	}, nil
}

// lateInterrupts parks many runs, and asks for the last page of their interrupts.
func lateInterrupts(ctx context.Context, r *rig, _ int) (greed, error) {
	asks := work{definition: `{"model":"test:echo","tools":["workers/*"],"policy":{"ask":["*"]}}`}
	group := newGroup()
	err := r.each(ctx, r.bench.count(5000), func(c *conn, i int) error {
		err := asks.define(c, agentPath(group, i))
		if err == nil {
			_, err = c.do("POST", agentPath(group, i)+"/reply", `{"content":"/call workers__act {}"}`)
		}
		return err
	})
	var last protocol.Page
	for err == nil {
		var list protocol.Interrupts
		if list, err = r.admin.Interrupts(ctx, protocol.Selection{}, last); list.Next == nil {
			break
		}
		last.After = *list.Next
	}
	return getting("/v1/interrupts?after=" + url.QueryEscape(last.After)), err
}

// emptyEventLists asks, from the start of everyone's log, for the events of an org that has none.
func emptyEventLists(ctx context.Context, r *rig, _ int) (greed, error) {
	token, err := r.greedyToken(ctx, "silent", protocol.Reader)
	return func(c *conn, client int) error {
		c.token = token
		return getting("/v1/events")(c, client)
	}, err
}

// forgetters make range deletes.
func forgetters(context.Context, *rig, int) (greed, error) {
	return func(c *conn, _ int) error {
		group := newGroup()
		return insist(c, func(i int) error {
			err := plain.step(c, group, i*turnsPerAgent)
			if err == nil {
				_, err = c.do("DELETE", agentPath(group, i), "")
			}
			return err
		})
	}, nil
}
