package policy

import (
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		conditions, arguments string
		want                  truth
	}{
		{`n <= 100, c = usd`, `{"n": 100, "c": "usd"}`, yes},
		{`n<=100,c=usd`, `{"n": 100, "c": "eur"}`, no},
		{`n = 100`, `{"n": 1.00e2}`, yes},
		{`n != 0`, `{"n": -0.0}`, no},
		{`n <= 100`, `{"n": 100.00000000000000000001}`, no},
		{`n = 9007199254740993`, `{"n": 9007199254740992}`, no},
		{`n > 100`, `{"n": 1e999999999}`, yes},
		{`n > 0`, `{"n": 1e-999999999}`, yes},
		{`n > 100`, `{"n": 1e99999999999999999999}`, unknown},
		{`c = "a, b) \"q\""`, `{"c": "a, b) \u0022q\""}`, yes},
		{`c = 'a b', zip = 01234`, `{"c": "a b", "zip": "01234"}`, yes},
		{`to = ann@example.com`, `{"to": "ann@example.com"}`, yes},
		{`dry = true`, `{"dry": false}`, no},
		{`a.b.1.c >= 2`, `{"a": {"b": [0, {"c": 2}]}}`, yes},

		// Missing arguments.
		{`n = 1`, `{}`, no},
		{`n = 1`, ``, no},
		{`n != 1`, `{}`, unknown},
		{`n < 1`, `{"n": null}`, unknown},
		{`a.b = 1`, `{"a": null}`, no},
		{`a.3 > 1`, `{"a": []}`, unknown},
		{`n = null`, `{"n": null}`, yes},
		{`n != null`, `{"n": [1]}`, yes},
		{`n > 1, c = usd`, `{"c": "eur"}`, no},

		// Arguments that a tool may read another way.
		{`n > 100`, `{"n": "500"}`, unknown},
		{`n = 500`, `{"n": "500"}`, unknown},
		{`n = "500"`, `{"n": 500}`, unknown},
		{`force = true`, `{"force": "true"}`, unknown},
		{`c = usd`, `{"c": ["usd"]}`, unknown},
		{`n > 100`, `{"n": 500, "n": 1}`, unknown},
		{`n > 100`, `{"n": 1, "\u006e": 500}`, unknown},
		{`n > 100`, `{"N": 500, "n": 1}`, unknown},
		{`n = 500`, `{"N": 500}`, unknown},
		{`ks = 1`, `{"\u212a\u017f": 1}`, unknown},
		{`a.b = 1`, `{"a": {"b": 2}, "A": {"b": 1}}`, unknown},
		{`a.b = 1`, `{"a.b": 1}`, unknown},
		{`a.b = 1`, `{"a": "{\"b\": 1}"}`, unknown},
		{`a.b = 1`, `{"a": [{"b": 1}]}`, unknown},
		{`n = 1`, `{"n": 2} {"n": 1}`, unknown},
	} {
		p, err := parsePattern("workers/x(" + c.conditions + ")")
		if err != nil {
			t.Errorf("%s: %v", c.conditions, err)
		} else if got := p.match("workers/x", newArguments([]byte(c.arguments))); got != c.want {
			t.Errorf("%s on %s: got %v, want %v", c.conditions, c.arguments, got, c.want)
		}
	}
}

func TestBadPatternsSayTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"workers__refund":           "write workers/refund",
		"workers__*":                "write workers/*",
		"refund":                    "workers/refund",
		"files":                     "write files/*",
		"workers/":                  "write workers/*",
		"/refund":                   "does not start with",
		"workers.*":                 "does not start with",
		"(n = 1)":                   "names no tool",
		"a/b, a/c":                  "is not a tool's name",
		"a/b(n = 1":                 "must end with",
		"a/b()":                     "has no condition",
		"a/b(n == 1)":               "has no condition",
		"a/b(n = 1,)":               "has no condition",
		"a/b(n = 1 and m = 2)":      "has no condition",
		"a/b(n > 1,000)":            "has no condition",
		"a/b(n[0] = 1)":             "has no condition",
		"a/b(n > $5)":               "needs a number",
		"a/b(n..m = 1)":             "empty segment",
		"a/b(path = /etc/*)":        "no wildcard",
		`a/b(s = "\x")`:             "not a JSON string",
		strings.Repeat("a/b", 1000): "longer than",
	} {
		if _, err := parsePattern(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestDecimalsCompareAsFractionsDo(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[19][019]{0,3})(\.[019]{1,4})?(e[+-]?[0-4])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
		x, okX := parseDecimal(a)
		y, okY := parseDecimal(b)
		p, _ := new(big.Rat).SetString(a)
		q, _ := new(big.Rat).SetString(b)
		if !okX || !okY || x.compare(y) != p.Cmp(q) {
			t.Fatalf("got %d, want %d", x.compare(y), p.Cmp(q))
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add(`workers/refund(amount <= 1e2, to.0 != "a\"b", c = 'x')`, `{"amount": 5, "to": ["a"], "c": "x"}`)
	f.Add(`*(a.b = null)`, `{"a": {"b": null, "B": 1}}`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		p, err := parsePattern(text)
		if err != nil {
			return
		}
		name, args := strings.ReplaceAll(p.name, "*", "x/x"), newArguments([]byte(arguments))
		got := p.match(name, args)
		if again := p.match(name, args); again != got || len(p.conditions) == 0 && got != yes {
			t.Fatalf("matched %v, then %v", got, again)
		}
		if len(p.conditions) > 0 && p.match(name, newArguments([]byte("{}"))) == yes {
			t.Fatal("a condition holds of no arguments")
		}
	})
}
