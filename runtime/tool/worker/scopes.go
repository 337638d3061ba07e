package worker

import (
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// A run must start with the offers that are current, but only with those that can reach its agent. So each org
// with workers has a version row of its own, and one more is for the workers whose patterns can reach any org.

// scopeKey is the version row for a resource, or for all that a pattern can match.
func scopeKey(pattern string) string {
	org, _, _ := strings.Cut(pattern, "/")
	if strings.Contains(org, "*") {
		org = "*"
	}
	return scopePrefix + org
}

// checksFor returns checks that fail once the offers to agent have changed. Take them before the offers.
func (h *Hub) checksFor(agent protocol.AgentID) ([]fsm.Check, error) {
	c, err := h.offers()
	if err != nil {
		return nil, err
	}
	if h.node.Level() < capability.Level2 {
		return []fsm.Check{{Key: versionKey, Revision: c.version}}, nil
	}
	own, wide := scopeKey(agent.Resource()), scopeKey("*")
	return []fsm.Check{{Key: own, Revision: c.scopes[own]}, {Key: wide, Revision: c.scopes[wide]}}, nil
}

// writeScopes gives a new version to the scopes of the patterns whose offers tx changes, and deletes the rows of
// those that have no offers left.
func (h *Hub) writeScopes(tx *rows.Tx, c *catalog, changed []string) {
	if h.node.Level() < capability.Level2 {
		return
	}
	inUse := map[string]bool{}
	for _, pattern := range changed {
		if key := scopeKey(pattern); !inUse[key] {
			inUse[key] = true
			tx.Put(key, nil)
		}
	}
	for _, f := range c.fleets {
		for _, pattern := range f.resources {
			inUse[scopeKey(pattern)] = true
		}
	}
	for key, revision := range c.scopes {
		if !inUse[key] {
			tx.Require(key, revision) // another node may be making an offer there
			tx.Delete(key)
		}
	}
}

func (c *catalog) loadScopes(view fsm.Reader) error {
	return view.Scan(fsm.Prefix(scopePrefix), func(key string, row fsm.Row) bool {
		c.scopes[key] = row.Revision
		return true
	})
}
