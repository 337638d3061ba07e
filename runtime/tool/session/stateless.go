package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// StatelessRevision has no handshake: each request says who sends it, and in which revision.
const StatelessRevision = mcp.ProtocolVersion20260728

// The pause before a subscription that has ended is opened again doubles from the first to the second.
const (
	minListenPause = time.Second
	maxListenPause = time.Minute
)

// envelope is what each request has in its _meta, in the stateless revision.
type envelope struct {
	Revision     string              `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	Client       *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo,omitempty"`
	Capabilities *capabilities       `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
}

func (s *Session) stateless() bool { return s.envelope.Revision != "" }

// statelessHTTP reports whether requests are mirrored in headers, and are cancelled by hanging up.
func (s *Session) statelessHTTP() bool {
	_, overHTTP := s.transport.(transport.HTTPConnection)
	return overHTTP && s.stateless()
}

// discover opens the session in the stateless revision.
func (s *Session) discover(ctx context.Context) error {
	s.envelope = envelope{Revision: StatelessRevision, Client: &clientInfo, Capabilities: &capabilities{}}
	if connection, ok := s.transport.(transport.HTTPConnection); ok {
		connection.SetProtocolVersion(StatelessRevision)
	}
	raw, err := s.request(ctx, mcp.MethodServerDiscover, listParams{Meta: s.envelope})
	if err != nil {
		return err
	}
	var peer struct {
		Revisions    []string `json:"supportedVersions"`
		Capabilities struct {
			Tools struct {
				ListChanged bool `json:"listChanged"`
			} `json:"tools"`
		} `json:"capabilities"`
	}
	if len(raw) > MaxListBytes || json.Unmarshal(raw, &peer) != nil {
		return errors.New("the answer did not describe an MCP server")
	}
	if !slices.Contains(peer.Revisions, StatelessRevision) {
		return &PeerError{Message: s.opts.Redact(fmt.Sprint("supportedVersions: ", peer.Revisions))}
	}
	if peer.Capabilities.Tools.ListChanged {
		s.background.Go(s.listen)
	}
	return nil
}

// listen keeps a subscription to changes of the tools open, until the session ends or the peer refuses one.
func (s *Session) listen() {
	params := map[string]any{"_meta": s.envelope, "notifications": map[string]bool{"toolsListChanged": true}}
	for pause := minListenPause; ; pause = min(2*pause, maxListenPause) {
		_, err := s.request(s.life, mcp.MethodSubscriptionsListen, params)
		if _, refused := errors.AsType[*PeerError](err); refused {
			return
		}
		select {
		case <-s.life.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Prepare learns what Call needs to know: which tools take tasks or, over stateless HTTP, which
// arguments a tool wants in headers too.
func (s *Session) Prepare(ctx context.Context) error {
	s.mu.Lock()
	listed := s.taskSupport != nil
	s.mu.Unlock()
	if listed || !s.statelessHTTP() && !s.hasTasks {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.opts.CallTimeout)
	defer cancel()
	_, err := s.Tools(ctx)
	return err
}

// headers mirrors a request for the gateways on its way.
func (s *Session) headers(method mcp.MCPMethod, params any) http.Header {
	if !s.statelessHTTP() {
		return nil
	}
	encoded, _ := json.Marshal(params) // the transport reports params that do not encode
	mirrored := mcp.StandardHeaders(StatelessRevision, method, encoded)
	if call, isCall := params.(callParams); isCall {
		maps.Copy(mirrored, mcp.GenerateParamHeaders(&mcp.Tool{RawInputSchema: s.schemaOf(call.Name)}, encoded))
	}
	if task, isTask := params.(taskParams); isTask {
		mirrored[mcp.HeaderName], _ = mcp.EncodeHeaderValue(task.ID) // so that a gateway finds the server that has it
	}
	header := http.Header{}
	for name, value := range mirrored {
		header.Set(name, value)
	}
	return header
}

// schemaOf returns a tool's schema as last listed, or nil.
func (s *Session) schemaOf(name string) json.RawMessage {
	listed := s.listed.Load()
	if listed == nil {
		return nil
	}
	i := slices.IndexFunc(*listed, func(spec tool.Spec) bool { return spec.Name == s.opts.Source+"/"+name })
	if i < 0 {
		return nil
	}
	return (*listed)[i].Schema
}
