package serve

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestIdleConnectionsShutNobodyOut(t *testing.T) {
	const limit, sockets = 16, 4
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/socket" {
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		}
	}))
	server.Listener = limitConnections(server.Config, server.Listener, limit)
	server.Start()
	defer server.Close()

	var first net.Conn
	for i := range 3 * limit {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		path := "/"
		if i < sockets {
			path = "/socket"
		}
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: node\r\n\r\n", path)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("connection %d: %v", i+1, err)
		}
		response.Body.Close()
		if i == sockets {
			first = conn
		}
	}
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading the oldest idle connection gives %v, want its end", err)
	}
}
