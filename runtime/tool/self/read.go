package self

import (
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// description is the result of self_read.
type description struct {
	Agent        protocol.AgentID `json:"agent"`
	Conversation string           `json:"conversation,omitempty"`
	Sender       string           `json:"sender,omitempty"`
	Now          time.Time        `json:"now"`
	SpentToday   protocol.Spend   `json:"spent_today"`
	FollowUps    []shown          `json:"follow_ups"`
}

// describe lists no other conversation's follow-ups, which may be another person's.
func describe(r *rows.Reader, call source.Call) tool.Outcome {
	c, now := call.Conversation, wall.Now().UTC().Truncate(time.Second)
	spent, outside := r.SpentToday(c.Agent, now), false
	self := description{
		Agent: c.Agent.ID, Conversation: c.Name, Sender: call.Principal, Now: now, FollowUps: []shown{},
		SpentToday: protocol.Spend{Tokens: spent.Tokens, USD: float64(spent.MicroUSD) / 1e6},
	}
	for _, followUp := range r.FollowUps(c.Agent, c.FollowUpPrefix(), maxPerConversation) {
		var clock rows.Clock
		r.Load(c.Clock(followUp.Trigger.Name), &clock)
		self.FollowUps = append(self.FollowUps, show(c, followUp.Trigger, clock.Due))
		outside = outside || followUp.Sender.Outside
	}
	outcome := answer(self, r.Err())
	outcome.Outside = outside
	return outcome
}

// readDefinition leaves out what a trigger's owner alone should know: its secret's name, and whom it runs as.
func readDefinition(r *rows.Reader, call source.Call) (d protocol.Definition, err error) {
	d = r.Definition(call.Conversation.Agent).Definition
	for i := range d.Triggers {
		d.Triggers[i].Webhook, d.Triggers[i].RunAs = nil, ""
	}
	return d, r.Err()
}
