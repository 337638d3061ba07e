package serve

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
)

const (
	HTTPPort   = "4747"
	RPCPort    = "4748"
	gossipPort = "4749"
)

// BindFlag is the flag of every command that has to know where a node listens.
type BindFlag struct {
	Bind string `placeholder:"IP" help:"The address of each listener that names none of its own (default: 127.0.0.1)."`
}

// Address completes the value of a listener's flag with --bind and the listener's usual port.
func (f BindFlag) Address(flag, value, usualPort string) (string, error) {
	if _, err := netip.ParseAddr(f.Bind); err != nil && f.Bind != "" {
		return "", fmt.Errorf("--bind takes an IP address with no port, such as 10.0.0.1, not %q", f.Bind)
	}
	if value == "" {
		return net.JoinHostPort(cmp.Or(f.Bind, "127.0.0.1"), usualPort), nil
	}
	host, port, err := net.SplitHostPort(value)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("--%s takes HOST:PORT, such as 127.0.0.1:%s, not %q", flag, usualPort, value)
	}
	return net.JoinHostPort(cmp.Or(host, f.Bind), port), nil
}
