package api

import (
	"context"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Storage returns what an org's agents store, and how much of each quota that is.
func (s *Scope) Storage(ctx context.Context, org string) (protocol.Storage, error) {
	if strings.Contains(org, "/") || protocol.AgentID(org).Validate() != nil {
		return protocol.Storage{}, protocol.Errorf(protocol.InvalidRequest,
			"org: must be one such as acme, or deployment for the agents outside any")
	}
	if err := s.authorizeOn(ctx, protocol.Reader, org+"/*"); err != nil {
		return protocol.Storage{}, err
	}
	if err := s.sync(ctx); err != nil {
		return protocol.Storage{}, err
	}
	if org == protocol.Deployment {
		org = ""
	}
	storage, err := s.svc.quotas.Storage(ctx, org)
	return storage, s.svc.public(ctx, err)
}

// requireRoom refuses work that adds to an agent past a quota. It comes after authorization, since it names figures.
func (s *Scope) requireRoom(ctx context.Context, agent protocol.AgentID) error {
	if err := s.svc.quotas.Check(ctx, agent); err != nil {
		return s.refuse(ctx, err)
	}
	return nil
}

// requireRoomUnless is requireRoom, except for what is no new work because the replica has a row for it already.
func (s *Scope) requireRoomUnless(ctx context.Context, id protocol.AgentID, key func(rows.Agent) string) error {
	err := s.requireRoom(ctx, id)
	if protocol.TypeOf(err) == protocol.QuotaExceeded {
		r := rows.NewReader(s.svc.store)
		if agent, _ := r.Agent(id); r.Get(key(agent)).Revision != 0 {
			return nil
		}
	}
	return err
}

// requireRoomForMessage lets a message that was accepted be sent again, which is how a caller waits for its answer.
func (s *Scope) requireRoomForMessage(ctx context.Context, target protocol.Target, message string) error {
	return s.requireRoomUnless(ctx, target.Agent, func(agent rows.Agent) string {
		return agent.Conversation(target.Conversation).Receipt(message)
	})
}

// requireRoomForFile authorizes a write, and refuses it past a quota.
func (s *Scope) requireRoomForFile(ctx context.Context, id protocol.AgentID) error {
	if err := s.authorize(ctx, protocol.Definer, protocol.Target{Agent: id}); err != nil {
		return err
	}
	return s.requireRoom(ctx, id)
}
