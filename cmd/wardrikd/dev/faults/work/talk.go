//go:build linux

package work

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	echoModel = "test:echo"
	// budget is spent in twenty of the provider's answers.
	budget = 20 * (inputTokens + outputTokens)
)

// prompts are in the language of test:echo, which the provider speaks too.
var prompts = []string{
	"hello",
	"/slow 15\none two three four five six",
	"/call workers__refund {}",
	"/call workers__refund {}",
	"/call workers__lookup {}",
	"/call workers__reserve {}\n/call workers__refund {}\n/call workers__lookup {}",
}

// talk keeps an agent busy, and disturbs it in every way that a client can.
func (a *actor) talk(agent string, paid bool) {
	a.establish(agent, talker(paid))
	for a.ctx.Err() == nil {
		if a.Light {
			a.pause(time.Second)
		}
		for range 1 + a.IntN(3) {
			a.ask(agent)
		}
		op := history.Op{Agent: agent}
		switch roll := a.IntN(100); {
		case roll < 8:
			op.Kind = history.Cancel
			a.try(write(op, http.MethodPost, agentPath(agent, "/cancel"), nil))
		case roll < 18:
			op.Kind = "move"
			a.try(write(op, http.MethodPost, agentPath(agent, "/move"),
				protocol.Move{Node: a.node().Name, Live: a.chance(60)}))
		case roll < 24:
			a.try(a.define(agent, talker(paid)))
		}
		a.seeThrough(agent)
		if a.chance(10) {
			a.clear(agent)
		}
	}
}

func talker(paid bool) protocol.Definition {
	d := protocol.Definition{
		Model: echoModel, Tools: []string{"workers/*"},
		Policy: &protocol.Policy{Allow: protocol.Rules{{Pattern: "workers/reserve"}, {Pattern: history.DeferredTool}}},
	}
	if paid {
		d.Model, d.Policy.Budget = fakeModel, &protocol.Budget{Tokens: new(int64(budget)), Per: "total"}
		// Running out of retries fails the run, so that each approval of the model is a budget's.
		d.Retries = &protocol.Retries{Attempts: new(2), MaxWait: new(protocol.Seconds(1)), OnExhausted: "fail"}
		d.ModelOptions = &protocol.ModelOptions{StreamIdleTimeout: new(protocol.Seconds(2))}
	}
	return d
}

// establish defines an agent, each try under its own instructions, until one is answered.
func (a *actor) establish(agent string, d protocol.Definition) {
	for done := false; !done && a.ctx.Err() == nil; {
		done = answered(a.try(a.define(agent, d)))
	}
}

// define gives d instructions that no other definition has, and has the agent sleep whenever it can.
func (a *actor) define(agent string, d protocol.Definition) request {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budgets[agent] = 0
	if d.Policy != nil && d.Policy.Budget != nil {
		a.budgets[agent] = budget
	}
	d.Instructions, d.IdleTimeout = a.unique(), new(protocol.Limit(1))
	return write(history.Op{Kind: history.Define, Agent: agent, Value: d.Instructions}, http.MethodPut,
		agentPath(agent, ""), d)
}

func (a *actor) ask(agent string) { a.send(agent, prompts[a.IntN(len(prompts))]) }

// send sends a message until it is acknowledged, and now and then once more.
func (a *actor) send(agent, prompt string) {
	id := a.unique()
	message, route := protocol.ReplyRequest{Ask: protocol.Ask{
		ID: id, Content: fmt.Sprint(prompt, "\n", id),
	}}, "/messages"
	if a.chance(20) {
		message.Timeout, route = new(protocol.Seconds(1)), "/reply"
	}
	r := write(history.Op{Kind: history.Ask, Agent: agent, Key: id}, http.MethodPost, agentPath(agent, route), message)
	a.sendUntilAnswered(r)
	if a.chance(10) {
		a.try(r)
	}
}

func (a *actor) clear(agent string) {
	a.try(write(history.Op{Kind: "clear", Agent: agent}, http.MethodDelete, agentPath(agent, "/conversation"), nil))
}

// seeThrough decides what the agent asks, until it has nothing left to do. It only
// reads meanwhile: a message would wake a conversation that the cluster had lost track of.
func (a *actor) seeThrough(agent string) (done bool) {
	for wait := 10 * time.Millisecond; lab.Sleep(a.ctx, wait); wait = min(2*wait, 250*time.Millisecond) {
		var now protocol.Snapshot
		if !a.sendUntilAnswered(get(agentPath(agent, ""), &now)) || !busy(now) {
			return a.ctx.Err() == nil
		}
		for _, interrupt := range now.Interrupts {
			if a.chance(10) { // the decision that follows must then be refused
				op := history.Op{Kind: history.Cancel, Agent: agent, Key: interrupt.ID}
				a.try(write(op, http.MethodPost, agentPath(agent, "/cancel"), nil))
				a.pause(300 * time.Millisecond)
			}
			a.decide(agent, interrupt)
			wait = 5 * time.Millisecond
		}
	}
	return false
}

func busy(now protocol.Snapshot) bool {
	return now.Status == protocol.Running || now.Status == protocol.Parked || now.Pending > 0
}

// decide sends one verdict until it is answered, and now and then once more.
func (a *actor) decide(agent string, interrupt protocol.Interrupt) {
	verdict, route := protocol.Approved, "/approve"
	if a.chance(15) {
		verdict, route = protocol.Rejected, "/deny"
	}
	asker := cmp.Or(history.Name(string(interrupt.Agent), interrupt.Conversation), agent)
	op := history.Op{Kind: history.Decide, Agent: asker, Key: interrupt.ID, Value: string(verdict)}
	r := write(op, http.MethodPost, agentPath(agent, "/interrupts/"+interrupt.ID+route), nil)
	a.sendUntilAnswered(r)
	if a.chance(20) {
		a.try(r)
	}
}
