package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// Between releases the record stays as it is, so what was added since the last one may still change.
var record = flag.Bool("record", false, "record the API as that of a release, under testdata/released")

// A surface is something that programs rely on, as text. Its facts must hold in every later release.
type surface struct {
	file  string
	facts func(text string) []string
	// demands reports whether a fact asks something of a program, about a thing that is among the given facts.
	// Such a fact may go, and may not come.
	demands func(fact string, facts []string) bool
}

// breaks lists what a program written against released would notice.
func (s surface) breaks(released, current string) (found []string) {
	old, now := slices.Sorted(slices.Values(s.facts(released))), slices.Sorted(slices.Values(s.facts(current)))
	for _, fact := range old {
		if _, kept := slices.BinarySearch(now, fact); !kept && !s.demands(fact, now) {
			found = append(found, "gone: "+fact)
		}
	}
	for _, fact := range now {
		if _, known := slices.BinarySearch(old, fact); !known && s.demands(fact, old) {
			found = append(found, "newly required: "+fact)
		}
	}
	return found
}

// keeps never records a break, even with -record.
func (s surface) keeps(t *testing.T, current string) {
	path := "testdata/released/" + s.file
	released, err := os.ReadFile(path)
	check(t, err)
	if found := s.breaks(string(released), current); len(found) > 0 {
		t.Fatalf("this breaks programs written against %s:\n%s", path, strings.Join(found, "\n"))
	}
	if *record {
		check(t, os.WriteFile(path, []byte(current), 0o644))
	}
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// requires finds a fact of the form "THING required..." about a part of something that was there before.
func requires(fact string, old []string) bool {
	parent, _, required := strings.Cut(fact, " required")
	at, _ := slices.BinarySearch(old, parent+" ")
	return required && at < len(old) && strings.HasPrefix(old[at], parent+" ")
}

var (
	goSurface   = surface{file: "go.txt", facts: lines, demands: func(string, []string) bool { return false }}
	flagSurface = surface{file: "flags.txt", facts: lines, demands: requires}
	httpSurface = surface{file: "openapi.json", facts: openAPIFacts, demands: func(fact string, old []string) bool {
		ofRequest := !strings.Contains(fact, " responses ")
		return ofRequest && !strings.Contains(fact, " properties required ") && requires(fact, old)
	}}
)

var publicPackages = []string{module, module + "/protocol", module + "/http/client"}

func TestReleasedGoAPI(t *testing.T) { goSurface.keeps(t, exported(t, publicPackages...)) }

func TestReleasedFlags(t *testing.T) {
	var text strings.Builder
	for _, command := range newParser().Model.Leaves(true) {
		name := command.Path()
		fmt.Fprintln(&text, name, "exists")
		for i, argument := range command.Positional {
			fmt.Fprintln(&text, name, "takes argument", i+1)
			describeValue(&text, name, fmt.Sprint("argument ", i+1), argument)
		}
		for _, f := range slices.Concat(command.AllFlags(true)...) {
			fmt.Fprintln(&text, name, "takes --"+f.Name)
			describeValue(&text, name, "--"+f.Name, f.Value)
			if f.Short != 0 {
				fmt.Fprintf(&text, "%s takes -%c for --%s\n", name, f.Short, f.Name)
			}
			for _, variable := range f.Envs {
				fmt.Fprintln(&text, name, "takes", variable, "for --"+f.Name)
			}
		}
	}
	flagSurface.keeps(t, text.String())
}

func describeValue(w io.Writer, command, name string, value *kong.Value) {
	if value.Required {
		fmt.Fprintln(w, command, "required", name)
	}
	if value.Enum != "" {
		for _, word := range value.EnumSlice() {
			fmt.Fprintln(w, command, "takes", word, "as", name)
		}
	}
}

func TestReleasedRoutes(t *testing.T) {
	response, err := http.Get(newShell(t).url + "/v1/openapi.json")
	check(t, err)
	defer response.Body.Close()
	var document map[string]any
	check(t, json.NewDecoder(response.Body).Decode(&document))
	document["info"].(map[string]any)["version"] = "released"
	text, err := json.MarshalIndent(document, "", " ")
	check(t, err)
	httpSurface.keeps(t, string(text)+"\n")
}

// openAPIFacts has a fact for each leaf of each operation, with references followed and prose left out.
func openAPIFacts(text string) (facts []string) {
	var document map[string]any
	_ = json.Unmarshal([]byte(text), &document) // a broken document has no facts, which fails the test
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				if parameter, ok := item.(map[string]any); ok && parameter["in"] != nil {
					name := fmt.Sprint(parameter["in"], ":", parameter["name"])
					walk(path+" "+name, item)
					if parameter["required"] == true {
						walk(strings.TrimSuffix(path, " parameters")+" required", name)
					}
				} else {
					walk(path, item)
				}
			}
		case map[string]any:
			for key, inner := range value {
				prose := slices.Contains([]string{"summary", "description", "example", "examples", "tags"}, key)
				if key == "$ref" {
					walk(path, lookUp(document, inner.(string)))
				} else if !prose || strings.HasSuffix(path, " properties") {
					walk(path+" "+key, inner)
				}
			}
		default:
			facts = append(facts, fmt.Sprint(path, " ", value))
		}
	}
	if document != nil {
		walk("", document["paths"])
	}
	return facts
}

func lookUp(document any, reference string) any {
	for _, key := range strings.Split(reference, "/")[1:] {
		document = document.(map[string]any)[key]
	}
	return document
}

func TestBreaksAreToldFromAdditions(t *testing.T) {
	const route = `{"paths": {"/a": {"post": {"description": "x", "parameters": [{"name": "q", "in": "query"}],
		"requestBody": {"$ref": "#/in"}, "responses": {"200": {"properties": {"id": {"type": "string"}}}}}}},
		"in": {"properties": {"text": {"type": "string"}}}}`
	for _, change := range []struct {
		from, to string
		breaks   bool
	}{
		{`"x"`, `"y"`, false},
		{`"id": {`, `"more": {"type": "string"}, "id": {`, false},
		{`"200": {`, `"200": {"required": ["id"],`, false},
		{`"/a": {`, `"/b": {"put": {"requestBody": {"required": ["text"]}}}, "/a": {`, false},
		{`"id"`, `"key"`, true},
		{`"text": {"type": "string"}`, `"text": {"type": "integer"}`, true},
		{`"in": {`, `"in": {"required": ["text"],`, true},
		{`[{"name"`, `[{"name": "r", "in": "query", "required": true}, {"name"`, true},
	} {
		equal(t, change.to+" breaks",
			len(httpSurface.breaks(route, strings.Replace(route, change.from, change.to, 1))) > 0, change.breaks)
	}
	strict := strings.Replace(route, `"in": {`, `"in": {"required": ["text"],`, 1)
	equal(t, "a request that needs less breaks", len(httpSurface.breaks(strict, route)), 0)
	promising := strings.Replace(route, `"200": {`, `"200": {"required": ["id"],`, 1)
	equal(t, "an answer that promises less breaks", len(httpSurface.breaks(promising, route)), 1)
	equal(t, "a new required flag breaks",
		len(flagSurface.breaks("serve exists\n", "serve exists\nserve required --x\n")), 1)
}
