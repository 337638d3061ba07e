package access

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
)

func TestIncludes(t *testing.T) {
	grant := func(role protocol.Role, resources ...string) Grant {
		return Grant{Roles: []protocol.Role{role}, Resources: resources}
	}
	for _, c := range []struct {
		wide, narrow Grant
		want         bool
	}{
		{Root(), grant(protocol.Worker, "acme/*", "deployment"), true},
		{grant(protocol.Owner, "acme/*"), grant(protocol.Reader, "acme/agent/*"), true},
		{grant(protocol.Owner, "acme/*"), grant(protocol.Reader, "acme*"), false},
		{grant(protocol.Owner, "acme/*"), grant(protocol.Reader, "acme/*", "deployment"), false},
		{grant(protocol.Owner, "*/agent/*"), grant(protocol.Reader, "acme/*"), false},
		{grant(protocol.Definer, "*"), grant(protocol.Reader, "acme/*"), false},
		{grant(protocol.Reader, "*"), grant(protocol.Owner, "acme/*"), false},
	} {
		if got := c.wide.Includes(c.narrow); got != c.want {
			t.Errorf("%v includes %v: got %t", c.wide, c.narrow, got)
		}
		if c.narrow.IsRoot() {
			t.Errorf("%v is root", c.narrow)
		}
	}
}

func TestNoResourcesMeansAllOnlyInSettings(t *testing.T) {
	if !Permits(nil, "acme/shop") || Permits([]string{"acme/agent/*"}, "acme/@maria/notes") {
		t.Error("Settings' resources cover the wrong agents")
	}
	if (Grant{Roles: []protocol.Role{protocol.Owner}}).Reaches("acme/agent/shop") {
		t.Error("a grant with no resources reaches an agent")
	}
}

// FuzzMatch compares Match with a regular expression, and holds Includes to its
// promise: a token never reaches what its maker does not.
func FuzzMatch(f *testing.F) {
	f.Add("acme/*", "acme/@*/agent/*", "acme/@maria/agent/notes")
	f.Add("a*ab", "a*b", "ab")
	f.Add("*a*a*", "**", "a")
	f.Add("acme/agent/shop", "acme/agent/shop*", "acme/agent/shops")
	f.Fuzz(func(t *testing.T, wide, narrow, name string) {
		if !utf8.ValidString(name) {
			return
		}
		model, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(wide), `\*`, ".*") + "$")
		if err != nil {
			return
		}
		if got := Match(wide, name); got != model.MatchString(name) {
			t.Fatalf("%q matches %q: got %t", wide, name, got)
		}
		reached := strings.ReplaceAll(narrow, "*", name)
		if (Grant{Resources: []string{wide}}).Includes(Grant{Resources: []string{narrow}}) && !Match(wide, reached) {
			t.Fatalf("%q includes %q, but only that reaches %q", wide, narrow, reached)
		}
	})
}
