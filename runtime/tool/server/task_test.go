package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

func startTask(t *testing.T, p *Pool, config protocol.Server, name, arguments string) (handle string) {
	t.Helper()
	long := call(name, arguments)
	long.MayWait = true
	got := p.Call(t.Context(), "s", config, long, nil)
	if got.Fate != tool.Awaiting || got.CheckAfter == nil {
		t.Fatalf("the call gave %+v, and no task", got)
	}
	return got.Handle
}

// The reference server shows a task only to the session that made it.
func TestAnotherNodePollsTheReferenceServersTask(t *testing.T) {
	folder, script := reference(t)
	url, serve := port(t)
	start := func() func() {
		return serve("--import", filepath.Join(folder, "inherit-listener.js"), script, "streamableHttp")
	}
	stop := start()
	first, second, config := testPool(t, nil), testPool(t, nil), protocol.Server{URL: url}
	kept := startTask(t, first, config, "simulate-research-query", `{"topic":"tides"}`)
	unwanted := startTask(t, first, config, "simulate-research-query", `{"topic":"ebb"}`)
	await := func(handle string, fate tool.Fate, text string) {
		t.Helper()
		var got tool.Outcome
		clustertest.Eventually(t, "the task ends", func() bool {
			got = second.Poll(t.Context(), "s", config, handle, nil)
			return got.Fate != tool.Awaiting
		})
		if got.Fate != fate || !strings.Contains(got.Text, text) {
			t.Errorf("got %+v, want %s with %q", got, fate, text)
		}
	}
	second.CancelTask(t.Context(), "s", config, unwanted)
	await(unwanted, tool.Answered, "was cancelled")
	await(kept, tool.Answered, "Research Report: tides")

	stop()
	start()
	await(kept, tool.MayHaveRun, "no longer has")
}

func TestTasksAsAnExtension(t *testing.T) {
	var state atomic.Value
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
			Params json.RawMessage
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		declared := strings.Contains(string(request.Params), `"extensions":{"io.modelcontextprotocol/tasks":{}}`)
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch {
		case request.Method == "server/discover":
			answer = `"result":{"supportedVersions":["2026-07-28"]}`
		case request.Method == "tools/list":
			answer = `"result":{"tools":[{"name":"export"}]}`
		case request.Method == "tools/call" && declared:
			answer = `"result":{"resultType":"task","taskId":"t1","status":"working","ttlMs":null}`
		case request.Method == "tasks/get" && declared && r.Header.Get("Mcp-Name") == "t1":
			answer = state.Load().(string)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
	}))
	defer remote.Close()
	config := protocol.Server{URL: remote.URL}
	handle := startTask(t, testPool(t, nil), config, "export", `{}`)
	other := testPool(t, nil)
	for answer, want := range map[string]string{
		`"result":{"status":"working","pollIntervalMs":7000}`:                          "awaiting 7s",
		`"error":{"code":-32603,"message":"the database is down"}`:                     "awaiting 2s",
		`"error":{"code":-32602,"message":"no such task"}`:                             "may_have_run server s: it no longer",
		`"result":{"status":"failed","error":{"message":"disk full"}}`:                 "answered the tool's task gave no result. disk full",
		`"result":{"status":"input_required"}`:                                         "answered the tool's task asked for input",
		`"result":{"status":"completed","result":{"structuredContent":{"rows":1204}}}`: `answered {"rows":1204}`,
	} {
		state.Store(answer)
		outcome := other.Poll(t.Context(), "s", config, handle, nil)
		got := string(outcome.Fate) + " " + outcome.Text
		if outcome.CheckAfter != nil {
			got += outcome.CheckAfter.String()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %q, want %q", answer, got, want)
		}
	}
}
