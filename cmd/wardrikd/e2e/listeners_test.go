package e2e

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector takes OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	spans []*tracepb.Span
	raw   []byte
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var data tracepb.TracesData // the same bytes as an export request
	body, err := io.ReadAll(r.Body)
	if errors.Join(err, proto.Unmarshal(body, &data)) != nil || r.URL.Path != "/v1/traces" ||
		r.Header.Get("Tenant") != "acme" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

// trace has a line for each stretch of a run, with its outcome, and under it one for each call.
func (c *collector) trace(run string) (outline string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var describe func(parent []byte, indent string)
	describe = func(parent []byte, indent string) {
		for _, span := range c.spans {
			if hex.EncodeToString(span.TraceId) != run || !bytes.Equal(span.ParentSpanId, parent) {
				continue
			}
			outline += indent + span.Name
			for _, attribute := range span.Attributes {
				if attribute.Key == "wardrik.outcome" || attribute.Key == "error.type" {
					outline += " " + attribute.Value.GetStringValue()
				}
			}
			outline += "\n"
			describe(span.SpanId, indent+"  ")
		}
	}
	describe(nil, "")
	return outline
}

// listenAsSystemd returns the variable that names its socket, and a function that waits for an assignment.
func listenAsSystemd(t *testing.T) (variable string, hear func(string)) {
	dir, err := os.MkdirTemp("", "notify") // a test's own is too long for a socket's name
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	return "NOTIFY_SOCKET=" + socket.LocalAddr().String(), func(want string) {
		t.Helper()
		check(t, socket.SetReadDeadline(time.Now().Add(patience)))
		for datagram := make([]byte, 4096); ; {
			size, _, err := socket.ReadFrom(datagram)
			check(t, err)
			if strings.Contains(string(datagram[:size]), want) {
				return
			}
		}
	}
}
