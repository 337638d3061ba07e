package oauth

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

var errInternal = errors.New("its address is internal; if you trust it, give the issuer in Settings")

// internalRanges are those that netip takes for public, though they lead into a private network.
var internalRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(internalRanges, func(internal netip.Prefix) bool { return internal.Contains(address) })
}

// publicOnly carries requests to addresses that a server chose. They reach the
// server's own host, which Settings vouches for, and otherwise only the public internet.
type publicOnly struct{ serverHost string }

func (p publicOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := newTransport()
	proxy, err := transport.Proxy(request)
	switch {
	case err != nil:
		return nil, err
	case strings.EqualFold(request.URL.Hostname(), p.serverHost):
	case proxy != nil:
		// The proxy dials, so the name is all that can be judged. It may be one that only the proxy can resolve.
		addresses, _ := net.DefaultResolver.LookupNetIP(request.Context(), "ip", request.URL.Hostname())
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isPublic(address) }) {
			return nil, errInternal
		}
	default:
		transport.DialContext = (&net.Dialer{Control: refuseInternal}).DialContext
	}
	return transport.RoundTrip(request)
}

// refuseInternal judges the very address that is dialled, so a name cannot change its meaning after the check.
func refuseInternal(_, address string, _ syscall.RawConn) error {
	if dialled, err := netip.ParseAddrPort(address); err != nil || !isPublic(dialled.Addr()) {
		return errInternal
	}
	return nil
}
