package gossip

import (
	"context"
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// transport ends memberlist's outgoing connections with the pool, so that closing never waits on a silent peer.
type transport struct {
	*memberlist.NetTransport
	ctx context.Context
}

func listen(ctx context.Context, bind netip.AddrPort, logger *log.Logger) (transport, error) {
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger,
	}
	t, err := memberlist.NewNetTransport(config)
	// A port that the system picked for TCP may be taken for UDP.
	for tries := 1; err != nil && bind.Port() == 0 && tries < 10; tries++ {
		t, err = memberlist.NewNetTransport(config)
	}
	return transport{t, ctx}, err
}

func (t transport) DialAddressTimeout(a memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.ctx, "tcp", a.Addr)
	if err != nil {
		return nil, err
	}
	return boundConn{conn, context.AfterFunc(t.ctx, func() { conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
