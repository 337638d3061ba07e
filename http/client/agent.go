package client

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// Cancel ends the running or parked turn and, with dropQueue, the messages behind it.
func (c *Client) Cancel(ctx context.Context, target protocol.Target, dropQueue bool) error {
	r := onTarget(http.MethodPost, target, "/cancel").onlyOnce()
	if dropQueue {
		r.with("queue", "drop")
	}
	return c.do(ctx, r, nil)
}

// SetTrigger saves a trigger in the agent's definition, in place of any with its name.
func (c *Client) SetTrigger(
	ctx context.Context, agent protocol.AgentID, trigger protocol.Trigger,
) (protocol.Trigger, error) {
	return fetch[protocol.Trigger](
		ctx,
		c,
		onAgent(http.MethodPut, agent, "/triggers").named("name", trigger.Name, "").sending(trigger),
	)
}

// ForgetConversation cancels a named conversation's work, and removes it with its log.
func (c *Client) ForgetConversation(ctx context.Context, target protocol.Target) error {
	r := onTarget(http.MethodDelete, target, "/conversation").onlyOnce()
	r.with("forget", "true")
	return c.do(ctx, r, nil)
}
