package api

import (
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// skipSeeks is how many agents and conversations a skip asks for their next event beside each stretch of a scan.
const skipSeeks = 2048

// A skip asks the selected conversations' own logs where the reader's next event is. It goes on in bounded steps
// beside the scan of everyone's log, so a page costs about the less of the two: what the reader has, or the gap.
type skip struct {
	sel  selector
	back bool
	// It looks beyond from, and knows of all that there is up to through.
	from, through fsm.Position
	nearest       fsm.Position // 0 if there is none so far

	// Where the next step begins.
	orgs         []string
	agent        protocol.AgentID
	conversation string
	seeks        int
}

// orgPrefixes returns, in order, what the ID of each selected agent starts with, or nil if it may be anything.
func (sel selector) orgPrefixes() []string {
	if prefix := sel.prefix(); prefix != "" {
		return []string{prefix}
	}
	for _, patterns := range [][]string{sel.Resources, sel.grant.Resources} {
		var prefixes []string
		for _, pattern := range patterns {
			prefixes = append(prefixes, soleOrg([]string{pattern}))
		}
		if len(prefixes) > 0 && !slices.Contains(prefixes, "") {
			slices.Sort(prefixes)
			return slices.Compact(prefixes)
		}
	}
	return nil
}

// step reports whether every conversation has been asked.
func (s *skip) step(v view) (done bool) {
	s.seeks = 0
	if len(s.sel.Agents) > 0 {
		v.agents(s.sel, s.agent, func(agent rows.Agent) bool { return s.ask(v, agent) })
		return s.seeks < skipSeeks
	}
	for ; len(s.orgs) > 0; s.orgs = s.orgs[1:] {
		keys := fsm.Prefix(rows.Agents + s.orgs[0])
		keys.From = max(keys.From, rows.AgentKey(s.agent))
		v.Scan(keys, func(key string, row fsm.Row) bool {
			return s.ask(v, rows.Agent{ID: protocol.AgentID(key[len(rows.Agents):]), Generation: string(row.Value)})
		})
		if s.seeks >= skipSeeks {
			return false
		}
	}
	return true
}

// ask reports whether the step may go on to another agent.
func (s *skip) ask(v view, agent rows.Agent) bool {
	if agent.ID != s.agent {
		s.agent, s.conversation = agent.ID, ""
	}
	if s.sel.includes(agent.ID) {
		v.ConversationsFrom(agent, s.conversation, func(c rows.Conversation) bool {
			keys := fsm.Prefix(c.Events()).After(c.Events() + s.from.Key())
			if s.back {
				keys = fsm.Prefix(c.Events()).Before(c.Events() + s.from.Key())
				keys.Reverse = true
			}
			if key, found := v.FirstKey(keys); found {
				if at := fsm.PositionOf(key); s.nearest == 0 || s.back == (at > s.nearest) {
					s.nearest = at
				}
			}
			s.conversation = c.Name
			s.seeks++
			return s.seeks < skipSeeks
		})
	}
	s.seeks++
	return s.seeks < skipSeeks
}

// advance moves an empty page on to what a finished skip has found, unless the scan has passed that meanwhile.
func (s *skip) advance(v view, page *eventlog.Page) {
	switch {
	case s.back && s.nearest == 0:
		page.More = false
	case s.back:
		if s.nearest < page.Next.Position {
			page.Next = eventlog.End(s.nearest)
		}
	default:
		last := s.through
		if s.nearest != 0 {
			last = min(last, s.nearest-1)
		}
		if last >= page.Next.Position {
			page.Next, page.More = eventlog.End(last), last < v.position
		}
	}
}
