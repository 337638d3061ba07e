package serve

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/net/netutil"
)

// limitConnections bounds a server's connections. Near the bound it keeps none that is idle,
// so that those cannot shut out a client who has something to ask.
func limitConnections(server *http.Server, l net.Listener, limit int) net.Listener {
	counted := &countingListener{Listener: l}
	var mu sync.Mutex
	crowded := false
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateActive || state == http.StateIdle {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if open := int(counted.open.Load()); crowded && open < limit*3/4 || !crowded && open >= limit*15/16 {
			crowded = !crowded
			server.SetKeepAlivesEnabled(!crowded)
		}
	}
	return netutil.LimitListener(counted, limit)
}

// countingListener counts open connections. The server cannot: it loses sight of one that becomes a worker's socket.
type countingListener struct {
	net.Listener
	open atomic.Int64
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return &countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
