package access

import (
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// IsPerson reports whether a principal has the form acme/@maria.
func IsPerson(principal string) bool {
	agent := protocol.AgentID(principal + "/agent")
	return agent.User() != "" && agent.Validate() == nil
}

// OwnsOrg reports whether the grant is owner of all that an org has.
func (g Grant) OwnsOrg(org string) bool {
	isOrg := org != "" && org != protocol.Deployment && !strings.Contains(org, "*")
	return isOrg && g.Has(protocol.Owner) && g.Reaches(org+"/*")
}

// OwnsAnOrg reports whether one of the grant's patterns names an org that it owns.
func (g Grant) OwnsAnOrg() bool {
	return slices.ContainsFunc(g.Resources, func(pattern string) bool {
		org, _, _ := strings.Cut(pattern, "/")
		return g.OwnsOrg(org)
	})
}

// Manages reports whether the token's principal and resources all lie within one org that the grant owns.
func (g Grant) Manages(token protocol.Token) bool {
	org, _, _ := strings.Cut(token.Principal.ID, "/")
	outside := func(pattern string) bool { return !strings.HasPrefix(pattern, org+"/") }
	return g.OwnsOrg(org) && !slices.ContainsFunc(token.Resources, outside)
}

// Account is the name that the caller's sign-ins are kept under.
func (g Grant) Account() string { return Account(g.Principal, g.Vouched) }

// vouchedMark has a control character, so no principal ends in it.
const vouchedMark = "\t(vouched)"

// Account is the name that a principal's sign-ins are kept under. One that an org's owner vouched for has sign-ins
// of its own, since the owner could have named any colleague.
func Account(principal string, vouched bool) string {
	if vouched && principal != "" {
		return principal + vouchedMark
	}
	return principal
}

// PrincipalOf undoes Account.
func PrincipalOf(account string) string { return strings.TrimSuffix(account, vouchedMark) }
