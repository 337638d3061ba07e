package adapter_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func toolWith(name, schema string) model.Tool {
	return model.Tool{Name: name, Schema: json.RawMessage(schema)}
}

func offer(dialect adapter.Dialect, schema string) string {
	offered, _ := new(adapter.Conn).Tools(model.Request{Tools: []model.Tool{toolWith("t", schema)}}, dialect)
	return string(offered[0].Schema)
}

func TestSchemasKeepWhatTheyCan(t *testing.T) {
	const ordinary = `{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},` +
		`"a":{"$ref":"#/$defs/A"}},"required":["z"],"additionalProperties":false,"$defs":{"A":{"type":"string"}}}`
	for name, tc := range map[string]struct {
		dialect      adapter.Dialect
		schema, want string
	}{
		"an ordinary one is untouched": {adapter.OpenAI, ordinary, ordinary},
		"choices at the top": {
			adapter.Anthropic,
			`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`,
			`"properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}},"required":["k"],"description":"(oneOf: [`,
		},
		"a reference at the top": {
			adapter.OpenAI, `{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"n":{"type":"array"}},"required":["n"]}}}`,
			`"type":"object","properties":{"n":{"type":"array","items":{}}},"required":["n"]}`,
		},
		"a tree": {
			adapter.Gemini, `{"properties":{"t":{"$ref":"#/$defs/T"}},"$defs":{"T":{"type":"object","properties":{"l":{"$ref":"#/$defs/T"}}}}}`,
			`{"t":{"type":"object","properties":{"l":{"type":"object"}}}}`,
		},
		"properties named as keywords": {
			adapter.Gemini, `{"properties":{"not":{"const":"x"},"pattern":{"type":["null","integer"]}}}`,
			`{"not":{"enum":["x"],"type":"string"},"pattern":{"type":"integer","description":"(type: [\"null\",\"integer\"])"}}`,
		},
		"what no grammar holds": {
			adapter.OpenAI, `{"properties":{"s":{"description":"A name.","maxLength":65536,"pattern":"^(?!x)"}}}`,
			`{"s":{"description":"A name. (maxLength: 65536) (pattern: \"^(?!x)\")"}}`,
		},
	} {
		if got := offer(tc.dialect, tc.schema); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestReferencesThatDoubleStayBounded(t *testing.T) {
	definitions := `"d40":{"type":"string"}`
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		definitions += fmt.Sprintf(`,"d%d":{"type":"object","allOf":[%s,%[2]s],"properties":{"a":%[2]s,"b":%[2]s,"c":%[2]s}}`, i, next)
	}
	schema := `{"type":"object","$ref":"#/$defs/d0","$defs":{` + definitions + `}}`
	if got := offer(adapter.Gemini, schema); len(got) > 256<<10 {
		t.Errorf("%d bytes became %d", len(schema), len(got))
	}
}

func TestToolsThatCannotBeOfferedAreReported(t *testing.T) {
	want := map[modeltest.API][]string{
		modeltest.Anthropic: {"broken"}, modeltest.Gemini: {"broken", "1st"},
		modeltest.OpenAI: {"broken", "t127", "t128"}, modeltest.Responses: {"broken", "t127", "t128"},
	}
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo, modeltest.WithDialect(modeltest.OpenAIToolLimit))
		r.req.Tools = []model.Tool{toolWith("broken", `[]`), {Name: "1st"}}
		for i := range 129 {
			r.req.Tools = append(r.req.Tools, model.Tool{Name: fmt.Sprint("t", i)})
		}
		got := leftOut(r.answer())
		if sent := len(r.latest().Tools); !slices.Equal(got, want[api]) || sent+len(got) != len(r.req.Tools) {
			t.Errorf("sent %d tools, and left out %q", sent, got)
		}
	})
}

func leftOut(resp model.Response) (names []string) {
	for _, tool := range resp.LeftOut {
		names = append(names, tool.Name)
	}
	return names
}

func TestOddPropertyNamesMapBothWays(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		var written string
		r := newRig(t, api, func(req modeltest.Request) modeltest.Reply {
			var schema struct{ Required []string }
			_ = json.Unmarshal(req.Tools[0].Schema, &schema)
			written = fmt.Sprintf(`{%q:1,%q:2,"free form":3}`, schema.Required[0], schema.Required[1])
			twice := fmt.Sprintf(`{%q:1,"$top":2}`, schema.Required[0])
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "find", Arguments: written}, {Name: "find", Arguments: twice}}}
		})
		r.req.Tools = []model.Tool{toolWith("find", `{"properties":{"$top":{},"@top":{}},"required":["$top","@top"]}`)}
		calls := callsOf(r.answer())
		if string(calls[0].Arguments) != `{"$top":1,"@top":2,"free form":3}` || calls[1].Malformed == "" {
			t.Errorf("the tool would get %s, then %s", calls[0].Arguments, calls[1].Arguments)
		}
		r.add(result("c1", "found"), result("c2", "error"))
		r.answer()
		if got := r.Await(2).Messages[1].Calls[0].Arguments; got != written {
			t.Errorf("the model wrote %s, and reads %s", written, got)
		}
	})
}

// The strict fake takes every schema, and so does a validator that we did not write.
func TestEverySchemaIsAccepted(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo)
		rapid.Check(t, func(rt *rapid.T) {
			top := drawSchema(rt, 3)
			top["$defs"] = map[string]any{"A": drawSchema(rt, 2), "a/b": drawSchema(rt, 1)}
			r.req.Tools = []model.Tool{toolWith("t", marshal(t, top))}
			resp, err := r.stream(t.Context())
			if err != nil || len(resp.LeftOut) > 0 {
				rt.Fatalf("%s: %v, %v", r.req.Tools[0].Schema, err, resp.LeftOut)
			}
			requests := r.Requests()
			sent := requests[len(requests)-1].Tools[0].Schema
			if err := compile(sent); err != nil {
				rt.Fatalf("%s became %s: %v", r.req.Tools[0].Schema, sent, err)
			}
		})
	})
}

func compile(schema json.RawMessage) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil)
	if err := compiler.AddResource("tool:///t", doc); err != nil {
		return err
	}
	_, err = compiler.Compile("tool:///t")
	return err
}

var oddKeywords = []string{
	`{"type":"object"}`, `{"type":"array"}`, `{"type":["array","null","string"]}`, `{"type":"string[]"}`, `{"type":null}`,
	`{"enum":[1,"",null]}`, `{"enum":["a"]}`, `{"enum":[]}`, `{"const":"a"}`, `{"const":3}`, `{"description":7}`,
	`{"required":["a","a","gone","filter[0]"]}`, `{"required":true}`, `{"required":null}`, `{"properties":null}`,
	`{"exclusiveMinimum":true,"minimum":0}`, `{"maxLength":100000}`, `{"minItems":-1}`, `{"multipleOf":0}`,
	`{"pattern":"^(?=a)"}`, `{"pattern":"\\p{L}"}`, `{"pattern":"^a+$"}`, `{"format":"uri"}`, `{"anyOf":[]}`,
	`{"$schema":"http://json-schema.org/draft-04/schema#","$id":"x"}`, `{"x-vendor":{},"nullable":true}`,
	`{"$ref":"#"}`, `{"$ref":"#/$defs/A"}`, `{"$ref":"#/$defs/a~1b"}`, `{"$ref":"#/$defs/gone"}`, `{"$ref":"#anchor"}`,
	`{"$ref":"#/properties/a"}`, `{"$ref":"#/anyOf/0"}`, `{"$ref":"other.json"}`, `{"items":true}`,
}

func drawSchema(t *rapid.T, depth int) map[string]any {
	schema := map[string]any{}
	for _, odd := range rapid.SliceOfN(rapid.SampledFrom(oddKeywords), 0, 3).Draw(t, "keywords") {
		_ = json.Unmarshal([]byte(odd), &schema)
	}
	for range rapid.IntRange(0, depth).Draw(t, "nested") {
		inner := []any{drawSchema(t, depth-1), rapid.SampledFrom([]any{true, false, map[string]any{}}).Draw(t, "other")}
		name := rapid.SampledFrom([]string{"b", "", "filter[0]", "größe", "type", strings.Repeat("n", 65)}).Draw(t, "name")
		switch keyword := rapid.SampledFrom(strings.Fields(
			"properties properties patternProperties anyOf oneOf allOf prefixItems tuple items not then additionalProperties",
		)).Draw(t, "keyword"); keyword {
		case "properties", "patternProperties":
			schema[keyword] = map[string]any{name: inner[0], "a": inner[1]}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			schema[keyword] = inner
		case "tuple":
			schema["items"] = inner
		default:
			schema[keyword] = inner[0]
		}
	}
	return schema
}

func BenchmarkTools(b *testing.B) {
	var req model.Request
	for i := range 50 {
		req.Tools = append(req.Tools, toolWith(fmt.Sprint("t", i), `{"type":"object","properties":{"a":`+verdict+`}}`))
	}
	for b.Loop() {
		new(adapter.Conn).Tools(req, adapter.OpenAI)
	}
}

func TestALongDescriptionIsNotCopiedForEachReference(t *testing.T) {
	properties := map[string]any{}
	for i := range 200 {
		properties[strings.Repeat("p", i%50+1)+string(rune('a'+i/50))] = map[string]string{"$ref": "#/$defs/long"}
	}
	long := map[string]string{"type": "string", "description": strings.Repeat("word ", 8<<10)}
	source, _ := json.Marshal(map[string]any{"properties": properties, "$defs": map[string]any{"long": long}})
	offered, _ := new(adapter.Conn).Tools(model.Request{Tools: []model.Tool{{Name: "wordy", Schema: source}}}, adapter.Gemini)
	schema := string(offered[0].Schema)
	if typed := strings.Count(schema, `"type":"string"`); len(schema) > 4*len(source) || typed != len(properties) {
		t.Errorf("a schema of %d bytes became %d, with %d typed properties", len(source), len(schema), typed)
	}
}
