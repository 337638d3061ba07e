package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/gossip"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// Config describes one node.
type Config struct {
	Name string
	Dir  string
	Keys keyring.Keyring

	RPCAddr, GossipAddr string // HOST:PORT to listen on; port 0 picks one
	Advertise           string // the host by which others reach this node, if it is not the one listened on
	HTTPAddr, Version   string // only reported

	Join   []string // gossip addresses of other nodes, and perhaps of this one
	Expect int      // how many new nodes form a cluster; 0 with Join only ever joins one

	Logger *slog.Logger
	Tuning Tuning
}

// Tuning is for tests. The zero value gives the defaults.
type Tuning struct {
	SnapshotThreshold uint64           // entries between snapshots
	TrailingLogs      uint64           // entries kept behind a snapshot
	MinFreeDisk       uint64           // bytes below which the node is low on disk
	ReplaceAfter      time.Duration    // silence after which a voter's vote may go to another member
	ScrubInterval     time.Duration    // between scrubs of the files, and between comparisons of the state
	Dial              channel.DialFunc // opens every connection of the node channel
	Now               func() time.Time // replaces the clock by which a leader stamps entries
	MaxLevel          capability.Level // has the node pass for a build that supports no higher level
}

const (
	defaultMinFreeDisk  = 512 << 20
	defaultReplaceAfter = 10 * time.Second
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}$`)

func (c *Config) normalize() error {
	switch {
	case !validName.MatchString(c.Name):
		return fmt.Errorf(
			"%q cannot name a node: give --name up to 128 letters, digits, dots, hyphens and underscores", c.Name)
	case c.Dir == "":
		return errors.New("no data directory was given: set --data")
	case len(c.Keys.IDs()) == 0:
		return errors.New("no key was given: set WARDRIK_KEY")
	case c.Expect < 0:
		return errors.New("--expect cannot be negative")
	}
	for _, seed := range c.Join {
		if _, _, err := gossip.SplitSeed(seed); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Tuning.MinFreeDisk = cmp.Or(c.Tuning.MinFreeDisk, defaultMinFreeDisk)
	c.Tuning.ScrubInterval = cmp.Or(c.Tuning.ScrubInterval, scrubInterval())
	c.Tuning.MaxLevel = cmp.Or(c.Tuning.MaxLevel, capability.Newest)
	c.Tuning.ReplaceAfter = cmp.Or(c.Tuning.ReplaceAfter, defaultReplaceAfter)
	return nil
}

// An address is where a listener binds, and the IP by which other nodes reach it.
type address struct {
	bind       netip.AddrPort
	advertised netip.Addr
}

func (c *Config) address(flag, listen string) (address, error) {
	host, digits, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return address{}, fmt.Errorf("%s: %q is not HOST:PORT", flag, listen)
	}
	ip, err := resolveOne(cmp.Or(host, "0.0.0.0"))
	if err != nil {
		return address{}, fmt.Errorf("%s: %w", flag, err)
	}
	a := address{bind: netip.AddrPortFrom(ip, uint16(port)), advertised: ip}
	if c.Advertise != "" {
		a.advertised, err = resolveOne(c.Advertise)
		if err != nil {
			return address{}, fmt.Errorf("--advertise takes a host with no port: %w", err)
		}
	}
	if a.advertised.IsUnspecified() {
		a.advertised, err = onlyAddress()
		if err != nil {
			return address{}, err
		}
	}
	return a, c.checkReachable(a.advertised)
}

func resolveOne(host string) (netip.Addr, error) {
	ips, err := gossip.Resolve(context.Background(), host, netip.IPv4Unspecified())
	if err != nil {
		return netip.Addr{}, err
	}
	return ips[0], nil
}

// onlyAddress is what a node on a wildcard advertises when there is no choice to make.
func onlyAddress() (netip.Addr, error) {
	ips := slices.DeleteFunc(gossip.LocalAddrs(), func(ip netip.Addr) bool {
		return !ip.Is4() || !ip.IsGlobalUnicast()
	})
	switch len(ips) {
	case 0:
		return netip.MustParseAddr("127.0.0.1"), nil
	case 1:
		return ips[0], nil
	}
	return netip.Addr{}, fmt.Errorf(
		"this machine has several addresses %v: give --advertise the one by which other nodes reach it", ips)
}

func (c *Config) checkReachable(advertised netip.Addr) error {
	if !advertised.IsLoopback() {
		return nil
	}
	for _, seed := range c.Join {
		host, _, _ := gossip.SplitSeed(seed)
		if ip, err := resolveOne(host); err == nil && !gossip.IsLocal(ip) {
			return fmt.Errorf(
				"%s is another machine, which cannot reach this node at %s: give --bind this machine's address, or use --advertise", seed, advertised)
		}
	}
	return nil
}

// reportedHTTP replaces a wildcard, which means nothing to a reader elsewhere.
func (c *Config) reportedHTTP(advertised netip.Addr) string {
	host, port, err := net.SplitHostPort(c.HTTPAddr)
	if ip, _ := netip.ParseAddr(host); err != nil || host != "" && !ip.IsUnspecified() {
		return c.HTTPAddr
	}
	return net.JoinHostPort(cmp.Or(c.Advertise, advertised.String()), port)
}
