package api

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// shortlist names every agent that can pass a filter by node or status, so that
// a list of the few that are awake need not read the many that sleep. If they are
// not few, or a node does not say, ok is false.
func (svc *Service) shortlist(ctx context.Context, v view, q protocol.AgentQuery) (ids []protocol.AgentID, ok bool) {
	switch {
	case len(q.Agents) > 0, q.Node == "" && (q.Status == "" || q.Status == protocol.Asleep):
		return nil, false
	case q.Status == protocol.Parked:
		v.Scan(fsm.Prefix(rows.Interrupts), func(key string, _ fsm.Row) bool {
			ids = append(ids, rows.ParseConversation(key[len(rows.Interrupts):]).Agent.ID)
			return len(ids) <= maxListed
		})
	default:
		// These rows have all that run, and those that a node has been handed but has not taken up.
		v.Scan(fsm.Prefix(rows.Nodes), func(key string, _ fsm.Row) bool {
			_, c := rows.ParseNode(key)
			ids = append(ids, c.Agent.ID)
			return len(ids) <= maxListed
		})
	}
	if len(ids) > maxListed {
		return nil, false
	}
	if q.Status == "" || q.Status == protocol.Idle {
		members := slices.DeleteFunc(svc.liveMembers(), func(m cluster.Member) bool {
			return q.Node != "" && m.Name != q.Node
		})
		for _, residents := range askEach(ctx, members, svc.host.Residents) {
			if !residents.Listed {
				return nil, false
			}
			ids = append(ids, residents.Agents...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), true
}
