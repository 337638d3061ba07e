// Package serve runs a node as a process: its flags, data directory, listeners, traces and
// notices to systemd. It is internal.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/http/ui"
)

const (
	// quietWait is how long a node may take to be ready before it says what it waits for.
	quietWait = 5 * time.Second
	// gcPercent is below Go's 100, because much of the heap is the store's cache, which costs little to collect around.
	gcPercent = 75
	// handoverLimit is past the longest that a handover waits for model and tool calls,
	// and leaves time to close before the systemd unit's 120 s are up.
	handoverLimit = 110 * time.Second
)

// Flags are the flags of `wardrikd serve`.
type Flags struct {
	Name string `help:"The node's name in its cluster (default: the host's)."`
	DataFlag
	BindFlag
	HTTP      string   `name:"http" placeholder:"HOST:PORT" help:"Where the API listens (default: port 4747)."`
	RPC       string   `name:"rpc" placeholder:"HOST:PORT" help:"Where other nodes connect (default: port 4748)."`
	Gossip    string   `placeholder:"HOST:PORT" help:"Where gossip listens, on TCP and UDP (default: port 4749)."`
	Metrics   string   `placeholder:"HOST:PORT" help:"Also serve /metrics here, with no token."`
	Advertise string   `placeholder:"HOST" help:"How other nodes reach this one, behind a wildcard address or NAT."`
	Join      []string `placeholder:"HOST:PORT" help:"Gossip addresses of the cluster's nodes. This one may be among them."`
	Expect    int      `placeholder:"N" help:"Form a new cluster once this many nodes have met."`

	TLSCert       string   `name:"tls-cert" placeholder:"FILE" help:"Serve the API over TLS, with this PEM certificate chain."`
	TLSKey        string   `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM key."`
	CORSOrigin    []string `name:"cors-origin" placeholder:"ORIGIN" help:"Origins whose pages may call the API, or *."`
	AllowCommands bool     `help:"Let this node run the MCP servers that Settings gives as commands."`
	LogLevel      string   `enum:"debug,info,warn,error" default:"info" help:"The least that is logged: ${enum}."`
	LogFormat     string   `enum:"text,json" default:"text" help:"The form of each line of the log: ${enum}."`

	SnapshotThreshold uint64 `hidden:""`
	TrailingLogs      uint64 `hidden:""`
}

// alone reports whether the node needs no other to be a cluster.
func (c *Flags) alone() bool { return len(c.Join) == 0 && c.Expect == 0 }

// Greeter is called when a node that started alone is ready at url.
type Greeter func(ctx context.Context, node *wardrik.Node, dir DataDir, url string) error

// serveOnce opens the node and its listeners, and closes them when it stops.
func (c *Flags) serveOnce(ctx context.Context, cfg wardrik.Config, greet Greeter) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	listener, err := listenHTTP(cfg.HTTP, c.TLSCert, c.TLSKey)
	if err != nil {
		return err
	}
	defer listener.Close()
	metrics, err := c.listenMetrics()
	if err != nil {
		return err
	}
	defer metrics.close()
	cfg.HTTP = listener.Addr().String()
	if cfg.Key, err = c.key(DataDir(cfg.DataDir)); err != nil {
		return err
	}
	stopTracing, err := startTracing(ctx, &cfg)
	if err != nil {
		return err
	}
	defer stopTracing()
	node, err := wardrik.Open(cfg)
	if err != nil {
		return err
	}
	httpFailed, stopHTTP := listener.serve(node.Handler(), cfg.Logger)
	defer stopHTTP()
	defer node.Close()
	metricsFailed, stopMetrics := metrics.serve(node.MetricsHandler(), cfg.Logger)
	defer stopMetrics()

	if awaitReady(ctx, node, cfg.Logger) {
		c.announce(ctx, greet, node, cfg, listener.url(c.Advertise))
	}
	select {
	case <-node.Done():
		return node.Err()
	case err := <-httpFailed:
		return fmt.Errorf("serve HTTP: %w", err)
	case err := <-metricsFailed:
		return fmt.Errorf("serve metrics: %w", err)
	case <-ctx.Done():
		return shutDown(node, cfg.Logger)
	}
}

// config is all of the node's configuration but its key.
func (c *Flags) config(log io.Writer) (cfg wardrik.Config, err error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.LogLevel)); err != nil {
		return cfg, err
	}
	dir, err := c.Dir()
	if err != nil {
		return cfg, err
	}
	cfg = wardrik.Config{
		Name: c.Name, DataDir: string(dir), Advertise: c.Advertise, Join: c.Join, Expect: c.Expect,
		CORSOrigins: c.CORSOrigin, AllowCommands: c.AllowCommands, Getenv: os.Getenv,
		SnapshotThreshold: c.SnapshotThreshold, TrailingLogs: c.TrailingLogs,
		Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level})),
	}
	if c.LogFormat == "json" {
		cfg.Logger = slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{Level: level}))
	}
	if cfg.HTTP, err = c.Address("http", c.HTTP, HTTPPort); err != nil {
		return cfg, err
	}
	if cfg.RPC, err = c.Address("rpc", c.RPC, RPCPort); err != nil {
		return cfg, err
	}
	cfg.Gossip, err = c.Address("gossip", c.Gossip, gossipPort)
	return cfg, err
}

// key is WARDRIK_KEY. A node that starts alone may keep its own.
func (c *Flags) key(dir DataDir) (string, error) {
	if key := os.Getenv("WARDRIK_KEY"); key != "" {
		return key, nil
	}
	if !c.alone() {
		return "", errors.New("--join and --expect need WARDRIK_KEY: set it to the cluster's key, or make one for a new cluster with `wardrikd keygen`")
	}
	return dir.ReadOrCreate(keyFile, func() (string, error) {
		if dir.holdsNode() {
			return "", fmt.Errorf("%s holds a node but not its key: set WARDRIK_KEY to the key that it ran with, or choose another --data", dir)
		}
		return wardrik.NewKey(), nil
	})
}

// awaitReady logs each new reason for a long wait. It reports false if ctx ends or the node fails first.
func awaitReady(ctx context.Context, node *wardrik.Node, logger *slog.Logger) bool {
	for logged := ""; ; {
		round, cancel := context.WithTimeout(ctx, quietWait)
		err := node.WaitReady(round)
		cancel()
		if err == nil || ctx.Err() != nil || node.Err() != nil {
			return err == nil
		}
		if reason := node.Readiness().Reason; reason != logged && reason != "" {
			logger.Info("not ready yet", "reason", reason)
			logged = reason
			tellSystemd(logger, "STATUS=not ready: "+reason)
			if reason == "draining" || reason == "low on disk space" { // it has caught up, and these outlast any wait
				tellSystemd(logger, "READY=1")
			}
		}
	}
}

func (c *Flags) announce(ctx context.Context, greet Greeter, node *wardrik.Node, cfg wardrik.Config, url string) {
	cfg.Logger.Info("ready", "node", node.Readiness().Name, "url", url, "dashboard", url+ui.Path, "gossip",
		node.GossipAddr(), "version", wardrik.Version())
	tellSystemd(cfg.Logger, "READY=1", "STATUS=serving "+url)
	if !c.alone() {
		return
	}
	if err := greet(ctx, node, DataDir(cfg.DataDir), url); err != nil && ctx.Err() == nil {
		cfg.Logger.Warn("there is no root token to show", "error", err)
	}
}

// shutDown fails only if the node cannot close: what a handover leaves, the cluster takes over.
func shutDown(node *wardrik.Node, logger *slog.Logger) error {
	logger.Info("stopping once agents are handed over; a second signal stops at once")
	tellSystemd(logger, "STOPPING=1", "STATUS=handing over agents")
	ctx, cancel := context.WithTimeout(context.Background(), handoverLimit)
	defer cancel()
	if err := node.Shutdown(ctx); err != nil {
		logger.Warn("stopped before every agent was handed over", "error", err)
	}
	return node.Close()
}
