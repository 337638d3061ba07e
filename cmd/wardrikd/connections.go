package main

import (
	"net"
	"net/http"
	"sync"

	"golang.org/x/net/netutil"
)

// limitConnections bounds a server's connections. Near the bound it keeps none that is idle,
// so that those cannot shut out a client who has something to ask.
func limitConnections(server *http.Server, l net.Listener, limit int) net.Listener {
	var mu sync.Mutex
	open, crowded := 0, false
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateActive || state == http.StateIdle {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if state == http.StateNew {
			open++
		} else {
			open--
		}
		if crowded && open < limit*3/4 || !crowded && open >= limit*15/16 {
			crowded = !crowded
			server.SetKeepAlivesEnabled(!crowded)
		}
	}
	return netutil.LimitListener(l, limit)
}
