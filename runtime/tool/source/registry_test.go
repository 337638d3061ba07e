package source_test

import (
	"context"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// kind offers one tool that is named for it, and answers each call with that name.
type kind string

func (k kind) Offer(_ *rows.Tx, q source.Query) source.Offer {
	return source.Offer{Specs: []tool.Spec{{Name: q.Source + "/" + string(k)}}}
}

func (kind) Prepare(context.Context, source.Query) {}

func (k kind) Call(context.Context, source.Call) source.Result {
	return source.Result{Outcome: tool.Outcome{Text: string(k)}}
}

// granted is given to every definition that has instructions.
type granted struct{ kind }

func (granted) GrantedBy(d *protocol.Definition) bool { return d.Instructions != "" }

func TestAServerKeepsItsNameAndAPinnedToolItsSource(t *testing.T) {
	store := rowstest.New(t)
	registry := source.Registry{Settings: new(config.Cache), Servers: kind("server"), Builtin: map[string]source.Source{
		tool.Files: kind("file"), "self": kind("own"), "memory": granted{"own"},
	}}
	offered := func(d protocol.Definition, want ...string) []tool.Spec {
		t.Helper()
		specs := registry.Offer(store.Begin(), source.Query{Definition: &d}).Choose().Specs
		var names []string
		for _, spec := range specs {
			names = append(names, spec.Name)
		}
		if !slices.Equal(names, want) {
			t.Fatalf("offered %q, want %q", names, want)
		}
		return specs
	}
	saveServers := func(servers map[string]protocol.Server) {
		tx := store.Begin()
		tx.Save(rows.Settings, protocol.Settings{Servers: servers})
		store.Send(tx)
	}

	pinned := offered(protocol.Definition{Tools: []string{"files", "self/*"}}, "files/file", "self/own")
	if pinned[0].Hints != (tool.Hints{}) {
		t.Errorf("a pin of files gains %+v, which older nodes would drop", pinned[0].Hints)
	}
	saveServers(map[string]protocol.Server{"self": {}, "memory": {}})
	pinned = append(pinned, offered(protocol.Definition{Tools: []string{"self/*", "memory/*"}, Instructions: "x"},
		"memory/own", "memory/server", "self/server")...)

	for range 2 { // with the servers in Settings, and once they are gone
		for _, spec := range pinned {
			result := registry.Call(t.Context(), source.Call{Call: tool.Call{Name: spec.Name, Relies: spec.Hints}})
			if got := tool.SourceOf(spec.Name) + "/" + result.Outcome.Text; got != spec.Name {
				t.Errorf("a call of %s went to %s", spec.Name, got)
			}
		}
		saveServers(nil)
	}
}
