// Package api has the operations, one file a subject. Each one authorizes its caller, admits the work, and then reads
// or commits, whether it came over HTTP or from a program that embeds a node. Reads are answered from this node's
// replica after a barrier. Operations on a conversation go to its owner. All other writes are transactions that any
// node may commit.
//
// It is internal to Wardrik and may change in any release.
package api

import (
	"context"
	"log/slog"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/auth/secrets"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/quota"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/tool/memory"
	"github.com/wardrikd/wardrik/runtime/tool/source"
	"github.com/wardrikd/wardrik/runtime/tool/worker"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Config is the parts of a node that the operations use.
type Config struct {
	Node        *cluster.Node
	Keys        keyring.Keyring
	Settings    *config.Cache
	Secrets     secrets.Opener
	SignIns     *oauth.Service
	Sources     *source.Registry
	Workers     *worker.Hub
	FileWriters *workspace.Turnstile
	Memory      *memory.Service
	Blobs       *blob.Store
	Models      *gateway.Gateway
	Quotas      *quota.Meter
	Host        *routing.Router
	Admission   *admit.Control
	Telemetry   *telemetry.Telemetry
	Logger      *slog.Logger
	// Version is the release, for metrics.
	Version string
}

// Service is one node's operations. Those that need a caller are methods of [Scope].
type Service struct {
	node        *cluster.Node
	store       *fsm.Store
	keys        keyring.Keyring
	settings    *config.Cache
	tokens      tokenCache
	secrets     secrets.Opener
	signIns     *oauth.Service
	sources     *source.Registry
	workers     *worker.Hub
	fileWriters *workspace.Turnstile
	memory      *memory.Service
	blobs       *blob.Store
	models      *gateway.Gateway
	quotas      *quota.Meter
	host        *routing.Router
	admission   *admit.Control
	telemetry   *telemetry.Telemetry
	log         *slog.Logger

	// ctx ends when the node stops, and with it all streams.
	ctx          context.Context
	tokenWatches tokenWatches

	unattributed unattributedSearch
}

// New returns the operations of a node, which serve until ctx ends.
func New(ctx context.Context, cfg Config) *Service {
	svc := &Service{
		node:        cfg.Node,
		store:       cfg.Node.Store(),
		keys:        cfg.Keys,
		settings:    cfg.Settings,
		secrets:     cfg.Secrets,
		signIns:     cfg.SignIns,
		sources:     cfg.Sources,
		workers:     cfg.Workers,
		fileWriters: cfg.FileWriters,
		memory:      cfg.Memory,
		blobs:       cfg.Blobs,
		models:      cfg.Models,
		quotas:      cfg.Quotas,
		host:        cfg.Host,
		admission:   cfg.Admission,
		telemetry:   cfg.Telemetry,
		log:         cfg.Logger,
		ctx:         ctx,
	}
	svc.telemetry.Watch(func() telemetry.Figures { return svc.figures(cfg.Version) })
	return svc
}

// Readiness is this node's own view of itself.
func (svc *Service) Readiness() protocol.Readiness {
	health := svc.node.Health()
	return protocol.Readiness{
		Ready: health.Problem == "", Reason: health.Problem, Name: health.Name, Role: string(health.Role),
		Leader: health.Leader, AppliedIndex: health.AppliedIndex, Peers: health.PeersInTouch, Damage: health.Damage,
	}
}
