package source

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Registry is a node's sources. Its fields are set once, before the first use.
type Registry struct {
	Store    *fsm.Store
	Settings *config.Cache
	// Builtin has the sources of our own, by name.
	Builtin map[string]Source
	// Servers answers for every other name, and for any that Settings gives to a server.
	// So a new source never takes a name away from a server that has it.
	Servers Source
}

// Tools is what all sources together offer an agent.
type Tools struct {
	// Specs are the tools that the definition asks for, and Missing its patterns that match none.
	Specs   []tool.Spec
	Missing []string
}

// Offers are the answers of the sources that a definition draws on.
type Offers struct {
	// Revisions has each source's. Volatile and Pending hold if they do for any.
	Revisions         []fsm.Position
	Volatile, Pending bool
	// Context has all the sources' together, and Outside holds if it does for any.
	Context string
	Outside bool

	patterns []string
	// named are chosen from by the patterns, and granted are all given.
	named, granted []tool.Spec
}

// Choose returns the offered tools that the definition asks for.
func (o Offers) Choose() Tools {
	chosen, missing := tool.Choose(o.patterns, o.named)
	if len(o.granted) > 0 {
		chosen = tool.Merge(chosen, o.granted)
	}
	return Tools{Specs: chosen, Missing: missing}
}

// use is a source that a definition draws on.
type use struct {
	Source
	query            Query
	builtin, granted bool
}

func (g *Registry) uses(r *rows.Reader, q Query) (uses []use) {
	for _, name := range g.namedBy(r, q) {
		q.Source = name
		if own := g.Builtin[name]; own != nil && !g.isServer(r, name) {
			uses = append(uses, use{Source: own, query: q, builtin: true})
		} else {
			uses = append(uses, use{Source: g.Servers, query: q})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Builtin)) {
		q.Source = name
		if own, ok := g.Builtin[name].(Granted); ok && own.GrantedBy(q.Definition) {
			uses = append(uses, use{Source: g.Builtin[name], query: q, builtin: true, granted: true})
		}
	}
	return uses
}

// namedBy lists the sources that a definition's patterns name.
func (g *Registry) namedBy(r *rows.Reader, q Query) []string {
	patterns := q.Definition.Tools
	if !slices.Contains(patterns, tool.All) {
		return tool.Sources(patterns)
	}
	names := slices.DeleteFunc(tool.Sources(patterns), func(name string) bool { return name == tool.All })
	for name := range g.Builtin {
		if tool.Reserved(name) {
			names = append(names, name)
		}
	}
	for name, server := range g.Settings.MCPServers(r) {
		if access.Permits(server.Resources, q.Agent.ID) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Registry) isServer(r *rows.Reader, name string) bool {
	_, listed := g.Settings.MCPServers(r)[name]
	return listed
}

// Offer asks each source that the definition draws on. It never waits.
func (g *Registry) Offer(tx *rows.Tx, q Query) Offers {
	all := Offers{patterns: q.Definition.Tools}
	for _, u := range g.uses(&tx.Reader, q) {
		offer := u.Offer(tx, u.query)
		if u.builtin && !tool.Reserved(u.query.Source) {
			offer.Specs = markBuiltin(offer.Specs)
		}
		if u.granted {
			all.granted = append(all.granted, offer.Specs...)
			all.Context, all.Outside = all.Context+offer.Context, all.Outside || offer.Outside
		} else {
			all.named = append(all.named, offer.Specs...)
		}
		all.Revisions = append(all.Revisions, offer.Revision)
		all.Volatile = all.Volatile || offer.Volatile
		all.Pending = all.Pending || offer.Pending
	}
	return all
}

func markBuiltin(specs []tool.Spec) []tool.Spec {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Hints.Builtin = true
	}
	return specs
}

// Prepare waits, for a bounded time, until a run could start with the definition's tools.
func (g *Registry) Prepare(ctx context.Context, q Query) {
	var preparing sync.WaitGroup
	for _, u := range g.uses(rows.NewReader(g.Store), q) {
		preparing.Go(func() { u.Prepare(ctx, u.query) })
	}
	preparing.Wait()
}

// List returns the tools that the definition gives now, to be shown.
func (g *Registry) List(ctx context.Context, q Query) (Tools, error) {
	q.Listing = true
	g.Prepare(ctx, q)
	tx := rows.NewTx(g.Store, fsm.ID{})
	tools := g.Offer(tx, q).Choose()
	return tools, tx.Err()
}

// Call sends a call once, or checks on it.
func (g *Registry) Call(ctx context.Context, call Call) Result {
	return g.sourceOf(call).Call(ctx, call)
}

// Drain lets the sources finish their calls before the node leaves.
func (g *Registry) Drain(ctx context.Context) {
	var draining sync.WaitGroup
	for _, s := range append(slices.Collect(maps.Values(g.Builtin)), g.Servers) {
		if drainer, ok := s.(Drainer); ok {
			draining.Go(func() { drainer.Drain(ctx) })
		}
	}
	draining.Wait()
}
