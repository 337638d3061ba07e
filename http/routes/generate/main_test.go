package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/routes"
)

const root = "../../.."

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(filepath.Join(root, path)); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run make generate", path)
		}
	}
}

func TestTheManualHasEveryRoute(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(root, "docs/reference/routes.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, op := range routes.Table() {
		if !bytes.Contains(manual, []byte("`"+op.Route+"`")) {
			t.Errorf("docs/reference/routes.md lacks %s", op.Route)
		}
	}
}

func TestAMethodThatCannotBeGeneratedSaysWhy(t *testing.T) {
	op, plain := &routes.Operation{Route: "GET /v1/things/{thing}"}, []string{"error"}
	thing := param{"thing", "string"}
	for want, m := range map[string]method{
		"package rows is not public": {params: []param{thing}, results: []string{"rows.Head", "error"}},
		"force has no place":         {params: []param{thing, {"force", "bool"}}, results: plain},
		"do not match the path":      {params: []param{thing, {"typo", "string"}}, results: plain},
		"neither the response":       {params: []param{thing}, results: []string{"string", "error"}},
	} {
		m.op, m.name = op, "Thing"
		client := goFiles[1]
		if _, err := client.source(root, []method{m}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
