package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const (
	neighboursMemory = 256 << 20
	// greedyOrg is the org of every work that names none.
	greedyOrg = "bench"
)

// A neighbour is one way to be greedy.
type neighbour struct {
	what    string
	clients int
	// prepare returns what each client does until its connection's context ends.
	prepare func(ctx context.Context, r *rig, clients int) (greed, error)
}

type greed func(c *conn, client int) error

// quietWithWorkers checks the workers' offers in each of its runs.
var quietWithWorkers = work{definition: withTool.definition, content: answer, org: "quiet"}

// neighbours times one org's turns beside another's greedy clients, and beside as many that only take turns.
func neighbours(ctx context.Context, b *bench) error {
	for _, n := range []neighbour{
		{"readers that never read", 40, stalledReaders},
		{"expensive searches", 64, expensiveSearches},
		{"senders of 1 MB", 48, largeMessages},
		{"workers that change tools", 30, restlessWorkers},
		{"readers of a quiet log", 40, emptyEventLists},
		{"clients that forget agents", 30, forgetters},
	} {
		if err := n.measure(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", n.what, err)
		}
	}
	return nil
}

func (n neighbour) measure(ctx context.Context, b *bench) error {
	r, err := b.start(ctx, 3, fmt.Sprint("GOMEMLIMIT=", neighboursMemory))
	if err != nil {
		return err
	}
	defer r.close()
	// Without a worker, the quiet org's runs could wait for one.
	stop, err := r.startWorker(ctx)
	defer stop()
	if err != nil {
		return err
	}
	clients := b.count(n.clients)
	usual, err := r.beside(ctx, clients, wellBehaved)
	if err != nil {
		return err
	}
	act, err := n.prepare(ctx, r, clients)
	if err != nil {
		return err
	}
	got, err := r.beside(ctx, clients, act)
	if err != nil {
		return err
	}
	b.print(line{
		what: fmt.Sprintf("Another org's turns beside %d %s", clients, n.what), value: ratio(got.p50, usual.p50),
		spread: got.spread, target: fmt.Sprintf("3× %s, none refused", span(usual.p50)),
	})
	return nil
}

// beside fails if one of the quiet org's turns is refused.
func (r *rig) beside(ctx context.Context, clients int, act greed) (got result, _ error) {
	group, ctx := errgroup.WithContext(ctx)
	acting, stop := context.WithCancel(ctx)
	defer stop()
	group.Go(func() error {
		if err := r.together(acting, clients, act); acting.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() (err error) {
		defer stop()
		if err = pause(ctx, r.bench.runFor/10); err == nil {
			got, err = r.load(ctx, quietWithWorkers, 1, after(r.bench.runFor/4))
		}
		return err
	})
	err := group.Wait()
	return got, err
}

// insist repeats do, and ignores Retry-After.
func insist(c *conn, do func(i int) error) error {
	for i := 0; c.ctx.Err() == nil; {
		if err := do(i); err == nil {
			i++
		} else if !isOrderly(err) {
			return err
		}
	}
	return nil
}

func wellBehaved(c *conn, _ int) error {
	group := newGroup()
	return insist(c, func(i int) error { return plain.step(c, group, i) })
}

func stalledReaders(ctx context.Context, r *rig, _ int) (greed, error) {
	const turns = 12 // more than a socket's buffers take
	large := work{definition: echoed.definition, content: strings.Repeat("l", 900<<10) + answer}
	c, agent := r.connect(ctx, 0), agentPath(newGroup(), 0)
	defer c.close()
	c.retriesOverload = true
	err := large.define(c, agent)
	if err != nil {
		return nil, err
	}
	start, err := r.admin.Head(ctx)
	for i := 0; i < turns && err == nil; i++ {
		err = large.turn(c, agent, i)
	}
	return func(c *conn, _ int) error {
		_, err := c.follow(agent + "/events?after=" + string(start))
		if err == nil {
			<-c.ctx.Done()
		}
		return err
	}, err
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

// emptyEventLists asks, from the start of everyone's log, for the events of an org that has none.
func emptyEventLists(ctx context.Context, r *rig, _ int) (greed, error) {
	token, err := r.greedyToken(ctx, "silent", protocol.Reader)
	return func(c *conn, _ int) error {
		c.token = token
		return insist(c, func(int) error {
			_, err := c.do("GET", "/v1/events", "")
			return err
		})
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
