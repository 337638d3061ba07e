package serve

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

func TestSpansGoAsTheStandardVariablesSay(t *testing.T) {
	var posts atomic.Int32
	collector := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if packed, err := gzip.NewReader(r.Body); err == nil {
			body, _ = io.ReadAll(packed)
		}
		switch {
		case r.URL.Path != "/as/given" || r.Header.Get("Authorization") != "Basic a+b=" ||
			!strings.Contains(string(body), "marker"):
			w.WriteHeader(http.StatusBadRequest)
		case posts.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer collector.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"ENDPOINT": collector.URL + "/unused", "TRACES_ENDPOINT": collector.URL + "/as/given", "CERTIFICATE": authority,
		"HEADERS": "tenant=acme, Authorization=Basic%20a+b=,", "COMPRESSION": "gzip",
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, value)
	}
	client, err := newOTLPClient()
	if err != nil {
		t.Fatal(err)
	}
	if err := client.UploadTraces(t.Context(), []*tracepb.ResourceSpans{{SchemaUrl: "marker"}}); err != nil ||
		posts.Load() != 2 {
		t.Errorf("got %v after %d posts, want success on the second", err, posts.Load())
	}
	if err := client.UploadTraces(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "400") {
		t.Errorf("a refusal gave %v", err)
	}
}

func TestAWrongOTLPVariableIsNamed(t *testing.T) {
	for _, name := range []string{"PROTOCOL", "ENDPOINT", "TIMEOUT", "HEADERS", "COMPRESSION", "CERTIFICATE",
		"CLIENT_CERTIFICATE"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_"+name, "wrong")
			if _, err := newOTLPClient(); err == nil || !strings.Contains(err.Error(), "OTLP_"+name+" takes") {
				t.Errorf("got %v", err)
			}
		})
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestABusyCollectorIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	for asked, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sat, 01 Jan 2000 00:00:20 GMT": 20 * time.Second, // synctest's clock starts that day
		"": time.Second, "0": time.Second, "soon": time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			began, statuses := time.Now(), []int{http.StatusTooManyRequests, http.StatusOK}
			collector := roundTripFunc(func(*http.Request) (*http.Response, error) {
				status := statuses[0]
				statuses = statuses[1:]
				return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {asked}}}, nil
			})
			client := otlpClient{
				url: "http://127.0.0.1", header: http.Header{}, http: &http.Client{Transport: collector},
			}
			if err := client.UploadTraces(t.Context(), nil); err != nil || time.Since(began) != want {
				t.Errorf("Retry-After %q: got %v after %v, want success after %v", asked, err, time.Since(began), want)
			}
		})
	}
}
