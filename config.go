package wardrik

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
)

// Config describes a node. DataDir and Key are required; with nothing else, the
// node is a cluster of one on loopback. Errors name a field by its flag of
// wardrikd serve, such as --join, and Key as WARDRIK_KEY.
type Config struct {
	// DataDir holds all of the node's state. It is created if need be.
	DataDir string
	// Key is the cluster's one secret, from [NewKey]. In a comma-separated list, the first seals and any opens.
	Key string
	// Name is the node's name in its cluster: the host's, unless set.
	Name string

	// RPC is where other nodes connect: 127.0.0.1:4748, unless set. Port 0 picks a free one.
	RPC string
	// Gossip is where gossip listens, on TCP and UDP: 127.0.0.1:4749, unless set. Port 0 picks a free one.
	Gossip string
	// Advertise is the host by which other nodes reach this one, behind a wildcard address or NAT.
	Advertise string
	// Join lists gossip addresses of the cluster's nodes, as HOST:PORT. This node's may be among them.
	Join []string
	// Expect is how many nodes meet to form a new cluster. With Join and no Expect, the node only ever joins one.
	Expect int

	// HTTP is the address at which you serve [Node.Handler]. It is only shown in the list of nodes.
	HTTP string
	// Authenticator, if set, replaces bearer tokens on this node's Handler.
	Authenticator Authenticator
	// CORSOrigins lists the origins whose pages may call Handler, such as https://app.example.com, or "*".
	CORSOrigins []string

	// AllowCommands lets this node run the MCP servers that Settings gives as commands.
	AllowCommands bool
	// Getenv reads the model providers' variables, such as ANTHROPIC_API_KEY: [os.Getenv], unless set.
	Getenv func(name string) string
	// Logger takes the node's log, which is discarded unless it is set.
	Logger *slog.Logger
	// TracerProvider takes the spans of runs, model calls and tool calls. None is made unless it is set.
	TracerProvider trace.TracerProvider

	// SnapshotThreshold and TrailingLogs are the Raft entries between snapshots, and
	// those kept behind one. Leave them zero, except to force snapshots in a test.
	SnapshotThreshold, TrailingLogs uint64
}

// NewKey returns a new random value for [Config.Key].
func NewKey() string { return keyring.Generate() }

// complete fills in the defaults, and checks what the cluster does not.
func (c *Config) complete() (err error) {
	if c.Name == "" {
		if c.Name, err = os.Hostname(); err != nil {
			return fmt.Errorf("the host has no name (%w): set --name", err)
		}
	}
	c.RPC, c.Gossip = cmp.Or(c.RPC, "127.0.0.1:4748"), cmp.Or(c.Gossip, "127.0.0.1:4749")
	c.Join, c.CORSOrigins = slices.Clone(c.Join), slices.Clone(c.CORSOrigins)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Getenv == nil {
		c.Getenv = os.Getenv
	}
	for _, origin := range c.CORSOrigins {
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || u.Host == "" || !strings.EqualFold(u.Scheme+"://"+u.Host, strings.TrimSuffix(origin, "/"))) {
			return fmt.Errorf("--cors-origin takes * or an origin such as https://app.example.com, not %q", origin)
		}
	}
	return nil
}

func (c *Config) cluster(keys keyring.Keyring) cluster.Config {
	return cluster.Config{
		Name: c.Name, Dir: c.DataDir, Keys: keys, Logger: c.Logger, Version: Version(),
		RPCAddr: c.RPC, GossipAddr: c.Gossip, HTTPAddr: c.HTTP, Advertise: c.Advertise, Join: c.Join, Expect: c.Expect,
		Tuning: cluster.Tuning{SnapshotThreshold: c.SnapshotThreshold, TrailingLogs: c.TrailingLogs},
	}
}
