package memory_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

type fixture struct{ *runtimetest.Fixture }

func (f fixture) put(path, text string) { f.OK(f.Ops().WriteFile(f.Ctx, f.Target.Agent, path, text)) }

func (f fixture) search(query string) protocol.Hits {
	return must.Get(f.Ops().SearchMemory(f.Ctx, f.Target.Agent, query, 0))(f.T)
}

func (f fixture) places(query string) string {
	var places []string
	for _, hit := range f.search(query).Hits {
		places = append(places, fmt.Sprintf("%s:%d", hit.Path, hit.Line))
	}
	return strings.Join(places, " ")
}

func (f fixture) grant(person string, role protocol.Role) access.Grant {
	return access.Grant{Principal: f.Org + "/@" + person, Roles: []protocol.Role{role}, Resources: []string{"*"}}
}

// say returns the answer to a person's message in a conversation.
func (f fixture) say(person, conversation string, lines ...string) string {
	scope := f.Runtime(f.Running()[0]).As(f.grant(person, protocol.Owner))
	target := protocol.Target{Agent: f.Target.Agent, Conversation: conversation}
	reply := must.Get(scope.Reply(f.Ctx, target, runtimetest.Say(strings.Join(lines, "\n"))))(f.T)
	f.Equal("the run's status", reply.Status, protocol.RunCompleted)
	return reply.Text
}

func (f fixture) lacks(text, secret string) {
	f.T.Helper()
	if strings.Contains(text, secret) {
		f.T.Errorf("%q is in %q", secret, text)
	}
}

func (f fixture) read(look func(*rows.Reader, rows.Agent)) {
	r := rows.NewReader(f.Running()[0].Store())
	agent, _ := r.Agent(f.Target.Agent)
	look(r, agent)
	f.OK(r.Err())
}

func (f fixture) tokens() (tokens int64) {
	f.read(func(r *rows.Reader, agent rows.Agent) { tokens = r.SpentToday(agent, time.Now()).Tokens })
	return tokens
}

func (f fixture) awaitDigests() {
	f.Await("the queue of digests to empty", func() (empty bool) {
		f.read(func(r *rows.Reader, agent rows.Agent) {
			empty = true
			r.Scan(rows.Digests.All(), func(key string, _ fsm.Row) bool {
				empty = !strings.Contains(key, agent.Generation)
				return empty
			})
		})
		return empty
	})
}

func (f fixture) putOutside(path, text string) {
	f.EditRows(func(tx *rows.Tx, c rows.Conversation) { f.OK(workspace.Write(tx, c.Agent, path, text, true)) })
}

func (f fixture) isOutside(conversation string) (outside bool) {
	f.search("x") // brings the replica up to date
	f.read(func(r *rows.Reader, agent rows.Agent) { outside = r.Head(agent.Conversation(conversation)).Outside })
	return outside
}

func TestMemory(t *testing.T) {
	suite := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	for name, test := range map[string]func(fixture){
		"the index follows the files": testIndex,
		"bad input":                   testBadInput,
		"no tool shows one sender's files to another": testSenders,
		"mounts and subagents keep senders apart":     testMountsAndSubagents,
		"the scope agent shares":                      testScopeAgent,
		"context files":                               testContext,
		"digests":                                     testDigests,
		"a digest that was lost with its leader":      testLostDigest,
		"whose a digest is":                           testWhoseDigest,
		"recall":                                      testRecall,
		"a spent budget puts a digest off":            testDigestBudget,
		"a server named memory keeps its meaning":     testServerNamedMemory,
		"embeddings":                                  testEmbeddings,
		"embeddings reserve of a shared budget":       testEmbeddingsReserve,
	} {
		suite.Case(name, func(f *runtimetest.Fixture) { test(fixture{f}) })
	}
}

func testIndex(f fixture) {
	f.DefineAgent(`{}`)
	f.put("old.md", "\ufeffOpening hours.\r\n \r\nRefunds are paid\r\nwithin a week.\r\n")
	f.DefineAgent(`{"memory": true}`)
	f.put("asia.md", "我们的退货政策是三十天。\n\n東京の倉庫からコーヒーを発送します。\n\n今天天气很好。")
	f.put("long.md", strings.Repeat("é filler ", 500)+"zebra "+strings.Repeat("filler ", 500))
	f.Equal("a stem in an older file", f.places("When is my refund?"), "old.md:3")
	f.Equal("Chinese", f.places("退货"), "asia.md:1")
	f.Equal("Japanese, in half-width letters", f.places("ｺｰﾋｰ"), "asia.md:3")
	excerpt := f.search("zebras").Hits[0].Excerpt
	f.Holds(excerpt, "zebra")
	f.Equal("the excerpt fits", len(excerpt) <= protocol.MaxExcerptBytes, true)

	f.put("near.md", "red fox\n\nnothing here\n\nred hen\n\nbig barn")
	f.Holds(f.places("red barn"), "near.md:7 near.md:5 near.md:1")

	f.put("old.md", "Exchanges only.")
	f.Equal("replaced words", f.places("refund"), "")
	must.Get(f.Ops().PutFile(f.Ctx, f.Target.Agent, "old.md", []byte{0, 1}, ""))(f.T)
	for _, path := range []string{"asia.md", "long.md", "near.md"} {
		f.OK(f.Ops().DeleteFile(f.Ctx, f.Target.Agent, path))
	}
	f.Equal("removed words", f.places("exchanges zebra 退货"), "")
	f.read(func(r *rows.Reader, agent rows.Agent) {
		var kinds string
		r.Scan(fsm.Prefix(agent.Index()), func(key string, _ fsm.Row) bool {
			kinds += key[len(agent.Index()):][:1]
			return true
		})
		f.Equal("the rows left beside the counters", strings.Trim(kinds, "s"), "m")
	})
}

func testBadInput(f fixture) {
	for document, path := range map[string]string{
		`{"scope": "all"}`: "memory.scope", `{"context": ["../x"]}`: "memory.context[0]",
		`{"context": [".personal/a/b"]}`: "memory.context[0]", `{"embeddings": "anthropic:x"}`: "memory.embeddings",
	} {
		f.Refused(f.TryDefine(`{"memory": `+document+`}`), protocol.InvalidRequest, path)
	}
	f.DefineAgent(`{"memory": false}`)
	for query, why := range map[string]string{"x": "has no memory", " ": "query"} {
		f.Refused(runtimetest.ErrorOf(f.Ops().SearchMemory(f.Ctx, f.Target.Agent, query, 0)), protocol.InvalidRequest, why)
	}
}

// pry is every way to look for what another sender left at a path, which must be under folder.
func (f fixture) pry(folder string) (lines []string) {
	personal := folder + rows.PersonalFolder(f.Org+"/@ana")
	for _, path := range []string{folder, folder + ".personal", personal, personal + "me.md", folder + "me.md"} {
		for _, call := range []string{`read_file {`, `list_files {`, `search_files {"pattern": ".", `} {
			lines = append(lines, fmt.Sprintf(`/call %s"path": %q}`, call, path))
		}
	}
	return append(lines, `/call memory__search_memory {"query": "allergy"}`)
}

const (
	writeSecret = `/call write_file {"path": "me.md", "content": "allergy: walnuts"}`
	recall      = `/call memory__search_memory {"query": "allergy"}`
)

func testSenders(f fixture) {
	f.DefineAgent(`{"tools": ["files"], "memory": {"digest": false}}`)
	f.put("rules.md", "Ask about any allergy.")
	f.say("ana", "a1", writeSecret, `/call write_file {"path": "walnuts.md", "content": "x"}`,
		`/call edit_file {"path": "rules.md", "old_string": "any", "new_string": "the walnuts"}`)
	own := f.say("ana", "a2", recall, `/call list_files {}`)
	f.Holds(own, "me.md:1", "allergy: walnuts", "the walnuts allergy", "walnuts.md")
	f.lacks(own, "any allergy")

	pried := f.say("ben", "b1", f.pry("")...)
	f.Holds(pried, "Ask about any allergy.")
	f.lacks(pried, "walnuts")
	f.Holds(f.say("ben", "b1", `/call delete_file {"path": "rules.md"}`), "cannot be deleted")
	f.Holds(f.say("ben", "b1", fmt.Sprintf(`/call write_file {"path": "%sme.md", "content": "x"}`,
		rows.PersonalFolder(f.Org+"/@ana"))), "is kept for")

	attach := func(person, path string) (protocol.Reply, error) {
		ask := protocol.Ask{Parts: []protocol.Part{{Type: protocol.FilePart, Path: path}}}
		target := protocol.Target{Agent: f.Target.Agent, Conversation: person}
		return f.Runtime(f.Running()[0]).As(f.grant(person, protocol.Owner)).
			Reply(f.Ctx, target, protocol.ReplyRequest{Ask: ask})
	}
	f.Holds(must.Get(attach("ana", "rules.md"))(f.T).Text, "the walnuts allergy")
	f.Holds(must.Get(attach("ben", "rules.md"))(f.T).Text, "any allergy")
	f.Refused(runtimetest.ErrorOf(attach("ben", rows.PersonalFolder(f.Org+"/@ana")+"me.md")),
		protocol.InvalidRequest, "another sender's")

	f.say("ana", "both", "hello")
	f.lacks(f.say("ben", "both", f.pry("")...), "walnuts")
	f.lacks(f.say("ana", "both", f.pry("")...), "walnuts")
	f.Holds(f.say("ana", "both", writeSecret), "several senders")

	for person, want := range map[string]int{"ana": 3, "ben": 0} {
		reader := f.Runtime(f.Running()[1]).As(f.grant(person, protocol.Reader))
		found := must.Get(reader.SearchMemory(f.Ctx, f.Target.Agent, "walnuts x", 0))(f.T)
		f.Equal(person+"'s hits", len(found.Hits), want)
	}
	f.read(func(r *rows.Reader, agent rows.Agent) {
		file := must.Get(workspace.Stat(r, agent, rows.PersonalFolder(f.Org+"/@ana")+"me.md"))(f.T)
		f.Equal("whose the file is", file.Whose, []string{f.Org + "/@ana"})
	})
	for _, memory := range []string{`{"scope": "agent", "digest": false}`, "false"} {
		f.DefineAgent(`{"tools": ["files"], "memory": ` + memory + `}`)
		f.lacks(f.say("ben", "b1", f.pry("")...), "walnuts")
	}
}

func testMountsAndSubagents(f fixture) {
	f.DefineAgent(`{"tools": ["files"], "memory": {"digest": false}}`)
	f.say("ana", "a", writeSecret)
	front := fixture{f.Beside("")}
	front.Target.Agent += "-front"
	front.DefineAgent(fmt.Sprintf(`{"tools": ["files"], "subagents": {"back": {"agent": %[1]q}},
		"workspace": {"shared": {"back": {"agent": %[1]q, "mode": "write"}}}}`, f.Target.Agent))
	front.say("ana", "a", `/call write_file {"path": "shared/back/more.md", "content": "allergy: walnuts too"}`)
	f.Holds(front.say("ana", "a", `/call read_file {"path": "shared/back/me.md"}`), "walnuts")
	f.lacks(front.say("ben", "b", front.pry("shared/back/")...), "walnuts")
	f.lacks(f.say("ben", "b", f.pry("")...), "walnuts")

	delegate := fmt.Sprintf(`/call subagents__back {"content": %q}`, recall)
	f.Holds(front.say("ana", "a", delegate), "walnuts")
	f.lacks(front.say("ben", "both", delegate), "walnuts")
	f.Holds(front.say("ana", "both", delegate), "Nothing in memory matches")
}

func testScopeAgent(f fixture) {
	f.DefineAgent(`{"tools": ["files"], "memory": {"scope": "agent", "digest": false}}`)
	f.say("ana", "a", writeSecret)
	f.Holds(f.say("ben", "b", recall), "walnuts")
	f.Equal("outside content, before", f.isOutside("b"), false)
	f.putOutside("web.md", "an allergy page")
	f.say("ben", "b", recall)
	f.Equal("outside content, after", f.isOutside("b"), true)
}

func testContext(f fixture) {
	f.Provide(func(req modeltest.Request) modeltest.Reply {
		if req.Prompt() == "note" && len(req.Results()) == 0 {
			arguments := `{"path": "me.md", "content": "walnuts"}`
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "write_file", Arguments: arguments}}}
		}
		return modeltest.Reply{Text: req.Instructions}
	})
	f.DefineAgent(`{"instructions": "Be kind.", "tools": ["files"],
		"memory": {"context": ["me.md", "web.md"], "digest": false}}`)
	f.put("me.md", "nothing known")
	f.Holds(f.say("ana", "a", "note"), "Be kind.", "nothing known") // the run keeps what it pinned
	f.Holds(f.say("ana", "a", "hello"), "walnuts")
	f.Holds(f.say("ben", "b", "hello"), "nothing known")
	f.lacks(f.say("ben", "a", "hello"), "walnuts")
	f.Equal("outside content, before", f.isOutside("b"), false)
	f.putOutside("web.md", "a page")
	f.Holds(f.say("ben", "b", "hello"), "a page")
	f.Equal("outside content, after", f.isOutside("b"), true)
}

// provideDigests counts the calls for digests. Each answer takes 100 tokens, and a digest repeats what it is given.
func (f fixture) provideDigests() (calls *atomic.Int32) {
	calls = new(atomic.Int32)
	f.Provide(runtimetest.Costing100(func(req modeltest.Request) modeltest.Reply {
		if !strings.Contains(req.Instructions, "Write a digest") {
			return modeltest.Reply{Text: "Noted."}
		}
		calls.Add(1)
		return modeltest.Echo(req)
	}))
	return calls
}

func testDigests(f fixture) {
	calls := f.provideDigests()
	f.DefineAgent(`{"idle_timeout": 0.2, "memory": {"context": ["web.md"]}}`)
	f.putOutside("web.md", "a page")
	quietAfter := func(person, text string) {
		f.say(person, "a", text)
		f.search("x")
		f.awaitDigests()
	}
	quietAfter("ana", "I cannot eat walnuts")
	hit := f.search("walnut").Hits[0]
	f.Equal("the digest's path", hit.Path, rows.PersonalFolder(f.Org+"/@ana")+"digests/conversations/a.md")
	f.Equal("its mark", hit.Outside, true)
	f.Equal("the tokens of a turn and a digest", f.tokens(), 200)

	quietAfter("ana", "I live in Porto")
	quietAfter("ben", "I play the oboe")
	f.Equal("hits for the first turn", len(f.search("walnut").Hits), 1)
	f.Equal("hits for the second", len(f.search("Porto").Hits), 1)
	f.Equal("hits once there were two senders", len(f.search("oboe").Hits), 0)
	f.Equal("calls for digests", calls.Load(), 2)
}

func testWhoseDigest(f fixture) {
	f.provideDigests()
	f.DefineAgent(`{}`)
	f.say("ana", "", "I happened to speak first")
	must.Get(f.Ops().Clear(f.Ctx, protocol.Target{Agent: f.Target.Agent}))(f.T)
	f.DefineAgent(`{"idle_timeout": 0.2, "memory": {"scope": "agent"}}`)
	f.say("ben", "", "I play the oboe")
	f.Await("the digest", func() bool { return len(f.search("oboe").Hits) == 1 })
	f.read(func(r *rows.Reader, agent rows.Agent) {
		whose := strings.Join(must.Get(workspace.Stat(r, agent, "digests/main.md"))(f.T).Whose, " ")
		f.Holds(whose, "@ben")
		f.lacks(whose, "@ana")
	})
}

func testLostDigest(f fixture) {
	calls := f.provideDigests()
	f.DefineAgent(`{"memory": true}`)
	f.say("ana", "", "I cannot eat walnuts")
	f.EditRows(func(tx *rows.Tx, c rows.Conversation) { // as a lease that has run out leaves it
		tx.Put(c.DigestAt(time.Now(), 1), []byte(`{"tries": 1, "unsettled": {"Tokens": 7}, "model": "x:y"}`))
	})
	f.Await("the digest", func() bool { return len(f.search("walnut").Hits) == 1 })
	f.Equal("the tokens of a turn, the lost call and the digest", f.tokens(), 207)
	f.Equal("calls for digests", calls.Load(), 1)
}

func testDigestBudget(f fixture) {
	calls := f.provideDigests()
	f.DefineAgent(`{"idle_timeout": 0.2, "memory": true, "policy": {"budget": {"tokens": 100}}}`)
	f.say("ana", "", "I cannot eat walnuts")
	f.Await("the digest to be put off", func() (putOff bool) {
		f.read(func(r *rows.Reader, agent rows.Agent) {
			r.Scan(rows.Digests.All(), func(key string, row fsm.Row) bool {
				putOff = strings.Contains(key, agent.Generation) && len(row.Value) > 0
				return !putOff
			})
		})
		return putOff
	})
	f.Equal("calls for digests", calls.Load(), 0)
}

func testServerNamedMemory(f fixture) {
	tools := mcpserver.NewMCPServer("graph", "1")
	tools.AddTool(mcp.NewTool("read_graph", mcp.WithReadOnlyHintAnnotation(true)),
		func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("the server's graph"), nil
		})
	server := httptest.NewServer(mcpserver.NewStreamableHTTPServer(tools, mcpserver.WithDisableStreaming(true)))
	f.T.Cleanup(server.Close)
	f.Configure(func(s *protocol.Settings) {
		s.Servers["memory"] = protocol.Server{URL: server.URL, Resources: []string{f.Org + "/*"}}
	})
	f.DefineAgent(`{"tools": ["memory/*"]}`)
	f.Holds(f.say("ana", "", `/call memory__read_graph {}`), "the server's graph")
	f.DefineAgent(`{"tools": ["memory/*"], "memory": {"digest": false}}`)
	f.put("rules.md", "Ask about any allergy.")
	f.Holds(f.say("ana", "", `/call memory__read_graph {}`, recall), "the server's graph", "Ask about any allergy.")
}

func TestDigestOutlivesItsNodes(t *testing.T) {
	f := fixture{runtimetest.StartSuite(t, 1, runtimetest.Options{}).Fixture(t, "")}
	calls := f.provideDigests()
	f.DefineAgent(`{"idle_timeout": 2, "memory": true}`)
	f.say("ana", "", "I cannot eat walnuts")
	f.Kill(f.Nodes[0])
	f.Run(f.Nodes[0])
	f.Await("the digest", func() bool {
		found, err := f.Ops().SearchMemory(f.Ctx, f.Target.Agent, "walnut", 0)
		return err == nil && len(found.Hits) == 1
	})
	f.Equal("calls for digests", calls.Load(), 1)
}

func testEmbeddings(f fixture) {
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if down.Load() || r.URL.Path != "/v1/embeddings" || json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var data []string
		for i, text := range request.Input {
			vector := "[0, 1]"
			if strings.Contains(text, "dog") || strings.Contains(text, "puppy") {
				vector = "[1, 0]"
			}
			data = append(data, fmt.Sprintf(`{"index": %d, "embedding": %s}`, i, vector))
		}
		_, _ = fmt.Fprintf(w, `{"data": [%s], "usage": {"prompt_tokens": 10}}`, strings.Join(data, ","))
	}))
	f.T.Cleanup(server.Close)
	f.Configure(func(s *protocol.Settings) {
		s.Endpoints[f.Org] = protocol.Endpoint{API: "openai", BaseURL: server.URL + "/v1"}
	})
	f.DefineAgent(`{"memory": true}`)
	f.put("pets.md", strings.Repeat("The weather.\n\n", 40)+"Her dog is Rex.")
	f.DefineAgent(`{"tools": ["files"], "memory": {"digest": false, "embeddings": "` + f.Org + `:small"}}`)
	f.Await("two batches to be embedded", func() bool { return f.tokens() == 20 })
	f.Equal("by meaning", f.places("puppy"), "pets.md:81")
	f.Equal("tokens, with the query's", f.tokens(), 30)

	f.say("ana", "a", `/call write_file {"path": "me.md", "content": "My dog ate walnuts."}`)
	f.Await("her file to be embedded", func() bool { return len(f.search("puppy").Hits) == 2 })
	f.lacks(f.say("ben", "b", `/call memory__search_memory {"query": "puppy"}`), "walnuts")

	down.Store(true)
	found := f.search("Rex")
	f.Equal("hits while the endpoint is down", len(found.Hits), 1)
	f.Holds(found.Warning, "words alone", "503")
}

func testEmbeddingsReserve(f fixture) {
	var calls atomic.Int32
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		<-answer
		_, _ = fmt.Fprint(w, `{"data": [{"index": 0, "embedding": [1, 0]}], "usage": {"prompt_tokens": 10}}`)
	}))
	f.T.Cleanup(server.Close)
	defer close(answer)
	f.Configure(func(s *protocol.Settings) {
		s.Endpoints[f.Org] = protocol.Endpoint{API: "openai", BaseURL: server.URL + "/v1"}
		s.Imposed = append(s.Imposed, protocol.Imposed{
			Policy:    protocol.Policy{Budget: &protocol.Budget{Tokens: new(int64(5))}},
			Resources: []string{f.Org + "/*"}, Shared: true,
		})
	})
	f.DefineAgent(`{"memory": {"digest": false, "embeddings": "` + f.Org + `:small"}}`)
	f.put("pets.md", "Her dog is Rex, and he takes up all of the budget.")
	f.Await("the passage's call", func() bool { return calls.Load() == 1 })
	f.Holds(f.search("Rex").Warning, "a shared budget has no room")
	f.Equal("calls", calls.Load(), 1)
}
