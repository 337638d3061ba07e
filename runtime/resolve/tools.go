package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// offers is the tools of the sources that a definition names.
type offers struct {
	specs           []tool.Spec
	workersRevision fsm.Position
	fromServers     bool
	// incomplete means that a server has not been asked for its tools yet, or that a worker is expected back.
	incomplete bool
}

// knownOffers never waits for a server. One with oauth shows each principal tools of their own.
func (rs *Resolver) knownOffers(tx *rows.Tx, current *Settings, agent protocol.AgentID, principal string, patterns []string) (found offers) {
	for _, source := range Sources(patterns) {
		if source == tool.Files {
			found.specs = append(found.specs, workspace.Tools()...)
			continue
		}
		if source == tool.Workers {
			specs, check, err := rs.Workers.Offered(agent)
			tx.Fail(err)
			tx.Require(check.Key, check.Revision)
			found.specs, found.workersRevision = append(found.specs, specs...), check.Revision
			found.incomplete = found.incomplete || rs.Workers.Expects(agent, specs)
			continue
		}
		found.fromServers = true
		if config, err := rs.server(&tx.Reader, current, agent, source); err == nil {
			specs, known := rs.known(&tx.Reader, principal, source, config)
			found.specs, found.incomplete = append(found.specs, specs...), found.incomplete || !known
		}
	}
	return found
}

// choose is tool.Select, but it keeps the tool that connects to a server whichever of its tools are named.
func choose(patterns []string, offered []tool.Spec) (chosen []tool.Spec, missing []string) {
	chosen, missing = tool.Select(patterns, offered)
	for _, spec := range offered {
		if spec.Hints.Connects && !slices.ContainsFunc(chosen, func(other tool.Spec) bool { return other.Name == spec.Name }) {
			chosen = append(chosen, spec)
		}
	}
	return chosen, missing
}

// Prepare waits, for a bounded time, until a run could start with the tools that patterns name.
func (rs *Resolver) Prepare(ctx context.Context, agent protocol.AgentID, principal string, patterns []string) {
	rs.askServers(ctx, agent, principal, patterns)
	if slices.Contains(Sources(patterns), tool.Workers) {
		rs.Workers.AwaitExpected(ctx, agent)
	}
}

// askServers waits until the servers' tools are known. One that cannot be reached is known to have none for now.
func (rs *Resolver) askServers(ctx context.Context, agent protocol.AgentID, principal string, patterns []string) {
	r := rows.NewReader(rs.Store)
	current := rs.Settings(r)
	var listings sync.WaitGroup
	for _, source := range Sources(patterns) {
		if config, err := rs.server(r, current, agent, source); err == nil {
			listings.Go(func() { rs.prepare(ctx, principal, source, config) })
		}
	}
	listings.Wait()
}

// Tools returns the tools that patterns give an agent now for a principal's message, and the patterns that give none.
func (rs *Resolver) Tools(ctx context.Context, agent protocol.AgentID, principal string, patterns []string) (chosen []tool.Spec, missing []string, err error) {
	rs.askServers(ctx, agent, principal, patterns)
	tx := rows.NewTx(rs.Store, fsm.ID{})
	chosen, missing = choose(patterns, rs.knownOffers(tx, rs.Settings(&tx.Reader), agent, principal, patterns).specs)
	return chosen, missing, tx.Err()
}

// CallTool sends a call once, for the owner from.
func (rs *Resolver) CallTool(ctx context.Context, from cluster.Member, call tool.Call, progress func(tool.Progress)) tool.Outcome {
	source, _, _ := strings.Cut(call.Name, "/")
	if source == tool.Workers {
		return rs.Workers.Call(ctx, from, call, progress)
	}
	r := rows.NewReader(rs.Store)
	config, err := rs.server(r, rs.Settings(r), call.Target.Agent, source)
	if err != nil {
		return tool.Outcome{Fate: tool.NotSent, Text: err.Error()}
	}
	return rs.callServer(ctx, source, config, call, progress)
}

// server returns a server that the agent may use, with its secrets filled in.
func (rs *Resolver) server(r *rows.Reader, current *Settings, agent protocol.AgentID, name string) (protocol.Server, error) {
	config, ok := current.Servers[name]
	if !ok || !access.Permits(config.Resources, agent) {
		return config, fmt.Errorf("the agent has no server %q", name)
	}
	return settings.ExpandServer(config, rs.DeploymentSecrets(r))
}

// Sources lists, once each and in order, what stands before the slash in names or patterns of tools.
func Sources(patterns []string) (sources []string) {
	for _, pattern := range patterns {
		source, _, _ := strings.Cut(pattern, "/")
		sources = append(sources, source)
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
