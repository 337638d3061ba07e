package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Agents lists conversations, in the order of their agents' IDs and then their names.
func (s *Scope) Agents(ctx context.Context, q protocol.AgentQuery) (protocol.Agents, error) {
	sel, err := s.selector(ctx, protocol.Reader, q.Selection)
	after, limit, pageErr := parsePage(q.Page)
	if err = cmp.Or(err, pageErr); err != nil {
		return protocol.Agents{}, err
	}
	if !slices.Contains([]protocol.Status{
		"", protocol.Idle, protocol.Running, protocol.Parked, protocol.Asleep,
	}, q.Status) {
		return protocol.Agents{}, protocol.Errorf(protocol.InvalidRequest,
			"status: must be idle, running, parked or asleep")
	}
	if q.PerAgent < 0 {
		return protocol.Agents{}, protocol.Errorf(protocol.InvalidRequest, "per_agent: must not be negative")
	}
	sel.search = strings.ToLower(q.Search)
	return query(ctx, s, func(v view) (protocol.Agents, error) {
		list := protocol.Agents{Agents: []protocol.Summary{}}
		if ids, ok := s.svc.shortlist(ctx, v, q); ok {
			sel.Agents = ids
			if len(ids) == 0 {
				return list, nil
			}
		}
		var agentMatches bool
		var agentFrom int // where the rows of the agent in hand begin
		add := func(c rows.Conversation, head rows.Head) bool {
			if q.PerAgent > 0 && len(list.Agents)-agentFrom == q.PerAgent {
				return false
			}
			if !agentMatches && !mentions(q.Match, c.Name) {
				return true
			}
			summary := s.svc.listed(v, c, head)
			switch {
			case q.Status != "" && summary.Status != q.Status, q.Node != "" &&
				(summary.Node == nil || *summary.Node != q.Node):
			case len(list.Agents) == limit:
				last := list.Agents[limit-1]
				list.Next = bookmark{Target: protocol.Target{Agent: last.ID, Conversation: last.Conversation}}.encode()
			default:
				list.Agents = append(list.Agents, summary)
			}
			return list.Next == nil
		}
		v.agents(sel, after.Agent, func(agent rows.Agent) bool {
			agentFrom = len(list.Agents)
			agentMatches = mentions(q.Match, string(agent.ID)) || mentions(q.Match, v.Definition(agent).DisplayName)
			// The main conversation is listed even if it has no head yet.
			from := agent.Conversation("")
			if agent.ID == after.Agent {
				from.Name = after.Conversation
			} else if !add(from, v.HeadOrDamaged(from)) {
				return false
			}
			v.Heads(agent, fsm.Prefix(agent.Heads()).After(from.Head()), add)
			return list.Next == nil
		})
		return list, nil
	})
}

// mentions reports whether any of the texts has words in it, in any case.
func mentions(words string, texts ...string) bool {
	return words == "" || slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(words))
	})
}

// Interrupts lists what waits for people, in the order of Agents and then of the interrupts' IDs.
func (s *Scope) Interrupts(
	ctx context.Context, selection protocol.Selection, page protocol.Page,
) (protocol.Interrupts, error) {
	sel, err := s.selector(ctx, protocol.Reader, selection)
	after, limit, pageErr := parsePage(page)
	if err = cmp.Or(err, pageErr); err != nil {
		return protocol.Interrupts{}, err
	}
	return query(ctx, s, func(v view) (protocol.Interrupts, error) {
		list := protocol.Interrupts{Interrupts: []protocol.AgentInterrupt{}}
		last, size := after, 0
		v.Scan(v.interruptsFrom(sel, after), func(key string, _ fsm.Row) bool {
			c := rows.ParseConversation(key[len(rows.Interrupts):])
			if !sel.includes(c.Agent.ID) || !v.Exists(c.Agent) {
				return true
			}
			interrupts := v.readableHead(c).OwnInterrupts()
			slices.SortFunc(interrupts, func(a, b protocol.Interrupt) int { return cmp.Compare(a.ID, b.ID) })
			for _, interrupt := range interrupts {
				here := bookmark{Target: c.Target(), interrupt: interrupt.ID}
				if here.text() <= after.text() {
					continue
				}
				if len(list.Interrupts) == limit || size > pageBytes {
					list.Next = last.encode()
					return false
				}
				list.Interrupts = append(list.Interrupts, protocol.AgentInterrupt{
					Agent: protocol.Ref{ID: string(c.Agent.ID)}, Conversation: c.Name, Interrupt: interrupt,
				})
				last, size = here, size+len(interrupt.Arguments)
			}
			return true
		})
		return list, nil
	})
}

// interruptsFrom is the part of the index of interrupts from a bookmark's conversation on.
func (v view) interruptsFrom(sel selector, after bookmark) fsm.Range {
	keys := fsm.Prefix(rows.Interrupts + sel.prefix())
	agent, _ := v.Agent(after.Agent)
	if agent.Generation == "" { // it has been forgotten, or this is the first page
		after.Conversation = ""
	}
	keys.From = max(keys.From, agent.Conversation(after.Conversation).Interrupted())
	return keys
}

// bookmark is the last row of a page. It stays good when that row is gone.
type bookmark struct {
	protocol.Target
	interrupt string
}

// text sorts as the lists do.
func (b bookmark) text() string {
	return string(b.Agent) + "\x00" + b.Conversation + "\x00" + b.interrupt
}

func (b bookmark) encode() *string {
	return new(base64.RawURLEncoding.EncodeToString([]byte(b.text())))
}

func parsePage(page protocol.Page) (after bookmark, limit int, err error) {
	if page.After != "" {
		text, err := base64.RawURLEncoding.DecodeString(page.After)
		fields := strings.Split(string(text), "\x00")
		if err != nil || len(fields) != 3 {
			return after, 0, notAPage("after")
		}
		after = bookmark{
			Target: protocol.Target{Agent: protocol.AgentID(fields[0]), Conversation: fields[1]}, interrupt: fields[2],
		}
	}
	limit, err = pageSize(page.Limit, maxListed)
	return after, limit, err
}
