// Package access says who may do what: roles, and patterns over resource names.
//
// It is internal to Wardrik and may change in any release.
package access

import (
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Grant is who a caller is and what it may do.
type Grant struct {
	Principal string          `json:"principal"`
	Roles     []protocol.Role `json:"roles"`
	Resources []string        `json:"resources"`
	// Vouched means that an org's owner named the principal.
	Vouched bool `json:"vouched,omitempty"`
}

// Root may do everything, as the deployment.
func Root() Grant {
	return Grant{Principal: protocol.Deployment, Roles: []protocol.Role{protocol.Owner}, Resources: []string{"*"}}
}

// Has reports whether the grant includes role.
func (g Grant) Has(role protocol.Role) bool {
	return slices.Contains(g.Roles, role) || slices.Contains(g.Roles, protocol.Owner)
}

// Reaches reports whether one of the grant's patterns matches resource.
func (g Grant) Reaches(resource string) bool { return MatchAny(g.Resources, resource) }

// IsRoot reports whether the grant is owner of everything.
func (g Grant) IsRoot() bool { return g.Has(protocol.Owner) && g.Reaches("*") }

// Includes reports whether g allows all that other does. A pattern covers a
// narrower one exactly when it matches that pattern's text, stars and all.
func (g Grant) Includes(other Grant) bool {
	return !slices.ContainsFunc(other.Roles, func(role protocol.Role) bool { return !g.Has(role) }) &&
		!slices.ContainsFunc(other.Resources, func(pattern string) bool { return !g.Reaches(pattern) })
}

// Permits reports whether a list of resources in Settings covers an agent: an
// empty one covers all.
func Permits(resources []string, agent protocol.AgentID) bool {
	return len(resources) == 0 || MatchAny(resources, agent.Resource())
}

// MatchAny reports whether one of the patterns matches name.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// Match reports whether name fits pattern, in which * stands for any text, slashes included.
func Match(pattern, name string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !ok || !starred {
		return ok && name == ""
	}
	for {
		literal, pattern, starred = strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(name, literal)
		}
		_, name, ok = strings.Cut(name, literal)
		if !ok {
			return false
		}
	}
}
