package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// remote is a turn that calls the provider.
var remote = work{definition: `{"model":"openai:bench"}`, content: answer}

// provider stands in for a model's maker. Like the real ones, it streams over TLS and HTTP/2.
type provider struct {
	*httptest.Server
	// env points a node at it.
	env []string
}

// newProvider answers each call with the tokens that speak sends. done is closed if the node hangs up.
func (b *bench) newProvider(speak func(send func(token string), done <-chan struct{})) (*provider, error) {
	return b.serveProvider(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		if reply := instantReply(request); reply != "" {
			_, _ = io.WriteString(w, reply)
			return
		}
		speak(func(token string) {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"%s"}}]}`+"\n\n", token)
			_ = http.NewResponseController(w).Flush()
		}, r.Context().Done())
		fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
}

func (b *bench) serveProvider(handler http.Handler) (*provider, error) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // nodes are killed with calls open
	server.StartTLS()
	certificate := filepath.Join(b.dir, "provider.pem")
	p := &provider{
		server, []string{
			"OPENAI_BASE_URL=" + server.URL + "/v1", "OPENAI_API_KEY=bench", "SSL_CERT_FILE=" + certificate,
		},
	}
	if err := os.WriteFile(certificate,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *provider) close() {
	p.Listener.Close()
	p.CloseClientConnections()
	p.Close()
}
