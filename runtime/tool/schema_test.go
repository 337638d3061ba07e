package tool_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	zodSchema = `{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "additionalProperties": false,
		"required": ["order"], "properties": {
			"order": {"type": "string", "pattern": "^A\\d+$"},
			"email": {"type": "string", "pattern": "^(?!\\.)(?!.*\\.\\.)[a-z.]+@[a-z.]+$"},
			"when": {"type": "string", "format": "date-time"},
			"same": {"$ref": "#/properties/order"},
			"point": {"type": "array", "items": [{"type": "number"}, {"type": "number"}]}}}`
	pydanticSchema = `{"type": "object", "title": "refundArguments",
		"$defs": {"Line": {"type": "object", "required": ["sku"], "properties": {
			"sku": {"enum": ["a", "b"]}, "parts": {"type": "array", "items": {"$ref": "#/$defs/Line"}}}}},
		"properties": {
			"lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
			"note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
			"id": {"type": "integer", "maximum": 9007199254740992}}}`
)

func TestCheck(t *testing.T) {
	set := tool.NewSet([]tool.Spec{{Name: "w/zod", Schema: []byte(zodSchema)}, {Name: "w/py", Schema: []byte(pydanticSchema)}})
	for _, test := range []struct{ name, arguments, want string }{
		{"w/zod", `{"order": "A1", "email": "a@b.c", "when": "2026-01-02T03:04", "same": "A2", "point": [1, 2.5]}`, ""},
		{"w/zod", `{}`, "invalid arguments: missing property 'order'"},
		{"w/zod", `{"order": "B1"}`, "order: 'B1' does not match pattern"},
		{"w/zod", `{"order": "A1", "extra": 1}`, "'extra' not allowed"},
		{"w/zod", `{"order": "A1", "point": [1, "2"]}`, "point.1: got string, want number"},
		{"w/zod", `{"order": "` + strings.Repeat("B", 1<<20) + `"}`, "order: 'BBB"},
		{"w/py", ``, ""},
		{"w/py", `{"note": null, "id": 9007199254740992, "lines": [{"sku": "a", "parts": [{"sku": "b"}]}]}`, ""},
		{"w/py", `{"id": 9007199254740993}`, "id: maximum"},
		{"w/py", `{"lines": [{"sku": "a", "parts": [{"sku": "c"}]}]}`, "lines.0.parts.0.sku: value must be one of 'a', 'b'"},
		{"w/py", `{"lines": [` + strings.Repeat("1,", 99) + `1]}`, "and 92 more"},
		{"w/py", `{"id": 1e999999999}`, "out of range"},
		{"w/py", `{"x": ` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, "levels deep"},
		{"w/py", `[]`, "must be a JSON object"},
		{"w/py", `{"id": `, "not JSON"},
		{"w/other", `{}`, "no tool named"},
	} {
		err := set.Check(test.name, json.RawMessage(test.arguments))
		if (err == nil) != (test.want == "") || err != nil && (!strings.Contains(err.Error(), test.want) || len(err.Error()) > 1000) {
			t.Errorf("%s with %.80s: got %.400v, want %q", test.name, test.arguments, err, test.want)
		}
	}
}

func TestUnusableSchemas(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("fetched a $ref") }))
	defer remote.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{
		``, `true`, `{"type": "thing"}`, `{"required": "a"}`, `{"$ref": "#/$defs/none"}`, `{"multipleOf": 1e-999999999}`,
		fmt.Sprintf(`{"$ref": %q}`, remote.URL), fmt.Sprintf(`{"$schema": %q}`, remote.URL), fmt.Sprintf(`{"$ref": "file://%s"}`, file),
	} {
		if tool.CheckSchema([]byte(schema)) == nil {
			t.Errorf("accepted the schema %s", schema)
		}
		if tool.NewSet([]tool.Spec{{Name: "w/t", Schema: []byte(schema)}}).Check("w/t", nil) == nil {
			t.Errorf("let a call through on the schema %s", schema)
		}
	}
}

func TestSchemaThatDoublesAtEachLevelIsGivenUpOn(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"} {
		var levels strings.Builder
		for i := range 60 {
			fmt.Fprintf(&levels, `"d%d": {"allOf": [{"$ref": "#/definitions/d%d"}, {"$ref": "#/definitions/d%[2]d"}]},`, i, i+1)
		}
		schema := fmt.Sprintf(`{"$schema": %q, "properties": {"a": {"not": {"$ref": "#/definitions/d0"}}}, "definitions": {%s "d60": {}}}`, draft, &levels)
		set := tool.NewSet([]tool.Spec{{Name: "w/t", Schema: []byte(schema)}})
		if err := set.Check("w/t", []byte(`{"a": 1}`)); err == nil || !strings.Contains(err.Error(), "too intricate") {
			t.Errorf("%s: got %v", draft, err)
		}
		if err := set.Check("w/t", []byte(`{"b": 1}`)); err != nil {
			t.Errorf("%s: the next check gave %v", draft, err)
		}
	}
}
