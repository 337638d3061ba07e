package api_test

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
func amend(s *runtimetest.Fixture, patch string) {
	s.T.Helper()
	s.Configure(func(document *protocol.Settings) { s.OK(json.Unmarshal([]byte(patch), document)) })
}

// keySentTo has the agent answer a message, and returns the key that the provider got.
func keySentTo(s *runtimetest.Fixture, fake *modeltest.Server) string {
	s.T.Helper()
	s.Send("hello")
	s.Completes("hello")
	requests := fake.Requests()
	return requests[len(requests)-1].Key
}

func TestSettingsChangeWithoutARestart(t *testing.T) {
	maker := modeltest.New(t, modeltest.Echo)
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{Env: maker.Env()})
	m.CaseInBothFormats("an endpoint gets its own key and no other", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Echo)
		s.DefineAgent(`{}`)
		s.OK(s.Ops().PutSecret(s.Ctx, s.Org, strings.ToUpper(string(s.API))+"_API_KEY", "the maker's"))
		s.Equal("the key of an endpoint that names none", keySentTo(s, s.Provider), "")

		name := "KEY_OF_" + s.Org
		s.Configure(func(document *protocol.Settings) {
			document.Endpoints[s.Org] = protocol.Endpoint{
				API: string(s.API), BaseURL: s.Provider.BaseURL(s.API), Key: "${" + name + "}",
			}
		})
		s.OK(s.Ops().PutSecret(s.Ctx, s.Org, name, "the-orgs"))
		s.Send("hello")
		s.Ends(protocol.RunFailed, "the deployment has no secret "+name)
		for _, key := range []string{"first", "second"} {
			s.OK(s.Ops().PutSecret(s.Ctx, "", name, key+"\n"))
			s.Equal("the key", keySentTo(s, s.Provider), key)
		}
	})
	m.Case("an endpoint serves only its resources", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Echo)
		s.DefineAgent(`{}`)
		amend(s, `{"endpoints": {"`+s.Org+`": {"api": "openai", "base_url": "`+s.Provider.BaseURL(modeltest.OpenAI)+
			`", "resources": ["other/*"]}}}`)
		s.Send("hello")
		s.Ends(protocol.RunFailed, "no provider")
		s.Refused(s.TryDefine(`{}`), protocol.InvalidRequest, "model")
		s.Equal("model calls", len(s.Provider.Requests()), 0)
	})
	m.Case("a maker's key is the owner's, the org's, the deployment's, or the node's", func(s *runtimetest.Fixture) {
		s.Target.Agent, s.Model = protocol.AgentID(s.Org+"/@maria/notes"), "openai:gpt-4o"
		s.DefineAgent(`{}`)
		owners := []string{s.Org + "/@maria", s.Org, protocol.Deployment}
		for _, owner := range append(owners, s.Org+"/@ivan") {
			s.OK(s.Ops().PutSecret(s.Ctx, owner, "OPENAI_API_KEY", "of:"+owner))
		}
		for _, owner := range owners {
			s.Holds(fmt.Sprint(must.Get(s.Ops().Secrets(s.Ctx, owner))(s.T)), "OPENAI_API_KEY")
			s.Equal("the key", keySentTo(s, maker), "of:"+owner)
			s.OK(s.Ops().DeleteSecret(s.Ctx, owner, "OPENAI_API_KEY"))
		}
		s.Equal("the key", keySentTo(s, maker), modeltest.DefaultKey)
	})
	m.Case("the default model and its price", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.Costing100(modeltest.Echo))
		s.Refused(s.TryDefine(`{"model": ""}`), protocol.InvalidRequest, "model: is required")
		amend(s, `{"defaults": {"model": "`+s.Model+`"}, "prices": {"`+s.Model+`": {"input": 2, "output": 10}}}`)
		s.DefineAgent(`{"model": ""}`)
		keySentTo(s, s.Provider)
		s.Equal("the cost", *s.Logged(protocol.EventMessageCompleted)[0].Cost,
			protocol.Cost{MicroUSD: 90*2 + 10*10, Source: "settings"})
		amend(s, `{"defaults": {"model": "test:echo"}}`)
		keySentTo(s, s.Provider)
		s.Equal("calls of the old default", len(s.Provider.Requests()), 1)
		s.Configure(func(document *protocol.Settings) { document.Defaults.Model = "" })
	})
	m.Case("a named policy is followed as it changes, and never as absent", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.Refused(s.TryDefine(`{"policy": "house"}`), protocol.InvalidRequest, `no policy named "house"`)
		amend(s, `{"policies": {"house": {"allow": ["*"]}}}`)
		s.DefineAgent(`{"policy": "house"}`)
		s.Send(runtimetest.RefundOf("A1"))
		s.Completes("A1")
		amend(s, `{"policies": {"house": {"deny": {"*": "closed today"}}}}`)
		s.Send(runtimetest.RefundOf("A2"))
		s.Completes("closed today")
		s.Configure(func(document *protocol.Settings) { delete(document.Policies, "house") })
		s.Send(runtimetest.RefundOf("A3"))
		s.Ends(protocol.RunFailed, "house")
		s.Ran("refund")
	})
	m.Case("an imposed policy beats the agent's own, and its deny is checked at each call",
		func(s *runtimetest.Fixture) {
			amend(s, `{"policies": {"careful": {"ask": ["*"]}}, "imposed": [
			{"policy": "careful", "resources": ["`+s.Org+
				`/*"]}, {"policy": {"deny": ["*"]}, "resources": ["other/*"]}]}`)
			asked := s.ParkOnRefund(runtimetest.AllowEverything)
			amend(s, `{"policies": {"careful": {"deny": {"workers/refund": "refunds are frozen"}}}}`)
			s.Approve(asked)
			s.Completes("refunds are frozen", "It did not run.")
			s.Ran("")
		})
	m.Case("a bad document, or one from an old version, changes nothing", func(s *runtimetest.Fixture) {
		before, version, err := s.Ops().Settings(s.Ctx)
		s.OK(err)
		var bad protocol.Settings
		s.OK(json.Unmarshal(
			[]byte(`{"defaults": {"model": "test:echo"}, "endpoints": {"x": {"api": "soap", "base_url": "http://127.0.0.1", "key": "sk-plain"}},
			"policies": {"p": {"budget": {}}}, "imposed": [{"policy": "none"}], "servers": {"s": {}}}`), &bad))
		_, err = s.Ops().PutSettings(s.Ctx, bad, "")
		s.Refused(err, protocol.InvalidRequest, "endpoints.x.api", "endpoints.x.key", "policies.p.budget",
			"imposed[0].policy", "servers.s")
		s.Equal("it quotes the key", strings.Contains(err.Error(), "sk-plain"), false)

		newer := must.Get(s.Ops().PutSettings(s.Ctx, before, version))(s.T)
		_, err = s.Ops().PutSettings(s.Ctx, protocol.Settings{}, version)
		s.Refused(err, protocol.Conflict)
		after, version, err := s.Ops().Settings(s.Ctx)
		s.Equal("Settings", []any{
			string(must.Get(json.Marshal(after))(s.T)), version, err,
		}, []any{string(must.Get(json.Marshal(before))(s.T)), newer, nil})
	})
}

func TestASecretIsNowhereInPlain(t *testing.T) {
	const secret = "Qm7vXz2Lp9Rt4Kw8"
	fake := modeltest.New(t, modeltest.Echo, modeltest.WithKey("another")) // its refusal quotes the key
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{Env: fake.Env()})
	s := m.Fixture(t, "")
	s.OK(s.Ops().PutSecret(s.Ctx, "", "OPENAI_API_KEY", secret))
	s.DefineAgent(`{"model": "openai:gpt-4o"}`)
	s.Send("a plain message")
	failed := s.Ends(protocol.RunFailed, "unauthorized", "OPENAI_API_KEY")
	s.Equal("the key that was sent", fake.Await(1).Key, secret)

	written := must.Get(json.Marshal([]any{
		failed, s.Log(), must.Get(s.Ops().Audit(s.Ctx, protocol.EventQuery{}))(t),
		must.Get(s.Ops().Secrets(s.Ctx, ""))(t),
	}))(t)
	s.Equal("an answer has it", bytes.Contains(written, []byte(secret)), false)

	// Compression can hide a text from a search of the files, but every row is written by an entry of Raft's log.
	m.Stop(m.Nodes[0])
	written = bytes.Join(clustertest.ReadLog(t, m.Nodes[0].Config.Dir), nil)
	s.OK(filepath.WalkDir(m.Nodes[0].Config.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written = append(written, must.Get(os.ReadFile(path))(t)...)
		}
		return err
	}))
	s.Equal("the disk has the message, and the secret",
		[]bool{
			bytes.Contains(written, []byte("a plain message")), bytes.Contains(written, []byte(secret)),
		}, []bool{true, false})
}

// docsServer is an MCP server over HTTP that wants a key, and can forget its sessions.
type docsServer struct {
	forgets, edits atomic.Int32
}

func serveDocs(s *runtimetest.Fixture, key string) *docsServer {
	docs, tools := &docsServer{}, mcpserver.NewMCPServer("docs", "1")
	tools.AddTool(mcp.NewTool("search", mcp.WithReadOnlyHintAnnotation(true)),
		func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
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
	s.T.Cleanup(web.Close)
	s.OK(s.Ops().PutSecret(s.Ctx, "", "DOCS_KEY", key))
	s.Configure(func(document *protocol.Settings) {
		document.Servers["docs"] = protocol.Server{
			URL: web.URL, Headers: map[string]string{"Authorization": "Bearer ${DOCS_KEY}"},
		}
	})
	return docs
}

func changeDocs(s *runtimetest.Fixture, change func(*protocol.Server)) {
	s.Configure(func(document *protocol.Settings) {
		server := document.Servers["docs"]
		change(&server)
		document.Servers["docs"] = server
	})
}

func TestAgentsUseMCPServers(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	const allowsDocs = `{"tools": ["docs/*"], "policy": {"allow": ["docs/*"]}}`
	m.Case("results are outside content", func(s *runtimetest.Fixture) {
		docs := serveDocs(s, "key-one")
		s.OK(s.TryDefine(allowsDocs)) // so the run itself has to wait for the list of tools
		s.Send(`/call docs__search {}`)
		s.Completes("a page")
		s.Send(`/call docs__edit {}`)
		s.Approve(s.Parks(runtimetest.AsksFirst)[0])
		s.Completes("edited")
		s.Equal("edits", docs.edits.Load(), 1)
	})
	m.Case("a trusted server that forgets its session", func(s *runtimetest.Fixture) {
		docs := serveDocs(s, "key-two")
		changeDocs(s, func(server *protocol.Server) { server.Trusted = true })
		s.DefineAgent(allowsDocs)
		s.Send(`/call docs__search {}`)
		s.Completes("a page")
		docs.forgets.Store(1)
		s.Send(`/call docs__edit {}`)
		s.Completes("edited")
		s.Equal("edits, and sessions still to forget", []int32{docs.edits.Load(), docs.forgets.Load()}, []int{1, 0})
	})
	m.Case("a server that is taken away gets no more calls", func(s *runtimetest.Fixture) {
		docs := serveDocs(s, "key-three")
		s.DefineAgent(`{"tools": ["docs/edit"]}`)
		s.Send(`/call docs__edit {}`, `/call docs__search {}`)
		asked := s.Parks(runtimetest.AsksFirst)[0]
		changeDocs(s, func(server *protocol.Server) { server.Resources = []string{"other/*"} })
		s.Approve(asked)
		s.Completes("It did not run.", `no tool named "docs__search"`)
		s.Equal("edits", docs.edits.Load(), 0)
		s.Equal("missing", must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Missing, []string{"docs/edit"})
	})
	m.Case("a server that refuses holds up no run", func(s *runtimetest.Fixture) {
		serveDocs(s, "key-four")
		s.OK(s.Ops().PutSecret(s.Ctx, "", "DOCS_KEY", "wrong"))
		s.OK(s.TryDefine(allowsDocs))
		s.Send("hello")
		s.Completes("hello")
	})
}
