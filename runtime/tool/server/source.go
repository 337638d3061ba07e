package server

import (
	"context"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/auth/secrets"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/held"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Source offers the tools of the servers that Settings names. One that takes a
// sign-in shows each principal tools of their own.
type Source struct {
	Store    *fsm.Store
	Settings *config.Cache
	Secrets  secrets.Opener
	SignIns  *oauth.Service
	Pool     *Pool
	Held     *held.Keeper
}

// Offer is pending until the server has been asked for its tools. One that cannot be reached has none for now.
func (s Source) Offer(tx *rows.Tx, q source.Query) source.Offer {
	v, err := s.visit(&tx.Reader, q.Agent.ID, q.Source, q.Principal)
	if err != nil {
		return source.Offer{Volatile: true}
	}
	specs, known := v.known(&tx.Reader)
	return source.Offer{Specs: specs, Volatile: true, Pending: !known}
}

// Prepare asks the server for its tools.
func (s Source) Prepare(ctx context.Context, q source.Query) {
	if v, err := s.visit(rows.NewReader(s.Store), q.Agent.ID, q.Source, q.Principal); err == nil {
		v.prepare(ctx)
	}
}

// Call leaves from this node, so it first makes sure of the node's Settings, and that it still owns the conversation.
func (s Source) Call(ctx context.Context, call source.Call) source.Result {
	if call.Handle != "" {
		return source.Result{Outcome: s.check(ctx, call)}
	}
	if !call.AwaitStep(ctx) || !call.InTouch(ctx) {
		return source.Result{Outcome: tool.CalledOff()}
	}
	v, err := s.visit(rows.NewReader(s.Store), call.Target.Agent, tool.SourceOf(call.Name), call.Account)
	if err != nil {
		return source.Result{Outcome: tool.Outcome{Fate: tool.NotSent, Text: err.Error()}}
	}
	send := func(ctx context.Context, sent tool.Call, progress func(tool.Progress)) tool.Outcome {
		call.Call, call.Progress = sent, progress
		return v.call(ctx, call)
	}
	return source.Result{Outcome: s.Held.Run(ctx, call.Call, call.Progress, send)}
}

// check asks how a call stands that is held, or has become a task.
func (s Source) check(ctx context.Context, call source.Call) tool.Outcome {
	if held.Is(call.Handle) {
		return s.Held.Follow(ctx, call)
	}
	if !call.AwaitStep(ctx) {
		return pollLater(call.Handle)
	}
	v, err := s.visit(rows.NewReader(s.Store), call.Target.Agent, tool.SourceOf(call.Name), call.Account)
	if err != nil {
		return tool.Outcome{Fate: tool.MayHaveRun, Text: err.Error()}
	}
	return v.poll(ctx, call)
}

// Release calls off a held call, or cancels a task that has not ended.
func (s Source) Release(ctx context.Context, call source.Call, ended bool) {
	if held.Is(call.Handle) {
		s.Held.Release(ctx, call)
		return
	}
	v, err := s.visit(rows.NewReader(s.Store), call.Target.Agent, tool.SourceOf(call.Name), call.Account)
	if err == nil && !ended {
		v.withAccount(ctx, func(config protocol.Server) bool {
			s.Pool.CancelTask(ctx, v.name, config, call.Handle)
			return false
		})
	}
}

// visit is one principal's use of one server.
type visit struct {
	Source
	name      string
	principal string
	// config has its secrets filled in. Its OAuth is the provider to sign in at, or empty if none is needed.
	config protocol.Server
	stored []string // the secrets that were filled in
}

// visit fails unless the agent may use the server.
func (s Source) visit(r *rows.Reader, agent protocol.AgentID, name, principal string) (visit, error) {
	listed, ok := s.Settings.MCPServers(r)[name]
	if !ok || !access.Permits(listed.Resources, agent) {
		return visit{}, fmt.Errorf("the agent has no server %q", name)
	}
	var stored []string
	expanded, err := settings.ExpandServer(listed, func(name string) (string, error) {
		value, err := s.Secrets.DeploymentSecrets(r)(name)
		stored = append(stored, value)
		return value, err
	})
	if err != nil {
		return visit{}, err
	}
	v := visit{Source: s, name: name, principal: principal, config: expanded, stored: stored}
	if v.needsOwnSignIn(r) {
		v.config.OAuth = name
	}
	return v, nil
}
