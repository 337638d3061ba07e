//go:build linux

package work

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

const handToHelper = `/call subagents__helper {"content":%q}` + "\n"

// tasks are what a lead's messages ask of it, in the language of test:echo.
var tasks = []string{
	fmt.Sprintf(handToHelper, "hello"),
	fmt.Sprintf(handToHelper, "/call workers__refund {}"),
	fmt.Sprintf(handToHelper+handToHelper, "/call workers__refund {}", "/slow 15\none two three"),
	fmt.Sprintf(handToHelper+handToHelper, "/call workers__export {}", "/call workers__lookup {}"),
	fmt.Sprintf(handToHelper, "/call workers__refund {}") + "/call workers__export {}",
	"/call workers__export {}",
}

// lead keeps an agent busy with a subagent and deferred calls. It decides the subagent's interrupts on the parent.
func (a *actor) lead(agent string) {
	helper, paid := agent+"-helper", talker(true)
	paid.Policy.Budget = nil
	a.establish(helper, paid)
	d := talker(false)
	d.Subagents = map[string]protocol.Subagent{"helper": {Agent: protocol.AgentID(helper)}}
	a.establish(agent, d)
	for a.ctx.Err() == nil {
		a.send(agent, tasks[a.IntN(len(tasks))])
		switch roll := a.IntN(100); {
		case roll < 12:
			op := history.Op{Kind: history.Cancel, Agent: agent}
			a.try(write(op, http.MethodPost, agentPath(agent, "/cancel"), nil))
		case roll < 36:
			// Moving the helper places its next conversations, and takes along those at work.
			moved := []string{agent, helper}[a.IntN(2)]
			a.try(write(history.Op{Kind: "move", Agent: moved}, http.MethodPost, agentPath(moved, "/move"),
				protocol.Move{Node: a.node().Name, Live: a.chance(80)}))
		}
		a.seeThrough(agent)
	}
}

// collectChildren reads each conversation that a log says its agent's calls began, once that has ended its run.
func (w *Work) collectChildren(ctx context.Context, parents []history.Agent) (children []history.Agent, _ error) {
	for _, parent := range parents {
		for _, e := range parent.Log {
			if e.Type != protocol.EventToolCallDeferred || !e.Delegates {
				continue
			}
			id := history.Name(parent.ID+"-helper", e.ID)
			// A child that never ends is for the checks to tell of.
			_ = lab.Await(ctx, id+" to end", func() error { return w.hasEnded(ctx, id) })
			child := history.Agent{ID: id, Parent: parent.ID, Copies: map[string][]uint64{}}
			if err := w.collectAgent(ctx, &child); err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	}
	// A meter is the whole agent's, so it is checked once, with the main conversation.
	for i := range children {
		children[i].Meter = nil
	}
	return children, nil
}

func (w *Work) hasEnded(ctx context.Context, id string) error {
	var page protocol.Runs
	if err := w.fetch(ctx, w.lab.Members()[0], agentPath(id, "/runs"), &page); err != nil {
		return err
	}
	if len(page.Runs) == 0 || page.Runs[0].FinishedAt.IsZero() {
		return errors.New("its run has not ended")
	}
	return nil
}
