// Package gossip finds nodes and their current addresses, on memberlist. All that it says is a hint: membership and
// liveness are decided elsewhere.
//
// It is internal to Wardrik and may change in any release.
package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

const cardFormat = 1

// A Card is what a process tells the others about itself.
type Card struct {
	Format  int    `json:"f"`
	ID      string `json:"id"`
	Boot    string `json:"boot"`
	Starts  uint64 `json:"starts"` // orders the processes of one ID
	Name    string `json:"name"`
	Started int64  `json:"started"` // Unix milliseconds; decides which of two new nodes keeps a name
	RPC     string `json:"rpc"`
	Cluster string `json:"cluster,omitempty"`
	Former  string `json:"former,omitempty"` // the cluster that it was recovered from
	Expect  int    `json:"expect,omitempty"`
	// the highest capability level that it supports; the first release gives none
	Level int `json:"level,omitempty"`
}

// Config describes the local node.
type Config struct {
	Card      Card
	Keys      keyring.Keyring
	Bind      netip.AddrPort // port 0 picks one
	Advertise netip.Addr
	Logger    *slog.Logger
}

// A Pool is this node's view of the gossip.
type Pool struct {
	list   *memberlist.Memberlist
	addr   netip.AddrPort
	bind   netip.Addr
	logger *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc

	// memberlist's callbacks run under its own lock, so they only copy into these fields.
	mu    sync.Mutex
	self  Card
	cards map[string]Card
	heir  string
}

// Open listens and answers, but contacts nobody until Join.
func Open(cfg Config) (*Pool, error) {
	p := &Pool{self: cfg.Card, cards: map[string]Card{}, bind: cfg.Bind.Addr(), logger: cfg.Logger}
	p.self.Format = cardFormat
	var secrets [][]byte
	for _, key := range cfg.Keys.Derive("gossip") {
		secrets = append(secrets, key.Secret[:])
	}
	ring, err := memberlist.NewKeyring(secrets, secrets[0])
	if err != nil {
		return nil, fmt.Errorf("gossip keys: %w", err)
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	logger := log.New(logWriter{p}, "", 0)
	transport, err := listen(p.ctx, cfg.Bind, logger)
	if err != nil {
		p.cancel()
		return nil, err
	}
	p.addr = netip.AddrPortFrom(cfg.Advertise, uint16(transport.GetAutoBindPort()))

	c := memberlist.DefaultLANConfig()
	// Each process has a name of its own, because memberlist refuses a known name at a new address.
	c.Name = cfg.Card.ID + "." + cfg.Card.Boot
	c.Transport, c.Keyring, c.Logger = transport, ring, logger
	c.AdvertiseAddr, c.AdvertisePort = p.addr.Addr().String(), int(p.addr.Port())
	c.TCPTimeout, c.GossipInterval = 3*time.Second, 500*time.Millisecond
	c.EnableCompression = false
	d := delegate{p}
	c.Delegate, c.Events, c.Alive, c.Merge = d, d, d, d
	p.list, err = memberlist.Create(c)
	if err != nil {
		p.cancel()
		return nil, errors.Join(fmt.Errorf("start gossip: %w", err), transport.Shutdown())
	}
	return p, nil
}

// Addr is where others reach this node's gossip.
func (p *Pool) Addr() string { return p.addr.String() }

// Peers returns the newest card of each other node that seems alive, in order of ID.
func (p *Pool) Peers() []Card {
	p.mu.Lock()
	defer p.mu.Unlock()
	newest := map[string]Card{}
	for _, c := range p.cards {
		if c.ID != p.self.ID && c.Starts >= newest[c.ID].Starts {
			newest[c.ID] = c
		}
	}
	return slices.SortedFunc(maps.Values(newest), func(a, b Card) int { return strings.Compare(a.ID, b.ID) })
}

// SetCluster announces the cluster that this node now belongs to. From then on it ignores nodes of any other.
func (p *Pool) SetCluster(id string) {
	p.mu.Lock()
	p.self.Cluster = id
	p.mu.Unlock()
	_ = p.list.UpdateNode(time.Nanosecond) // the update is queued; the error only says that it has not spread yet
}

// Heir names a node, met since the last call, that was recovered from this node's cluster. It is usually empty.
func (p *Pool) Heir() (name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name, p.heir = p.heir, ""
	return name
}

// Close stops gossiping. Stopping is not leaving, so it announces nothing.
func (p *Pool) Close() error {
	p.cancel()
	return p.list.Shutdown()
}

// logWriter sends memberlist's lines to the debug level: a failure that matters shows on the node channel too.
type logWriter struct{ *Pool }

func (w logWriter) Write(line []byte) (int, error) {
	if w.ctx.Err() == nil {
		w.logger.Debug("gossip", "detail", strings.TrimSpace(string(line)))
	}
	return len(line), nil
}

// delegate is the pool as memberlist calls it.
type delegate struct{ *Pool }

func (d delegate) card() Card {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.self
}

func (d delegate) NodeMeta(int) []byte {
	meta, _ := json.Marshal(d.card()) // plain fields always encode
	return meta
}

func (d delegate) NotifyAlive(n *memberlist.Node) error {
	c, err := readCard(n)
	if ours := d.card().Cluster; err == nil && ours != "" && c.Cluster != "" && c.Cluster != ours {
		if c.Former == ours {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.heir = c.Name
		}
		return errOtherCluster
	}
	return err
}

// NotifyMerge refuses a pool that has nodes of another cluster and none of this one.
func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	var verdict error
	for _, n := range nodes {
		if err := d.NotifyAlive(n); err != nil {
			verdict = err
		} else if c, _ := readCard(n); c.Cluster != "" && c.ID != d.card().ID {
			return nil
		}
	}
	return verdict
}

func (d delegate) NotifyJoin(n *memberlist.Node) {
	if c, err := readCard(n); err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.cards[n.Name] = c
	}
}

func (d delegate) NotifyUpdate(n *memberlist.Node) { d.NotifyJoin(n) }

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.cards, n.Name)
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func readCard(n *memberlist.Node) (Card, error) {
	var c Card
	if json.Unmarshal(n.Meta, &c) != nil || c.Format != cardFormat {
		return c, errUnknownFormat
	}
	return c, nil
}
