// Package runtime puts a node's parts together, starts them and stops them. It holds nothing else: the operations are
// in package api.
//
// It is internal to Wardrik and may change in any release.
package runtime

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/auth/secrets"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/channel/slack"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/erasure"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/scheduler"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/bucket"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/quota"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/memory"
	"github.com/wardrikd/wardrik/runtime/tool/self"
	"github.com/wardrikd/wardrik/runtime/tool/server"
	"github.com/wardrikd/wardrik/runtime/tool/source"
	"github.com/wardrikd/wardrik/runtime/tool/subagent"
	"github.com/wardrikd/wardrik/runtime/tool/worker"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Config is what a runtime needs beside its node.
type Config struct {
	Keys   keyring.Keyring
	Logger *slog.Logger
	// Getenv supplies the model makers' keys and base URLs.
	Getenv func(name string) string
	// Providers has an adapter for each wire format: anthropic and openai.
	Providers map[string]model.Provider
	// AllowCommands lets this node run the MCP servers that Settings gives as commands.
	AllowCommands bool
	// TracerProvider, unless nil, takes the spans of runs.
	TracerProvider trace.TracerProvider
	// Version is the release, for metrics.
	Version string
	// Limits, unless they are zero, replace those that suit the process.
	Limits admit.Limits
	// Tuning is for tests.
	Tuning conversation.Tuning
}

// Runtime is one node's runtime.
type Runtime struct {
	*api.Service
	Channels *channel.Hub

	node      *cluster.Node
	signIns   *oauth.Service
	workers   *worker.Hub
	servers   *server.Pool
	buckets   *bucket.Finder
	sources   *source.Registry
	router    *routing.Router
	scheduler *scheduler.Scheduler
	eraser    *erasure.Eraser
	quotas    *quota.Meter
	chat      *http.Client
	log       *slog.Logger

	// ctx ends at Close, and with it all streams and background work.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// settingsWithSecrets is for the parts that fill in the ${NAME} references of Settings themselves.
type settingsWithSecrets struct {
	*config.Cache
	secrets.Opener
}

// New registers the runtime with a node that has not started yet.
func New(node *cluster.Node, cfg Config) *Runtime {
	rt := &Runtime{node: node, log: cfg.Logger}
	rt.ctx, rt.cancel = context.WithCancel(context.Background())
	store, settings := node.Store(), new(config.Cache)
	opener := secrets.Opener{Vault: vault.New(cfg.Keys)}
	deployment := settingsWithSecrets{settings, opener}
	rt.signIns = oauth.New(node, opener.Vault, deployment, cfg.Logger)
	rt.signIns.Lifetime = cmp.Or(cfg.Tuning.SignInLifetime, rt.signIns.Lifetime)
	limits := cmp.Or(cfg.Limits, admit.ForProcess())
	rt.buckets = bucket.NewFinder(store, deployment)
	blobs := blob.New(node, opener.Vault, rt.buckets.Bucket, cfg.Logger)
	models := &gateway.Gateway{
		Blobs: blobs, Room: admit.NewQuota("attachments", limits.BodyBytes),
		Store: store, Settings: settings, Secrets: opener, Getenv: cfg.Getenv, Providers: cfg.Providers,
	}

	admission := newAdmission(node, limits)
	blobs.Share = admission.LogBytes.Enter
	rt.workers = worker.New(node, cfg.Logger)
	rt.servers = server.NewPool(server.Options{AllowCommands: cfg.AllowCommands, Logger: cfg.Logger})
	fileWriters := workspace.NewTurnstile()
	plans := new(plan.Cache)
	memories := &memory.Service{
		Node: node, Settings: settings, Plans: plans, Models: models, Blobs: blobs, Room: admission, Log: cfg.Logger,
	}
	rt.sources = &source.Registry{
		Store: store, Settings: settings,
		// A new kind of tool is one more line here.
		Builtin: map[string]source.Source{
			tool.Workers:  worker.Source{Hub: rt.workers},
			tool.Files:    workspace.Source{Store: store, Writers: fileWriters, Blobs: blobs, Room: admission},
			subagent.Name: subagent.Source{},
			memory.Name:   memories,
			self.Name:     self.Source{Store: store},
		},
		Servers: server.Source{
			Store: store, Settings: settings, Secrets: opener, SignIns: rt.signIns, Pool: rt.servers,
			Held: rt.workers.Held(),
		},
	}

	metrics := telemetry.New(cfg.TracerProvider)
	rt.router = routing.New(conversation.Services{
		Blobs: blobs,
		Node:  node, Room: admission, Telemetry: metrics, Log: cfg.Logger, Tuning: cfg.Tuning,
		Settings: settings, Plans: plans, Models: models, Sources: rt.sources, SignIns: rt.signIns,
	})
	memories.Reserve = rt.router.ReserveAside
	rt.scheduler = scheduler.New(node, rt.router, deployment, cfg.Logger)
	rt.scheduler.Handle(rows.SignInFlows, notice.AtOnce, rt.signIns.Attend)
	rt.scheduler.Handle(rows.Digests, memory.AtOnce, memories.Digest)
	rt.scheduler.Handle(rows.Indexing, memory.AtOnce, memories.Index)
	rt.scheduler.KeepSealed(cfg.Keys)
	rt.scheduler.Every(time.Second, blobs.Sweep())
	mover := &cold.Mover{Node: node, Blobs: blobs, Settings: settings, Log: cfg.Logger}
	rt.scheduler.Every(time.Second, mover.Run)
	rt.quotas = quota.New(rt.ctx, node, settings)
	rt.scheduler.CheckQuota = rt.quotas.Check
	rt.eraser = erasure.New(erasure.Config{
		Node: node, Router: rt.router, Blobs: blobs, SignIns: rt.signIns, Log: cfg.Logger, Probe: cfg.Tuning.Probe,
		Hooks: []erasure.Hook{erasure.Ratings}, DeleteFile: workspace.Delete,
	})
	rt.scheduler.Every(erasure.Interval, rt.eraser.Advance)
	rt.scheduler.Handle(rows.DoneErasures, 1, rt.eraser.Expire)
	rt.Service = api.New(rt.ctx, api.Config{
		Node:        node,
		Keys:        cfg.Keys,
		Settings:    settings,
		Secrets:     opener,
		SignIns:     rt.signIns,
		Sources:     rt.sources,
		Workers:     rt.workers,
		FileWriters: fileWriters,
		Memory:      memories,
		Blobs:       blobs,
		Models:      models,
		Quotas:      rt.quotas,
		Host:        rt.router,
		Admission:   admission,
		Telemetry:   metrics,
		Logger:      cfg.Logger,
		Version:     cfg.Version,
	})
	rt.chat = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}}
	rt.Channels = &channel.Hub{
		Node: node, API: rt.Service, Router: rt.router, Settings: settings, Secrets: opener, Log: cfg.Logger,
		Services: map[string]channel.Open{"slack": slack.Opener(rt.chat)},
	}
	rt.scheduler.Every(channel.LeadInterval, rt.Channels.Lead)
	rt.scheduler.Handle(rows.ChannelExpiries, notice.AtOnce, rt.Channels.Expire)
	return rt
}

// Start begins to run agents. Call it once the node has started.
func (rt *Runtime) Start() {
	rt.background.Go(func() { rt.router.Run(rt.ctx) })
	rt.background.Go(func() { rt.scheduler.Run(rt.ctx) })
	rt.background.Go(func() { rt.eraser.Run(rt.ctx) })
	rt.background.Go(func() { rt.Admission().WatchMemory(rt.ctx, rt.router.Reconsider) })
}

// Handover prepares for a shutdown: it moves this node's agents to others with
// their runs and approvals, and lets the tool calls on its sockets finish.
func (rt *Runtime) Handover(ctx context.Context) {
	if !rt.node.InTouch() {
		return
	}
	rt.workers.BeginShutdown()
	if err := rt.node.Leave(ctx); err != nil {
		rt.log.Warn("could not hand over; failover will resume this node's agents", "error", err)
		return
	}
	var draining sync.WaitGroup
	draining.Go(func() { rt.sources.Drain(ctx) })
	draining.Go(func() { rt.workers.Held().Finish(ctx) })
	rt.router.Handover(ctx)
	draining.Wait()
}

// Close ends all of the runtime's work and waits for it. Close the node afterwards.
func (rt *Runtime) Close() {
	rt.cancel()
	rt.background.Wait()
	rt.quotas.Wait()
	rt.signIns.Close()
	rt.workers.Close()
	rt.servers.Close()
	rt.buckets.Close()
	rt.chat.CloseIdleConnections()
}
