//go:build linux

package work

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// clockLife is how long a trigger is watched. A clock that jumped ahead leaves one silent, so each gives way to a new
// one.
const clockLife = 20 * time.Second

// ticks is a trigger between two readings. A snapshot has its next time and the log's end as of one position.
type ticks struct {
	agent       string
	first, last protocol.Snapshot
}

// watchClocks runs triggers that are due each second.
func (a *actor) watchClocks() {
	for a.ctx.Err() == nil {
		t := ticks{agent: "clock" + a.unique()}
		trigger := protocol.Trigger{
			Name: "tick", Every: "1s", Prompt: "/slow 150\n" + strings.Repeat("tick ", a.IntN(9)),
			Missed: []string{"skip", "run_once"}[a.IntN(2)],
		}
		a.establish(t.agent, protocol.Definition{Model: echoModel, Triggers: []protocol.Trigger{trigger}})
		if !a.sendUntilAnswered(get(agentPath(t.agent, ""), &t.first)) {
			continue
		}
		a.mu.Lock()
		place := len(a.ticks)
		a.ticks = append(a.ticks, t)
		a.mu.Unlock()
		if lab.Sleep(a.ctx, clockLife) {
			a.stopClock(place)
		}
	}
}

// stopClock takes the last reading, unless it has been taken, and removes the trigger.
func (a *actor) stopClock(place int) {
	a.mu.Lock()
	t := a.ticks[place]
	a.mu.Unlock()
	if t.last.Cursor == "" && a.sendUntilAnswered(get(agentPath(t.agent, ""), &t.last)) {
		a.mu.Lock()
		a.ticks[place] = t
		a.mu.Unlock()
	}
	a.removeTrigger(t.agent)
}

func (a *actor) removeTrigger(agent string) {
	a.sendUntilAnswered(write(history.Op{Kind: "untrigger", Agent: agent}, http.MethodDelete,
		agentPath(agent, "/triggers/tick"), nil))
}

// deliverWebhooks sends each delivery until it is taken, and often again, as senders do.
func (a *actor) deliverWebhooks() {
	const agent = "hooked"
	var secret string
	for stored := false; !stored && a.ctx.Err() == nil; stored = a.storeSecret(secret) {
		secret = strings.ToUpper(a.unique())
	}
	a.establish(agent, protocol.Definition{Model: echoModel, Triggers: []protocol.Trigger{
		{Name: "hook", Prompt: "Take note.", Webhook: &protocol.Webhook{Secret: "${" + secret + "}"}},
	}})
	for n := 1; a.pause(150 * time.Millisecond); n++ {
		a.deliver(agent, secret, n)
		for a.chance(50) && a.ctx.Err() == nil {
			a.deliver(agent, secret, max(n-a.IntN(20), 1))
		}
		if a.chance(10) {
			a.clear(agent)
		}
	}
}

func (a *actor) deliver(agent, secret string, number int) {
	id := fmt.Sprint("delivery-", number)
	r := write(history.Op{Kind: history.Deliver, Agent: agent, Key: id}, http.MethodPost, "/v1/hooks/"+agent+"/hook",
		map[string]string{"note": id})
	r.header = http.Header{"Authorization": {"Bearer " + secret}, "Idempotency-Key": {id}}
	a.sendUntilAnswered(r)
}
