package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxListed is the longest list that one answer holds.
const maxListed = 10_000

// selector picks the agents that a caller asked for and can reach.
type selector struct {
	protocol.Selection
	grant access.Grant
	// search is in lower case.
	search string
}

// selector checks a selection, and the caller's role.
func (s *Scope) selector(ctx context.Context, role protocol.Role, selection protocol.Selection) (selector, error) {
	if len(selection.Agents) > maxListed || len(selection.Resources) > maxTokenResources {
		return selector{}, protocol.Errorf(protocol.InvalidRequest,
			"agents, resources: give at most %d IDs and %d patterns", maxListed, maxTokenResources)
	}
	for _, id := range selection.Agents {
		if err := id.Validate(); err != nil {
			return selector{}, protocol.Errorf(protocol.InvalidRequest, "agents: %v",
				strings.TrimPrefix(err.Error(), "agent: "))
		}
	}
	for i, pattern := range selection.Resources {
		if err := protocol.ValidateName(fmt.Sprintf("resources[%d]", i), pattern); err != nil {
			return selector{}, err
		}
	}
	selection.Agents = slices.Compact(slices.Sorted(slices.Values(selection.Agents)))
	return selector{Selection: selection, grant: s.grant}, s.require(ctx, role)
}

// includes narrows by each filter that is given.
func (sel selector) includes(id protocol.AgentID) bool {
	if sel.search != "" && !strings.Contains(strings.ToLower(string(id)), sel.search) {
		return false
	}
	_, named := slices.BinarySearch(sel.Agents, id)
	return (named || len(sel.Agents) == 0) && access.Permits(sel.Resources, id) && sel.grant.Reaches(id.Resource())
}

// prefix starts the ID of every agent that it includes, so that one org's list does not read another's rows.
func (sel selector) prefix() string {
	return cmp.Or(soleOrg(sel.Resources), soleOrg(sel.grant.Resources))
}

// soleOrg is the org, with its slash, that all patterns are confined to, or "".
func soleOrg(patterns []string) (prefix string) {
	for _, pattern := range patterns {
		org, _, found := strings.Cut(pattern, "/")
		if !found || org == protocol.Deployment || strings.Contains(org, "*") || prefix != "" && prefix != org+"/" {
			return ""
		}
		prefix = org + "/"
	}
	return prefix
}

// agents visits the selected agents from that ID on, in order, until visit returns false.
func (v view) agents(sel selector, from protocol.AgentID, visit func(rows.Agent) bool) {
	for _, id := range sel.Agents {
		if id < from || !sel.includes(id) {
			continue
		}
		if agent, created := v.Agent(id); created != 0 && !visit(agent) {
			return
		}
	}
	if len(sel.Agents) > 0 {
		return
	}
	keys := fsm.Prefix(rows.Agents + sel.prefix())
	keys.From = max(keys.From, rows.AgentKey(from))
	v.Scan(keys, func(key string, row fsm.Row) bool {
		id := protocol.AgentID(key[len(rows.Agents):])
		return !sel.includes(id) || visit(rows.Agent{ID: id, Generation: string(row.Value)})
	})
}

// selected lists the agents for an operation on many, which must name them: no slip may hit all.
func (s *Scope) selected(
	ctx context.Context, role protocol.Role, selection protocol.Selection,
) ([]protocol.AgentID, error) {
	sel, err := s.selector(ctx, role, selection)
	if err != nil {
		return nil, err
	}
	if len(sel.Agents) == 0 && len(sel.Resources) == 0 {
		return nil, protocol.Errorf(protocol.InvalidRequest,
			"agents, resources: give one of them; resources=* means every agent")
	}
	return query(ctx, s, func(v view) (ids []protocol.AgentID, err error) {
		v.agents(sel, "", func(agent rows.Agent) bool {
			ids = append(ids, agent.ID)
			return len(ids) <= maxListed
		})
		if len(ids) > maxListed {
			err = protocol.Errorf(protocol.InvalidRequest, "resources: they match more than %d agents; narrow them",
				maxListed)
		}
		return ids, err
	})
}

// CancelAgents cancels the turn of every conversation of the selected agents, and lists those that had one.
func (s *Scope) CancelAgents(ctx context.Context, selection protocol.Selection) (protocol.Cancelled, error) {
	ids, err := s.selected(ctx, protocol.Messenger, selection)
	if err != nil {
		return protocol.Cancelled{}, err
	}
	var mu sync.Mutex
	cancelled := []protocol.AgentID{}
	err = each(ids, func(id protocol.AgentID) error {
		targets, err := s.conversations(ctx, id, func(head rows.Head) bool { return head.Run != nil })
		return unlessNotFound(cmp.Or(err, each(targets, func(target protocol.Target) error {
			response, err := s.route(ctx, target, conversation.Request{Op: conversation.Cancel})
			if response.Cancelled {
				mu.Lock()
				defer mu.Unlock()
				cancelled = append(cancelled, id)
			}
			return err
		})))
	})
	slices.Sort(cancelled)
	return protocol.Cancelled{Cancelled: slices.Compact(cancelled)}, err
}

// ForgetAgents forgets the selected agents, and says what became of each. An ID that names none has failed.
func (s *Scope) ForgetAgents(ctx context.Context, selection protocol.Selection) (protocol.Forgotten, error) {
	ids, err := s.selected(ctx, protocol.Definer, selection)
	if err != nil {
		return protocol.Forgotten{}, err
	}
	result := protocol.Forgotten{
		Forgotten: []protocol.AgentID{}, Kept: []protocol.AgentID{}, Failed: []protocol.Failure{},
	}
	for _, id := range selection.Agents {
		if _, found := slices.BinarySearch(ids, id); !found {
			result.Failed = append(result.Failed, protocol.Failure{ID: id, Why: conversation.NoSuchAgent(id).Message})
		}
	}
	var mu sync.Mutex
	err = each(ids, func(id protocol.AgentID) error {
		err := s.Forget(ctx, id)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			result.Failed = append(result.Failed, protocol.Failure{ID: id, Why: err.Error()})
		} else {
			result.Forgotten = append(result.Forgotten, id)
		}
		return ctx.Err()
	})
	slices.Sort(result.Forgotten)
	slices.SortFunc(result.Failed, func(a, b protocol.Failure) int { return cmp.Compare(a.ID, b.ID) })
	return result, err
}
