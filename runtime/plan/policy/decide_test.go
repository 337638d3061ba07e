package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/protocol"
)

func stackOf(t interface{ Fatal(...any) }, list string) *Stack {
	var policies []protocol.Policy
	if err := json.Unmarshal([]byte("["+list+"]"), &policies); err != nil {
		t.Fatal(err)
	}
	s, err := Compile(policies...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDecide(t *testing.T) {
	read := Call{Name: "workers/lookup"}
	change := Call{Name: "workers/refund", Changes: true, Arguments: []byte(`{"amount": 50}`)}
	readAfter, changeAfter := read, change
	readAfter.Outside, changeAfter.Outside = true, true
	const free = `{"allow": ["*"], "allow_after": {"outside": ["*"]}}`
	for _, c := range []struct {
		policies string
		call     Call
		want     Effect
		outside  bool
	}{
		{``, read, Allow, false},
		{``, readAfter, Allow, false},
		{``, change, Ask, false},
		{`{"default": "allow"}`, change, Ask, false},
		{`{"default": "ask"}`, read, Ask, false},
		{`{"default": "deny"}`, change, Deny, false},
		{`{"default": "deny", "ask": ["*/refund"]}`, change, Ask, false},
		{`{"default": "deny", "allow": ["workers/*"]}`, change, Allow, false},
		{`{"allow": ["*"], "ask": ["workers/refund"]}`, change, Ask, false},
		{`{"allow": ["*"], "ask": ["*"], "deny": ["workers/refund"]}`, change, Deny, false},

		// Arguments that cannot be compared.
		{`{"allow": ["workers/refund(total <= 100)"]}`, change, Ask, false},
		{`{"allow": ["*"], "ask": ["workers/refund(total > 100)"]}`, change, Ask, false},
		{`{"allow": ["*"], "deny": ["workers/refund(total > 100)"]}`, change, Ask, false},
		{`{"allow": ["*"], "deny": ["workers/refund(total = 100)"]}`, change, Allow, false},
		{`{"default": "deny", "deny": ["workers/refund(total > 100)"]}`, change, Deny, false},

		// Outside content.
		{`{"allow": ["*"]}`, changeAfter, Ask, true},
		{free, changeAfter, Allow, false},
		{`{"allow": ["*"], "allow_after": {"outside": ["workers/refund(amount < 10)"]}}`, changeAfter, Ask, true},
		{`{"allow_after": {"outside": ["*"]}}`, changeAfter, Ask, false},

		// Imposed policies.
		{`{}, {"allow": ["*"]}`, change, Ask, false},
		{`{"allow": ["*"]}, ` + free, changeAfter, Ask, true},
		{free + `, {"budget": {"usd": 5}, "deny": ["db/*"]}`, changeAfter, Allow, false},
		{free + `, {"allow_after": {}}`, changeAfter, Ask, true},
		{free + `, {"allow_after": {"outside": ["workers/*"]}}`, changeAfter, Allow, false},
		{free + `, {"ask": ["*"]}`, read, Ask, false},
		{free + `, {"default": "deny", "allow": ["workers/lookup"]}`, read, Allow, false},
		{free + `, {"default": "deny", "allow": ["workers/lookup"]}`, change, Deny, false},
	} {
		s := stackOf(t, c.policies)
		d := s.Decide(c.call)
		if d.Effect != c.want || slices.Contains(d.Labels, LabelOutside) != c.outside || (d.Message == "") != (c.want == Allow) {
			t.Errorf("%s on %s: got %+v, want %v", c.policies, c.call.Name, d, c.want)
		}
		if _, denied := s.Denies(c.call); denied != (c.want == Deny) {
			t.Errorf("%s on %s: Denies says %v", c.policies, c.call.Name, denied)
		}
	}
}

func TestARulesOwnMessageWins(t *testing.T) {
	for _, policies := range []string{
		`{"deny": {"*": "", "workers/refund": "Not today."}}`,
		`{}, {"ask": {"workers/*": "Not today."}}`,
		`{"ask": {"*": "Sure?"}}, {"deny": {"*": "Not today."}}`,
	} {
		if d := stackOf(t, policies).Decide(Call{Name: "workers/refund", Changes: true}); d.Message != "Not today." {
			t.Errorf("%s: got %+v", policies, d)
		}
	}
}

func TestImposingOrDenyingNeverLoosens(t *testing.T) {
	patterns := rapid.SampledFrom([]string{"*", "workers/a", "workers/b", "*(n > 1)", "*(n = 1)", "workers/a(n <= 1)"})
	rules := rapid.SliceOfN(rapid.Map(patterns, func(p string) protocol.Rule { return protocol.Rule{Pattern: p} }), 0, 2)
	policies := rapid.Custom(func(t *rapid.T) protocol.Policy {
		return protocol.Policy{
			Allow: rules.Draw(t, "allow"), Ask: rules.Draw(t, "ask"), Deny: rules.Draw(t, "deny"),
			Default:    rapid.SampledFrom([]string{"", "ask", "deny"}).Draw(t, "default"),
			AllowAfter: rapid.SampledFrom([]*protocol.AllowAfter{nil, {}, {Outside: []string{"*"}}}).Draw(t, "after"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		call := Call{
			Name: "workers/a", Changes: rapid.Bool().Draw(t, "changes"), Outside: rapid.Bool().Draw(t, "outside"),
			Arguments: []byte(rapid.SampledFrom([]string{`{}`, `{"n": 1}`, `{"n": 2}`, `{"n": "2"}`}).Draw(t, "arguments")),
		}
		effect := func(policies ...protocol.Policy) Effect {
			s, err := Compile(policies...)
			if err != nil {
				t.Fatal(err)
			}
			return s.Decide(call).Effect
		}
		own := policies.Draw(t, "own")
		wider := own
		wider.Deny = slices.Concat(own.Deny, rules.Draw(t, "more"))
		if alone := effect(own); effect(own, policies.Draw(t, "imposed")) < alone || effect(wider) < alone {
			t.Fatalf("looser than %v", alone)
		}
	})
}

func TestStackKeepsTheShortestTimeoutAndEachBudgetOnce(t *testing.T) {
	s := stackOf(t, `{"budget": {"usd": 5}}, {"approval_timeout": 90, "budget": {"usd": 5, "per": "day", "timezone": "UTC"}},
		{"approval_timeout": 1.5, "budget": {"tokens": 9}}, {}`)
	if got := fmt.Sprint(s.Budgets()); s.ApprovalTimeout() != 1500*time.Millisecond || got != "[$5.00 a day 9 tokens a day]" {
		t.Errorf("got %v and %s", s.ApprovalTimeout(), got)
	}
}

func TestCheckNamesEveryProblem(t *testing.T) {
	var p protocol.Policy
	if err := json.Unmarshal([]byte(`{"allow": ["*", "refund"], "ask": {"a/b(": "x"}, "deny": [""], "default": "yes",
		"allow_after": {"outside": ["a__b"]}, "approval_timeout": 0,
		"budget": {"usd": -1, "tokens": 0, "per": "year", "timezone": "Local", "on_exhausted": "fail"}}`), &p); err != nil {
		t.Fatal(err)
	}
	var problems protocol.Problems
	Check(p, "p", &problems)
	want := strings.Fields(`allow[1] ask[0] deny[0] default allow_after.outside[0]
		budget.usd budget.tokens budget.per budget.timezone budget.on_exhausted approval_timeout`)
	if !slices.EqualFunc(problems, want, func(problem, path string) bool { return strings.HasPrefix(problem, "p."+path+": ") }) {
		t.Errorf("got %q", problems)
	}
	for _, bad := range []protocol.Policy{p, {Name: "unresolved"}, {Budget: &protocol.Budget{}}} {
		if _, err := Compile(protocol.Policy{}, bad); protocol.TypeOf(err) != protocol.InvalidRequest {
			t.Errorf("compiling %+v: %v", bad, err)
		}
	}
}
