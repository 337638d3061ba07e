package api

import (
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// SearchMemory searches an agent's common files and the caller's personal ones. A definer searches everyone's.
// A limit of 0 means 5.
func (s *Scope) SearchMemory(
	ctx context.Context, id protocol.AgentID, query string, limit int,
) (found protocol.Hits, err error) {
	target := protocol.Target{Agent: id}
	if err := s.authorize(ctx, protocol.Reader, target); err != nil {
		return found, err
	}
	if err := s.requireLevel(ctx, capability.Level2, "memory"); err != nil {
		return found, err
	}
	agent, err := queryAgent(ctx, s, target, func(_ view, c rows.Conversation) (rows.Agent, error) {
		return c.Agent, nil
	})
	if err != nil {
		return found, err
	}
	search := index.Query{Text: query, Limit: limit, All: s.grant.Has(protocol.Definer)}
	if !search.All {
		search.Folder = rows.PersonalFolder(s.grant.Account())
	}
	found, err = s.svc.memory.Search(ctx, agent, search)
	return found, s.svc.public(ctx, err)
}
