package policy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestReviewFindsRulesThatDoNotFitTheTools(t *testing.T) {
	schemas := map[string]json.RawMessage{
		"workers/refund": []byte(`{"type":"object","properties":{"amount":{"type":"number"},"notes":{"type":"object"},
			"lines":{"type":"array","items":{"properties":{"sku":{}}}},"card":{"$ref":"#/$defs/card"},
			"to":{"anyOf":[{"type":"null"},{"properties":{"iban":{}}}]}}}`),
		"workers/ping": []byte(`{"type":"object","properties":{}}`),
	}
	for rule, want := range map[string]string{
		"workers/refnud(amount > 100)":     "matches none",
		"github/*":                         "matches none",
		"workers/refund(amuont > 100)":     "tests amuont, which is not an argument of workers/refund",
		"workers/refund(amount.usd > 1)":   "tests amount.usd",
		"workers/refund(lines.0.skew = a)": "tests lines.0.skew",
		"workers/refund(to.ibna = a)":      "tests to.ibna",
		"workers/*(total > 1)":             "of no tool",
		"workers/*(amount > 1)":            "",
		"workers/refund(lines.0.sku = a, notes.any = b, card.last4 = 1, to.iban = c)": "",
	} {
		p := protocol.Policy{Ask: protocol.Rules{{Pattern: rule}}}
		got := strings.Join(Review(p, "policy", schemas, false), "\n")
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
	imposed := protocol.Policy{Deny: protocol.Rules{{Pattern: "github/*"}, {Pattern: "workers/refnud"}}}
	if got := Review(imposed, "p", schemas, true); len(got) != 1 || !strings.HasPrefix(got[0], "p.deny[1]") {
		t.Errorf("a shared policy: %q", got)
	}
}
