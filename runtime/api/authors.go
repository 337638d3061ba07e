package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// These bound the agents that one status names, and those that it looks through for them.
const (
	maxUnattributedListed   = 100
	maxUnattributedSearched = 100_000
)

func (s *Scope) author() rows.Author {
	// A caller with no principal must not read as the release's unrecorded author.
	return rows.Author{Principal: cmp.Or(s.grant.Account(), "unnamed"), Root: s.grant.IsRoot()}
}

// recordAuthor makes the caller the author of an agent's whole definition. Whatever writes a definition calls it.
func (s *Scope) recordAuthor(tx *rows.Tx, agent rows.Agent) {
	s.editAuthors(tx, agent, func(authors *rows.Authors) { *authors = rows.Authors{Definition: s.author()} })
}

// recordTriggerAuthor makes the caller the author of one trigger, unless it is no longer among the agent's.
func (s *Scope) recordTriggerAuthor(tx *rows.Tx, agent rows.Agent, name string, triggers []protocol.Trigger) {
	s.editAuthors(tx, agent, func(authors *rows.Authors) {
		byName := map[string]rows.Author{}
		maps.Copy(byName, authors.Triggers)
		byName[name] = s.author()
		maps.DeleteFunc(byName, func(name string, _ rows.Author) bool { return trigger.Index(triggers, name) < 0 })
		authors.Triggers = byName
	})
}

func (s *Scope) editAuthors(tx *rows.Tx, agent rows.Agent, edit func(*rows.Authors)) {
	var authors rows.Authors
	// A row that exists proves the level, to a replica that has yet to learn of it.
	recorded := tx.Load(agent.Authors(), &authors) != 0
	if recorded || s.svc.node.Level() >= capability.Level2 {
		edit(&authors)
		tx.Save(agent.Authors(), authors)
	}
}

// unattributedSearch finds the agents whose triggers use a person's sign-ins on the word of an unrecorded author.
// Only a restore adds to them, so a node looks through the agents once in each era.
type unattributedSearch struct {
	mu    sync.Mutex
	era   uint16
	after string // the last key looked at
	done  bool
	found []protocol.AgentID
}

func (u *unattributedSearch) next(v view) []protocol.AgentID {
	u.mu.Lock()
	defer u.mu.Unlock()
	if era := v.position.Era(); era != u.era {
		u.era, u.after, u.done, u.found = era, rows.Agents, false, nil
	}
	found := slices.DeleteFunc(slices.Clone(u.found), func(id protocol.AgentID) bool { return !v.unattributed(id) })
	after, searched, done := u.after, 0, true
	if !u.done {
		v.Scan(fsm.Prefix(rows.Agents).After(after), func(key string, _ fsm.Row) bool {
			if len(found) == maxUnattributedListed || searched == maxUnattributedSearched {
				done = false
				return false
			}
			if id := protocol.AgentID(key[len(rows.Agents):]); v.unattributed(id) {
				found = append(found, id)
			}
			after, searched = key, searched+1
			return true
		})
	}
	if v.Err() == nil {
		u.after, u.done, u.found = after, done, found
	}
	return found
}

func (v view) unattributed(id protocol.AgentID) bool {
	if id.User() == "" {
		return false
	}
	var (
		authors rows.Authors
		d       protocol.Definition
	)
	v.Tolerate(func(r *rows.Reader) {
		agent, _ := r.Agent(id)
		r.Load(agent.Authors(), &authors)
		if authors.Definition == (rows.Author{}) {
			r.Load(agent.Definition(), &d)
		}
	})
	return slices.ContainsFunc(d.Triggers, func(t protocol.Trigger) bool { return authors.Sender(id, t) == id.Owner() })
}

// unattributed lists those that the caller may read. Below the level, defining them again would not help.
func (s *Scope) unattributed(ctx context.Context) ([]protocol.AgentID, error) {
	if s.svc.node.Level() < capability.Level2 {
		return nil, nil
	}
	found, err := peek(s.svc, func(v view) ([]protocol.AgentID, error) { return s.svc.unattributed.next(v), nil })
	hidden := func(id protocol.AgentID) bool { return !access.Permits(s.grant.Resources, id) }
	return slices.DeleteFunc(slices.Clone(found), hidden), s.svc.public(ctx, err)
}
