package model

import (
	"strings"
	"testing"
)

func TestNewCall(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	for _, tc := range []struct{ in, arguments, malformed string }{
		{"", "{}", ""},
		{" null ", "{}", ""},
		{` { "n": 12345678901234567890e999, "l": [{"n": 1}, {"n": 2}] }`, `{"n":12345678901234567890e999,"l":[{"n":1},{"n":2}]}`, ""},
		{nested(64), nested(64), ""},
		{nested(65), "{}", "64 levels"},
		{`{"amount": 10`, "{}", "not valid JSON"},
		{`{"a":1}{"a":2}`, "{}", "not valid JSON"},
		{`[1]`, "{}", "not a JSON object"},
		{`"{}"`, "{}", "not a JSON object"},
		{"{\"a\":\"\xff\"}", "{}", "UTF-8"},
		{`{"o":{"amount":1,"\u0061mount":900}}`, "{}", `repeat the key "amount"`},
	} {
		call := NewCall("refund", tc.in)
		if string(call.Arguments) != tc.arguments || !strings.Contains(call.Malformed, tc.malformed) || (call.Malformed == "") != (tc.malformed == "") {
			t.Errorf("%q gave %s, malformed %q", tc.in, call.Arguments, call.Malformed)
		}
	}
}
