//go:build linux

package work

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// collect reads every agent from every node, the audit log, and the ends of the clocks.
func (w *Work) collect(ctx context.Context) ([]history.Agent, error) {
	ids := w.agents()
	agents := make([]history.Agent, len(ids))
	var reading errgroup.Group
	reading.SetLimit(4)
	reading.Go(func() error { return w.collectAudit(ctx) })
	if !w.firstRelease {
		reading.Go(func() error { return w.collectShared(ctx) })
	}
	for i, id := range ids {
		agents[i] = history.Agent{ID: id, Budget: w.budgets[id], Copies: map[string][]uint64{}}
		reading.Go(func() error { return w.collectAgent(ctx, &agents[i]) })
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	children, err := w.collectChildren(ctx, agents)
	if err != nil {
		return nil, err
	}
	return append(agents, children...), w.collectClocks(ctx)
}

// patiently outlasts an election that the load brings about. It leaves answer alone if there is no such agent.
func (w *Work) patiently(ctx context.Context, node *lab.Machine, path string, answer any) error {
	return lab.Await(ctx, "GET "+path+" on "+node.Name, func() error {
		ctx, cancel := context.WithTimeout(ctx, lab.Patience)
		defer cancel()
		if op := w.exchange(ctx, node, get(path, answer)); op.Outcome != history.OK &&
			op.Status != http.StatusNotFound {
			return errors.New(op.Error)
		}
		return nil
	})
}

func (w *Work) eachEvent(ctx context.Context, node *lab.Machine, path string, take func(protocol.Event) error) error {
	for after := ""; ; {
		var page protocol.Events
		if err := w.patiently(ctx, node, withQuery(path, "limit=500"+after), &page); err != nil || len(page.Events) == 0 {
			return err
		}
		for _, event := range page.Events {
			if err := take(event); err != nil {
				return err
			}
		}
		after = "&after=" + string(page.Next)
	}
}

func (w *Work) collectAgent(ctx context.Context, agent *history.Agent) error {
	members := w.lab.Members()
	for i, m := range members {
		if err := w.eachEvent(ctx, m, agentPath(agent.ID, "/events"), func(event protocol.Event) error {
			if i > 0 {
				agent.Copies[m.Name] = append(agent.Copies[m.Name], history.Digest(event))
				return nil
			}
			reduced, err := history.Reduce(event)
			agent.Log = append(agent.Log, reduced)
			return err
		}); err != nil {
			return err
		}
		if i > 0 && agent.Copies[m.Name] == nil {
			agent.Copies[m.Name] = []uint64{}
		}
	}
	var now protocol.Snapshot
	if err := w.patiently(ctx, members[0], agentPath(agent.ID, ""), &now); err != nil {
		return err
	}
	agent.Busy = busy(now)
	if allToday(agent.Log) {
		agent.Meter = &history.Spend{
			Tokens: now.SpentToday.Tokens, MicroUSD: int64(math.Round(now.SpentToday.USD * 1e6)),
		}
	}
	return w.collectRuns(ctx, members[0], agent)
}

// allToday reports whether the log began on the day that every node is in, however wrong its clock.
func allToday(log []history.Event) bool {
	const day, margin = 24 * time.Hour, 15 * time.Minute
	return len(log) == 0 || log[0].Time.Add(-2*margin).Truncate(day).Equal(time.Now().Add(margin).Truncate(day))
}

func (w *Work) collectRuns(ctx context.Context, node *lab.Machine, agent *history.Agent) error {
	for before := ""; ; {
		var page protocol.Runs
		if err := w.patiently(ctx, node, agentPath(agent.ID, "/runs?limit=500"+before), &page); err != nil {
			return err
		}
		for _, run := range page.Runs {
			part := run.Delegated
			delegated := history.Spend{Tokens: part.InputTokens + part.OutputTokens, MicroUSD: part.CostMicroUSD}
			agent.Delegated = agent.Delegated.Plus(delegated)
			agent.Runs = append(agent.Runs, history.Spend{
				Tokens:   run.InputTokens + run.OutputTokens - delegated.Tokens,
				MicroUSD: run.CostMicroUSD - delegated.MicroUSD,
			})
		}
		agent.Totals = history.Spend{
			Tokens: page.Totals.InputTokens + page.Totals.OutputTokens, MicroUSD: page.Totals.CostMicroUSD,
		}
		if page.Next == nil {
			return nil
		}
		before = "&before=" + url.QueryEscape(*page.Next)
	}
}

func (w *Work) collectAudit(ctx context.Context) error {
	return w.eachEvent(ctx, w.lab.Members()[0], "/v1/deployment/audit", func(event protocol.Event) error {
		data, err := event.Decode()
		act := history.Act{Type: event.Type}
		switch {
		case data.Secret != nil:
			act.Name = data.Secret.Name
		case data.Token != nil && !strings.HasPrefix(data.Token.Name, "bootstrap"):
			act.Name = data.Token.Name
		default:
			return err
		}
		w.recorder.With(func(h *history.History) { h.Audit = append(h.Audit, act) })
		return err
	})
}

func (w *Work) collectClocks(ctx context.Context) error {
	for _, t := range w.ticks {
		if t.first.NextRun == nil || t.last.NextRun == nil {
			return errors.New(t.agent + " has a trigger, and no next run")
		}
		first, err := w.sequenceAfter(ctx, t.agent, t.first.Cursor)
		beyond, errBeyond := w.sequenceAfter(ctx, t.agent, t.last.Cursor)
		if err := errors.Join(err, errBeyond); err != nil {
			return err
		}
		clock := history.Clock{
			Agent: t.agent, From: *t.first.NextRun, To: *t.last.NextRun, First: first, Last: beyond - 1,
		}
		w.recorder.With(func(h *history.History) { h.Clocks = append(h.Clocks, clock) })
	}
	return nil
}

// sequenceAfter is that of the event after a cursor, or the greatest possible if none is.
func (w *Work) sequenceAfter(ctx context.Context, agent string, cursor protocol.Cursor) (int, error) {
	var page protocol.Events
	err := w.patiently(ctx, w.lab.Members()[0], agentPath(agent, "/events?limit=1&after="+string(cursor)), &page)
	if len(page.Events) == 0 {
		return math.MaxInt, err
	}
	return history.Sequence(page.Events[0]), err
}
