package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxDeliveries bounds how often a webhook is checked anew because its trigger or secret changed on the way.
const maxDeliveries = 32

// Deliver takes a webhook for an agent's trigger, and returns once what it asks is
// committed. It has no caller: the request proves itself with the trigger's secret.
// A challenge, if there is one, must be sent back.
func (svc *Service) Deliver(
	ctx context.Context, id protocol.AgentID, name string, request trigger.Request,
) (challenge string, err error) {
	for range maxDeliveries {
		// A Conflict means that the trigger or its secret changed, so the request must prove itself again.
		challenge, err = svc.deliverOnce(ctx, id, name, request)
		if protocol.TypeOf(err) != protocol.Conflict {
			break
		}
	}
	switch {
	case protocol.TypeOf(err) == protocol.Conflict:
		err = protocol.Errorf(protocol.Unavailable, "the agent's definition keeps changing; try again")
	case errors.Is(err, trigger.ErrUnverified) || protocol.TypeOf(err) == protocol.NotFound:
		// Anyone can send these, so they are logged only on request.
		svc.log.Debug("refused a webhook", "agent", fmt.Sprintf("%.255s", id), "trigger", fmt.Sprintf("%.255s", name),
			"cause", err)
		err = protocol.Errorf(protocol.NotFound,
			"there is no such webhook, or the request did not prove itself with its secret")
	}
	return challenge, svc.public(ctx, err)
}

func (svc *Service) deliverOnce(
	ctx context.Context, id protocol.AgentID, name string, request trigger.Request,
) (challenge string, err error) {
	if err := svc.node.QuietBarrier(ctx); err != nil {
		return "", err
	}
	read := rows.NewTx(svc.store, fsm.ID{}) // never committed: the owner makes its checks
	t, secret, err := svc.webhook(&read.Reader, id, name)
	if read.Err() != nil {
		return "", read.Err()
	}
	if err != nil {
		return "", err
	}
	delivery, err := trigger.Receive(t, secret, request, wall.Now())
	if err != nil || delivery.Message == "" {
		return delivery.Challenge, err
	}
	if err := cmp.Or(svc.checkDiskSpace(), svc.quotas.Check(ctx, id)); err != nil {
		return "", err
	}
	_, err = svc.host.Route(ctx, protocol.Target{Agent: id, Conversation: delivery.Conversation}, conversation.Request{
		Op: conversation.Receive, Firing: &conversation.Firing{
			Trigger: name, Verified: read.Checks, Delivery: delivery.ID, Text: delivery.Message,
		},
	})
	return "", err
}

// webhook returns a trigger that takes deliveries, and the value of its secret.
func (svc *Service) webhook(
	r *rows.Reader, id protocol.AgentID, name string,
) (t protocol.Trigger, secret string, err error) {
	var d protocol.Definition
	if agent, created := r.Agent(id); created != 0 {
		r.Load(agent.Definition(), &d)
	}
	t, _ = trigger.Find(d.Triggers, name)
	if t.Webhook == nil {
		return t, "", fmt.Errorf("%w: no agent has that webhook", trigger.ErrUnverified)
	}
	secretName, _ := settings.SecretName(t.Webhook.Secret)
	secret, _, err = svc.secrets.Open(r, secretName, id.Owner()) // nothing verifies by one that has been deleted
	return t, secret, err
}
