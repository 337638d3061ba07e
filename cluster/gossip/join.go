package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// DefaultPort is assumed for a seed that names none.
const DefaultPort = 4749

var (
	errOtherCluster  = errors.New("belongs to another cluster")
	errUnknownFormat = errors.New("gossips in an unknown format")
)

// An Answer is what came of contacting one address.
type Answer int

// The answers.
const (
	Silent Answer = iota
	Joined
	Self
	WrongKey
	OtherCluster
	UnknownFormat
)

// SplitSeed reads HOST or HOST:PORT.
func SplitSeed(seed string) (host string, port uint16, err error) {
	if _, err := netip.ParseAddr(seed); err == nil || seed != "" && !strings.Contains(seed, ":") {
		return seed, DefaultPort, nil
	}
	host, digits, err := net.SplitHostPort(seed)
	number, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || host == "" || number == 0 {
		return "", 0, fmt.Errorf("%q is not HOST:PORT", seed)
	}
	return host, uint16(number), nil
}

// Resolve returns a host's addresses. If some are of the same family as like, it returns only those.
func Resolve(ctx context.Context, host string, like netip.Addr) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	all, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var alike []netip.Addr
	for i := range all {
		all[i] = all[i].Unmap()
		if all[i].Is4() == like.Is4() {
			alike = append(alike, all[i])
		}
	}
	if len(alike) > 0 {
		return alike, nil
	}
	return all, err
}

// Join exchanges state with every address of every seed at once, and returns each address's answer.
// A name that does not resolve counts as one silent address.
func (p *Pool) Join(ctx context.Context, seeds []string) map[string]Answer {
	var wg sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]Answer{}
	record := func(addr string, a Answer) {
		mu.Lock()
		defer mu.Unlock()
		answers[addr] = a
	}
	for _, seed := range seeds {
		wg.Go(func() {
			addrs := p.resolve(ctx, seed)
			if len(addrs) == 0 {
				record(seed, Silent)
			}
			for _, addr := range addrs {
				wg.Go(func() { record(addr.String(), p.join(addr)) })
			}
		})
	}
	wg.Wait()
	return answers
}

func (p *Pool) resolve(ctx context.Context, seed string) []netip.AddrPort {
	host, port, err := SplitSeed(seed)
	if err != nil {
		return nil
	}
	ips, _ := Resolve(ctx, host, p.addr.Addr()) // a name may appear later, as a container's does
	var addrs []netip.AddrPort
	for _, ip := range ips {
		addrs = append(addrs, netip.AddrPortFrom(ip, port))
	}
	return addrs
}

func (p *Pool) join(addr netip.AddrPort) Answer {
	if p.isSelf(addr) {
		return Self
	}
	_, err := p.list.Join([]string{addr.String()})
	if err == nil {
		return Joined
	}
	// memberlist keeps only the text of a cause.
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "no installed keys could decrypt"):
		return WrongKey
	case strings.Contains(text, errOtherCluster.Error()):
		return OtherCluster
	case strings.Contains(text, errUnknownFormat.Error()):
		return UnknownFormat
	}
	return Silent
}

func (p *Pool) isSelf(addr netip.AddrPort) bool {
	ip := addr.Addr()
	return addr.Port() == p.addr.Port() &&
		(ip == p.addr.Addr() || ip == p.bind || p.bind.IsUnspecified() && IsLocal(ip))
}

// IsLocal reports whether ip belongs to this machine.
func IsLocal(ip netip.Addr) bool { return ip.IsLoopback() || slices.Contains(LocalAddrs(), ip) }

// LocalAddrs returns the addresses of this machine's interfaces.
func LocalAddrs() []netip.Addr {
	networks, _ := net.InterfaceAddrs() // none is as good an answer as an error
	var addrs []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs
}
