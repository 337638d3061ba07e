package shape

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestRightDocumentsDecode(t *testing.T) {
	for in, want := range map[string]protocol.Definition{
		"":                              {},
		" \n":                           {},
		"\uFEFF{\"model\":\"a\"}":       {Model: "a"},
		`{"\u006dodel" : "a\"}\\" }`:    {Model: `a"}\`},
		`{"model":null,"policy":null}`:  {},
		`{"max_iterations":"infinity"}`: {MaxIterations: new(protocol.Infinity)},
		`{"compaction": false }`:        {Compaction: &protocol.Compaction{Off: true}},
		`{"notify":{"to":"a"}}`:         {Notify: &protocol.Notify{To: protocol.Names{"a"}}},
		`{"policy":{"ask":{"a":"why"}}}`: {
			Policy: &protocol.Policy{Ask: protocol.Rules{{Pattern: "a", Message: "why"}}},
		},
	} {
		var got protocol.Definition
		if err := Of[protocol.Definition]().Decode([]byte(in), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", in, got, err)
		}
	}
}

func TestProblemsNameTheirPlace(t *testing.T) {
	nested := func(n int) string { return `{"x":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	for _, c := range [][2]string{
		{"{\n  \"model\": x}",
			"body: is not JSON: invalid character 'x' looking for beginning of value, at line 2, column 12"},
		{`{"model":"a"`, "body: is not JSON: unexpected end of JSON input, at line 1, column 12"},
		{`{} {}`, "body: is not JSON: invalid character '{' after top-level value, at line 1, column 4"},
		{`[]`, "body: must be an object, not an array"},
		{`null`, "body: must be an object, not null"},
		{`7`, "body: must be an object, not a number"},
		{"{\"tools\":[\"a\",\"\xff\"]}", "tools[1]: must be valid UTF-8"},
		{"{\"policy\":{\"ask\":{\"\xff\":\"\"}}}", `policy.ask["\xff"]: the key must be valid UTF-8`},
		{`{"model":"a","\u006dodel":"b"}`, "model: is given twice"},
		{`{"retries":{"Attempts":1}}`,
			"retries.Attempts: is not a known key (the keys are attempts, max_wait, on_exhausted)"},
		{`{"workspace":{"\u001b[2J":1}}`, `workspace["\x1b[2J"]: is not a known key (the keys are shared)`},
		{`{"tools":[null]}`, "tools[0]: must be a string, not null"},
		{`{"retries":{"attempts":1.5}}`, "retries.attempts: must be a whole number, with no point or exponent"},
		{`{"retries":{"attempts":99999999999999999999}}`, "retries.attempts: is out of range"},
		{`{"timeout":1e999}`, "timeout: is out of range"},
		{`{"idle_timeout":"never"}`, `idle_timeout: must be a number or "infinity"`},
		{`{"policy":""}`, "policy: must not be empty"},
		{`{"policy":{"ask":"a"}}`, "policy.ask: must be an array or an object, not a string"},
		{`{"model":1,"triggers":[{"webhook":{"secret":true}}]}`,
			"model: must be a string, not a number; triggers[0].webhook.secret: must be a string, not a boolean"},
		{nested(64), "body: is nested more than 64 levels deep"},
		{nested(20_000), "body: is nested more than 64 levels deep"},
		{`{"triggers":[` + strings.Repeat("{},", maxValues) + `{}]}`, "body: has more than 100000 values"},
	} {
		err := Of[protocol.Definition]().Decode([]byte(c[0]), new(protocol.Definition))
		if protocol.TypeOf(err) != protocol.InvalidRequest || err.Error() != c[1] {
			t.Errorf("%.60s:\n got %v\nwant %s", c[0], err, c[1])
		}
	}
	if err := Of[map[string]json.RawMessage]().Decode([]byte(nested(63)), new(any)); err != nil {
		t.Errorf("64 levels: %v", err)
	}
}

func TestNullArgumentsAreNotTakenAsAbsent(t *testing.T) {
	const body = `[{"id":"a","decision":"approve","note":null,"arguments": null}]`
	err := Of[[]protocol.Decision]().Decode([]byte(body), new([]protocol.Decision))
	const want = "[0].arguments: must not be null: give a value, or leave the key out"
	if found, ok := errors.AsType[*Mismatch](err); !ok || len(found.Wrong) != 1 || found.Wrong[0] != want {
		t.Errorf("got %v", err)
	}
}

func TestRightValuesOutliveWrongOnes(t *testing.T) {
	var got protocol.Definition
	err := Of[protocol.Definition]().Decode([]byte(`{"policy":{"ask":7},"triggers":[3],"timeout":-1}`), &got)
	found, ok := errors.AsType[*Mismatch](err)
	if !ok || got.Timeout == nil || *got.Timeout != -1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	found.Add(protocol.Problems{"triggers[0].prompt: is required", "timeout: must be positive"})
	if len(found.Wrong) != 3 || found.Wrong[2] != "timeout: must be positive" {
		t.Errorf("got %q", found.Wrong)
	}
}

// Whatever the bytes, the answer is an invalid request, or the value that encoding/json reads.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"model":"a","tools":["b"]}`, `{"policy":{"deny":{"a":"b"}},"notify":{"to":null}}`,
		`[1,{"a":"\\"}]`, `-0`, `{"a`,
	} {
		f.Add([]byte(seed))
	}
	definition := Of[protocol.Definition]()
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want protocol.Definition
		if err := definition.Decode(data, &got); err != nil {
			if protocol.TypeOf(err) != protocol.InvalidRequest {
				t.Fatal(err)
			}
		} else if json.Unmarshal(data, &want) == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
