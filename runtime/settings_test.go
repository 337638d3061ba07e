package runtime_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// amend lays JSON over the Settings.
func (s *shop) amend(patch string) {
	s.t.Helper()
	s.configure(func(document *protocol.Settings) { s.ok(json.Unmarshal([]byte(patch), document)) })
}

// keySentTo has the agent answer a message, and returns the key that the provider got.
func (s *shop) keySentTo(fake *modeltest.Server) string {
	s.t.Helper()
	s.send("hello")
	s.completes("hello")
	requests := fake.Requests()
	return requests[len(requests)-1].Key
}

func TestSettingsChangeWithoutARestart(t *testing.T) {
	maker := modeltest.New(t, modeltest.Echo)
	m := openMall(t, 1, runtimetest.Options{Env: maker.Env()})
	m.runInBothFormats("an endpoint gets its own key and no other", func(s *shop) {
		s.provide(modeltest.Echo)
		s.define(`{}`)
		s.ok(s.root().PutSecret(s.ctx, s.org, strings.ToUpper(string(s.api))+"_API_KEY", "the maker's"))
		s.equal("the key of an endpoint that names none", s.keySentTo(s.fake), "")

		name := "KEY_OF_" + s.org
		s.configure(func(document *protocol.Settings) {
			document.Endpoints[s.org] = protocol.Endpoint{API: string(s.api), BaseURL: s.fake.BaseURL(s.api), Key: "${" + name + "}"}
		})
		s.ok(s.root().PutSecret(s.ctx, s.org, name, "the-orgs"))
		s.send("hello")
		s.ends(protocol.RunFailed, "the deployment has no secret "+name)
		for _, key := range []string{"first", "second"} {
			s.ok(s.root().PutSecret(s.ctx, "", name, key+"\n"))
			s.equal("the key", s.keySentTo(s.fake), key)
		}
	})
	m.run("an endpoint serves only its resources", func(s *shop) {
		s.provide(modeltest.Echo)
		s.define(`{}`)
		s.amend(`{"endpoints": {"` + s.org + `": {"api": "openai", "base_url": "` + s.fake.BaseURL(modeltest.OpenAI) + `", "resources": ["other/*"]}}}`)
		s.send("hello")
		s.ends(protocol.RunFailed, "no provider")
		s.refused(s.tryDefine(`{}`), protocol.InvalidRequest, "model")
		s.equal("model calls", len(s.fake.Requests()), 0)
	})
	m.run("a maker's key is the owner's, the org's, the deployment's, or the node's", func(s *shop) {
		s.target.Agent, s.model = protocol.AgentID(s.org+"/@maria/notes"), "openai:gpt-4o"
		s.define(`{}`)
		owners := []string{s.org + "/@maria", s.org, protocol.Deployment}
		for _, owner := range append(owners, s.org+"/@ivan") {
			s.ok(s.root().PutSecret(s.ctx, owner, "OPENAI_API_KEY", "of:"+owner))
		}
		for _, owner := range owners {
			s.holds(fmt.Sprint(must.Get(s.root().Secrets(s.ctx, owner))(s.t)), "OPENAI_API_KEY")
			s.equal("the key", s.keySentTo(maker), "of:"+owner)
			s.ok(s.root().DeleteSecret(s.ctx, owner, "OPENAI_API_KEY"))
		}
		s.equal("the key", s.keySentTo(maker), modeltest.DefaultKey)
	})
	m.run("the default model and its price", func(s *shop) {
		s.provide(costing100(modeltest.Echo))
		s.refused(s.tryDefine(`{"model": ""}`), protocol.InvalidRequest, "model: is required")
		s.amend(`{"defaults": {"model": "` + s.model + `"}, "prices": {"` + s.model + `": {"input": 2, "output": 10}}}`)
		s.define(`{"model": ""}`)
		s.keySentTo(s.fake)
		s.equal("the cost", *s.logged(protocol.EventMessageCompleted)[0].Cost, protocol.Cost{MicroUSD: 90*2 + 10*10, Source: "settings"})
		s.amend(`{"defaults": {"model": "test:echo"}}`)
		s.keySentTo(s.fake)
		s.equal("calls of the old default", len(s.fake.Requests()), 1)
		s.configure(func(document *protocol.Settings) { document.Defaults.Model = "" })
	})
	m.run("a named policy is followed as it changes, and never as absent", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.refused(s.tryDefine(`{"policy": "house"}`), protocol.InvalidRequest, `no policy named "house"`)
		s.amend(`{"policies": {"house": {"allow": ["*"]}}}`)
		s.define(`{"policy": "house"}`)
		s.send(refundOf("A1"))
		s.completes("A1")
		s.amend(`{"policies": {"house": {"deny": {"*": "closed today"}}}}`)
		s.send(refundOf("A2"))
		s.completes("closed today")
		s.configure(func(document *protocol.Settings) { delete(document.Policies, "house") })
		s.send(refundOf("A3"))
		s.ends(protocol.RunFailed, "house")
		s.ran("refund")
	})
	m.run("an imposed policy beats the agent's own, and its deny is checked at each call", func(s *shop) {
		s.amend(`{"policies": {"careful": {"ask": ["*"]}}, "imposed": [
			{"policy": "careful", "resources": ["` + s.org + `/*"]}, {"policy": {"deny": ["*"]}, "resources": ["other/*"]}]}`)
		asked := s.parkOnRefund(allowEverything)
		s.amend(`{"policies": {"careful": {"deny": {"workers/refund": "refunds are frozen"}}}}`)
		s.approve(asked)
		s.completes("refunds are frozen", "It did not run.")
		s.ran("")
	})
	m.run("a bad document, or one from an old version, changes nothing", func(s *shop) {
		before, version, err := s.root().Settings(s.ctx)
		s.ok(err)
		var bad protocol.Settings
		s.ok(json.Unmarshal([]byte(`{"defaults": {"model": "test:echo"}, "endpoints": {"x": {"api": "soap", "base_url": "http://127.0.0.1", "key": "sk-plain"}},
			"policies": {"p": {"budget": {}}}, "imposed": [{"policy": "none"}], "servers": {"s": {}}}`), &bad))
		_, err = s.root().PutSettings(s.ctx, bad, "")
		s.refused(err, protocol.InvalidRequest, "endpoints.x.api", "endpoints.x.key", "policies.p.budget", "imposed[0].policy", "servers.s")
		s.equal("it quotes the key", strings.Contains(err.Error(), "sk-plain"), false)

		newer := must.Get(s.root().PutSettings(s.ctx, before, version))(s.t)
		_, err = s.root().PutSettings(s.ctx, protocol.Settings{}, version)
		s.refused(err, protocol.Conflict)
		after, version, err := s.root().Settings(s.ctx)
		s.equal("Settings", []any{string(must.Get(json.Marshal(after))(s.t)), version, err}, []any{string(must.Get(json.Marshal(before))(s.t)), newer, nil})
	})
}

func TestASecretIsNowhereInPlain(t *testing.T) {
	const secret = "Qm7vXz2Lp9Rt4Kw8"
	fake := modeltest.New(t, modeltest.Echo, modeltest.WithKey("another")) // its refusal quotes the key
	m := openMall(t, 1, runtimetest.Options{Env: fake.Env()})
	s := m.shop(t, "")
	s.ok(s.root().PutSecret(s.ctx, "", "OPENAI_API_KEY", secret))
	s.define(`{"model": "openai:gpt-4o"}`)
	s.send("a plain message")
	failed := s.ends(protocol.RunFailed, "unauthorized", "OPENAI_API_KEY")
	s.equal("the key that was sent", fake.Await(1).Key, secret)

	written := must.Get(json.Marshal([]any{failed, s.log(), must.Get(s.root().Audit(s.ctx, protocol.EventQuery{}))(t), must.Get(s.root().Secrets(s.ctx, ""))(t)}))(t)
	s.equal("an answer has it", bytes.Contains(written, []byte(secret)), false)

	// Compression can hide a text from a search of the files, but every row is written by an entry of Raft's log.
	m.Stop(m.Nodes[0])
	written = bytes.Join(clustertest.ReadLog(t, m.Nodes[0].Config.Dir), nil)
	s.ok(filepath.WalkDir(m.Nodes[0].Config.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written = append(written, must.Get(os.ReadFile(path))(t)...)
		}
		return err
	}))
	s.equal("the disk has the message, and the secret",
		[]bool{bytes.Contains(written, []byte("a plain message")), bytes.Contains(written, []byte(secret))}, []bool{true, false})
}

// docsServer is an MCP server over HTTP that wants a key, and can forget its sessions.
type docsServer struct {
	forgets, edits atomic.Int32
}

func (s *shop) serveDocs(key string) *docsServer {
	docs, tools := &docsServer{}, mcpserver.NewMCPServer("docs", "1")
	tools.AddTool(mcp.NewTool("search", mcp.WithReadOnlyHintAnnotation(true)), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("a page"), nil
	})
	tools.AddTool(mcp.NewTool("edit"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		docs.edits.Add(1)
		return mcp.NewToolResultText("edited"), nil
	})
	handler := mcpserver.NewStreamableHTTPServer(tools)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case r.Header.Get("Mcp-Session-Id") != "" && docs.forgets.CompareAndSwap(1, 0):
			w.WriteHeader(http.StatusNotFound)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(web.Close)
	s.ok(s.root().PutSecret(s.ctx, "", "DOCS_KEY", key))
	s.configure(func(document *protocol.Settings) {
		document.Servers["docs"] = protocol.Server{URL: web.URL, Headers: map[string]string{"Authorization": "Bearer ${DOCS_KEY}"}}
	})
	return docs
}

func (s *shop) changeDocs(change func(*protocol.Server)) {
	s.configure(func(document *protocol.Settings) {
		server := document.Servers["docs"]
		change(&server)
		document.Servers["docs"] = server
	})
}

func TestAgentsUseMCPServers(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	const allowsDocs = `{"tools": ["docs/*"], "policy": {"allow": ["docs/*"]}}`
	m.run("results are outside content", func(s *shop) {
		docs := s.serveDocs("key-one")
		s.ok(s.tryDefine(allowsDocs)) // so the run itself has to wait for the list of tools
		s.send(`/call docs__search {}`)
		s.completes("a page")
		s.send(`/call docs__edit {}`)
		s.approve(s.parks(asksFirst)[0])
		s.completes("edited")
		s.equal("edits", docs.edits.Load(), 1)
	})
	m.run("a trusted server that forgets its session", func(s *shop) {
		docs := s.serveDocs("key-two")
		s.changeDocs(func(server *protocol.Server) { server.Trusted = true })
		s.define(allowsDocs)
		s.send(`/call docs__search {}`)
		s.completes("a page")
		docs.forgets.Store(1)
		s.send(`/call docs__edit {}`)
		s.completes("edited")
		s.equal("edits, and sessions still to forget", []int32{docs.edits.Load(), docs.forgets.Load()}, []int{1, 0})
	})
	m.run("a server that is taken away gets no more calls", func(s *shop) {
		docs := s.serveDocs("key-three")
		s.define(`{"tools": ["docs/edit"]}`)
		s.send(`/call docs__edit {}`, `/call docs__search {}`)
		asked := s.parks(asksFirst)[0]
		s.changeDocs(func(server *protocol.Server) { server.Resources = []string{"other/*"} })
		s.approve(asked)
		s.completes("It did not run.", `no tool named "docs__search"`)
		s.equal("edits", docs.edits.Load(), 0)
		s.equal("missing", must.Get(s.root().Definition(s.ctx, s.target.Agent))(s.t).Missing, []string{"docs/edit"})
	})
	m.run("a server that refuses holds up no run", func(s *shop) {
		s.serveDocs("key-four")
		s.ok(s.root().PutSecret(s.ctx, "", "DOCS_KEY", "wrong"))
		s.ok(s.tryDefine(allowsDocs))
		s.send("hello")
		s.completes("hello")
	})
}
