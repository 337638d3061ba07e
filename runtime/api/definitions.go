package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
	"github.com/wardrikd/wardrik/runtime/tool/subagent"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// CheckDefinition lists the problems that a definition has on any cluster.
func CheckDefinition(d protocol.Definition) protocol.Problems {
	problems := plan.CheckDefinition(d)
	workspace.CheckMounts(d.Workspace, &problems)
	subagent.Check(d.Subagents, &problems)
	trigger.CheckAll(trigger.Named(d.Triggers), "triggers", &problems)
	notice.Check(d.Notify, &problems)
	return problems
}

// Define creates an agent or replaces its definition, and wakes it.
func (s *Scope) Define(
	ctx context.Context, id protocol.AgentID, d protocol.Definition,
) (snapshot protocol.Snapshot, err error) {
	return s.DefineIf(ctx, id, d, "")
}

// DefineIf is Define, but unless etag is empty the definition must still be the one that had it.
func (s *Scope) DefineIf(
	ctx context.Context, id protocol.AgentID, own protocol.Definition, etag string,
) (snapshot protocol.Snapshot, err error) {
	own = template.Normalize(own)
	own.Triggers = trigger.Named(own.Triggers)
	main := protocol.Target{Agent: id}
	if err := s.authorize(ctx, protocol.Definer, main); err != nil {
		return snapshot, err
	}
	encoded, err := encodeDocument("definition", own)
	if err = cmp.Or(err, s.svc.checkDiskSpace(), s.requireDefinitionLevel(ctx, own)); err != nil {
		return snapshot, err
	}
	if err := s.requireRoomUnless(ctx, id, rows.Agent.Definition); err != nil {
		return snapshot, err
	}
	at, err := s.transact(ctx, func(tx *rows.Tx) error { return s.define(tx, newLife(id), own, encoded, etag) })
	if err != nil {
		return snapshot, err
	}
	// Routing would otherwise miss a new agent in the replica, and add a barrier to the log.
	if err := s.svc.node.Await(ctx, at); err != nil {
		return snapshot, s.svc.public(ctx, err)
	}
	return s.commandAndRead(ctx, main, conversation.Request{Op: conversation.Spawn})
}

func newLife(id protocol.AgentID) rows.Agent {
	return rows.Agent{ID: id, Generation: rand.Text()[:rows.GenerationSize]}
}

// define checks a definition and saves it. fresh is the life that the agent gets if its ID is free.
func (s *Scope) define(tx *rows.Tx, fresh rows.Agent, own protocol.Definition, encoded []byte, etag string) error {
	var before protocol.Definition
	id := fresh.ID
	agent, created := tx.Agent(id)
	revision := tx.Load(agent.Definition(), &before)
	if etag != "" && etag != versionOf(revision) {
		return errDefinitionChanged
	}
	resolved, err := s.resolveFor(tx, id, own)
	if err != nil {
		return err
	}
	d := resolved.Definition
	current := s.svc.settings.Read(&tx.Reader)
	problems := slices.Concat(resolved.Problems, CheckDefinition(d), plan.Check(current.Settings, id, d))
	template.CheckVars(own.Vars, &problems)
	s.checkTriggers(tx, id, before.Triggers, d.Triggers, &problems)
	notice.CheckTargets(d.Notify, current.Settings, id, &problems)
	settings.CheckChannels(current.Settings, id, d.Channels, &problems)
	if err := problems.Err(); err != nil {
		return err
	}
	if created == 0 {
		agent = fresh
		tx.Put(rows.AgentKey(id), []byte(agent.Generation))
		tx.Count(agent, rows.Counts{Conversations: 1})
	}
	if err := cmp.Or(s.bindMounts(tx, agent, d), s.bindSubagents(tx, agent, d)); err != nil {
		return err
	}
	index.Follow(tx, agent, d.Memory)
	s.replace(tx, agent.Definition(), agent.DefinitionHistory(), encoded)
	s.useTemplate(tx, agent, before, own)
	s.recordAuthor(tx, agent)
	s.audit(tx, eventlog.Defined, eventlog.Act{Agent: &protocol.Ref{ID: string(id)}})
	return setClocks(tx, agent, before.Triggers, d.Triggers)
}

func encodeDocument(name string, document any) ([]byte, error) {
	encoded, err := rows.Encode(document)
	switch {
	case err != nil:
		return nil, protocol.Errorf(protocol.InvalidRequest, "%s: %v", name, err)
	case len(encoded) > protocol.MaxDefinitionBytes:
		return nil, protocol.Errorf(protocol.InvalidRequest, "%s: is %d bytes, and the limit is %d", name,
			len(encoded), protocol.MaxDefinitionBytes)
	}
	return encoded, nil
}

// Forget removes an agent with everything that it has, and ends its runs and streams.
// It takes one small command: the rows are out of reach at once, and swept later.
func (s *Scope) Forget(ctx context.Context, id protocol.AgentID) error {
	if err := s.authorize(ctx, protocol.Definer, protocol.Target{Agent: id}); err != nil {
		return err
	}
	// The meter is read with no check, so the replica must be current.
	if err := s.sync(ctx); err != nil {
		return err
	}
	_, err := s.transact(ctx, func(tx *rows.Tx) error {
		agent, created := tx.Agent(id)
		if created == 0 {
			return conversation.NoSuchAgent(id)
		}
		s.keepImposedSpend(tx, agent)
		tx.ForgetAgent(agent)
		s.audit(tx, eventlog.Forgot, eventlog.Act{Agent: &protocol.Ref{ID: string(id)}})
		return nil
	})
	return err
}

// Definition returns an agent's definition, and the patterns in it that give no tool now.
func (s *Scope) Definition(ctx context.Context, id protocol.AgentID) (protocol.DefinitionView, error) {
	found, err := s.readDefinition(ctx, id)
	missing := append(append([]string{}, found.tools.Missing...), found.lostMounts...)
	view := protocol.DefinitionView{
		Definition: found.own, ETag: found.etag,
		Missing: missing, NextRuns: found.nextRuns, FollowUps: found.followUps,
	}
	if err == nil {
		view.Warnings = found.warnings()
	}
	return view, err
}

// Resolved returns what an agent gets from its definition and Settings together.
func (s *Scope) Resolved(ctx context.Context, id protocol.AgentID) (protocol.Resolved, error) {
	found, err := s.readDefinition(ctx, id)
	if err != nil {
		return protocol.Resolved{}, err
	}
	resolved := protocol.Resolved{
		Agent: id, Principal: &protocol.Ref{ID: id.Owner()}, Defaults: found.settings.Defaults,
		Policy: plan.PoliciesOf(found.settings.Settings, id, found.Definition), Policies: map[string]protocol.Policy{},
		Servers: []protocol.ResolvedServer{}, Notify: []protocol.Named{}, Workspaces: found.workspaces,
		ChannelWorkspaces: s.svc.workspaceIDs(id, found),
	}
	if found.own.Template != "" || found.own.Vars != nil {
		resolved.Template, resolved.Definition = found.base, &found.Definition
	}
	if found.Policy == nil {
		resolved.Policy = resolved.Policy[1:]
	}
	for _, name := range plan.PolicyNames(found.settings.Settings, id, found.Definition) {
		resolved.Policies[name] = found.settings.Policies[name]
	}
	if found.Notify != nil {
		for _, name := range found.Notify.To {
			if _, ok := notice.Lookup(found.settings.Settings, id, name); ok {
				resolved.Notify = append(resolved.Notify, protocol.Named{Name: name})
			}
		}
	}
	for _, source := range found.sources() {
		server := protocol.ResolvedServer{Name: source, Server: source, Tools: []string{}}
		for _, spec := range found.tools.Specs {
			if name, ok := strings.CutPrefix(spec.Name, source+"/"); ok {
				server.Tools = append(server.Tools, name)
			}
		}
		resolved.Servers = append(resolved.Servers, server)
	}
	return resolved, nil
}

// offeredDefinition is a definition with what is on offer for it now.
type offeredDefinition struct {
	protocol.Definition
	// own is the definition as stored, without its template.
	own        protocol.Definition
	etag       string
	base       *protocol.TemplateRef
	settings   *config.Settings
	agent      rows.Agent
	senders    map[string]string // by trigger
	tools      source.Tools
	workspaces map[protocol.AgentID]string
	lostMounts []string
	nextRuns   map[string]time.Time
	followUps  []protocol.Trigger
}

// sources lists those that the definition names, and those whose tools it has by the pattern for all.
func (d offeredDefinition) sources() []string {
	patterns := slices.DeleteFunc(slices.Clone(d.Tools), func(pattern string) bool { return pattern == tool.All })
	if len(patterns) < len(d.Tools) {
		for _, spec := range d.tools.Specs {
			patterns = append(patterns, spec.Name)
		}
	}
	return tool.Sources(patterns)
}

func (s *Scope) readDefinition(ctx context.Context, id protocol.AgentID) (offeredDefinition, error) {
	found, err := readAgent(ctx, s, protocol.Target{Agent: id},
		func(v view, c rows.Conversation) (found offeredDefinition, _ error) {
			found.agent = c.Agent
			found.etag = versionOf(v.Load(c.Agent.Definition(), &found.own))
			resolved := v.Resolve(id, found.own)
			found.Definition, found.base = resolved.Definition, resolved.Base
			found.senders = v.senders(c.Agent, &resolved)
			found.settings, found.nextRuns = s.svc.settings.Read(v.Reader), v.nextRuns(c.Agent)
			found.workspaces, found.lostMounts = workspacesOf(v, c.Agent, found.Definition)
			found.lostMounts = append(found.lostMounts, subagent.Lost(v.Reader, c.Agent)...)
			found.followUps = v.followUps(c.Agent)
			return found, nil
		})
	if err == nil {
		asked := source.Query{Agent: found.agent, Definition: &found.Definition, Principal: s.grant.Account()}
		found.tools, err = s.svc.sources.List(ctx, asked)
	}
	return found, s.svc.public(ctx, err)
}
