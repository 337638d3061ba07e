package oauth

import (
	"net/netip"
	"testing"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for address, want := range map[string]bool{
		"203.0.113.7": true, "2001:db8::1": true, "64:ff9b::203.0.113.7": true,
		"127.0.0.1": false, "0.0.0.0": false, "10.1.2.3": false, "169.254.1.1": false, "100.64.0.1": false,
		"::1": false, "::ffff:192.168.0.1": false, "fd00::1": false, "fe80::1%eth0": false, "64:ff9b::10.1.2.3": false,
	} {
		if got := isPublic(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
