package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func fetch(t *testing.T, url, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

func callsRefund(req modeltest.Request) modeltest.Reply {
	if len(req.Results()) > 0 {
		return modeltest.Reply{Text: "private answer"}
	}
	return modeltest.Reply{Calls: []modeltest.Call{{Name: req.Tools[0].Name}}}
}

func TestAnOperatorSeesInside(t *testing.T) {
	c, spans := newCluster(t), &collector{}
	otlp := httptest.NewServer(spans)
	defer otlp.Close()
	spare, err := c.Ports.Take()
	check(t, err)
	notify, hear := listenAsSystemd(t)
	c.Env = append(modeltest.New(t, func(req modeltest.Request) modeltest.Reply {
		if req.Prompt() == "fail" {
			return modeltest.Reply{Status: http.StatusBadRequest}
		}
		return callsRefund(req)
	}).Env(), notify, "OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.URL, "OTEL_EXPORTER_OTLP_HEADERS=tenant=acme")
	c.Flags = []string{"--metrics", spare.HTTP, "--log-format=json"}
	c.token, err = c.Form(c.ctx, "a")
	check(t, err)
	hear("READY=1")
	a, api := c.Nodes[0], c.on(c.Nodes...)
	logAtStart := a.Log()

	working, stopWorker := context.WithCancel(c.ctx)
	defer stopWorker()
	target := serveRefunds(working, t, api, "anthropic:claude-haiku-4-5")
	refunded := refund(c.ctx, t, api, target, "private question")
	failed, err := api.Reply(c.ctx, target, protocol.ReplyRequest{Ask: protocol.Ask{Content: "fail"}})
	equal(t, "the run's error", protocol.TypeOf(err), protocol.InvalidRequest)
	fetch(t, a.URL()+"/v1/nonsense", c.token)

	_, metrics := fetch(t, "http://"+spare.HTTP+"/metrics", "")
	contains(t, "the metrics", metrics, "\nwardrik_ready 1\n", "\nwardrik_raft_leader 1\n",
		"\nwardrik_worker_sockets 1\n", "\ngo_goroutines ",
		`wardrik_runs_total{status="completed"} 1`, `wardrik_runs_total{status="failed"} 1`,
		`wardrik_interrupts_total{reason="tool_approval"} 1`,
		`wardrik_model_calls_total{outcome="ok",provider="anthropic"} 2`,
		`wardrik_tool_calls_total{outcome="ok",source="workers"} 1`,
		`wardrik_conversations{status="idle"} 1`, `wardrik_http_requests_total{code="200",operation="agent.reply"} 2`,
		`wardrik_http_requests_total{code="404",operation="unknown"} 1`)
	equal(t, "nothing was spent", strings.Contains(metrics, "\nwardrik_spend_usd_total 0\n"), false)
	status, _ := fetch(t, "http://"+spare.HTTP+"/v1/deployment/pprof/heap", c.token)
	equal(t, "a profile on the address of metrics", status, http.StatusNotFound)
	for _, name := range []string{"heap", "cpu?seconds=1"} {
		_, profile := fetch(t, a.URL()+"/v1/deployment/pprof/"+name, c.token)
		_, err = gzip.NewReader(strings.NewReader(profile))
		check(t, err)
	}
	status, _ = fetch(t, a.URL()+"/v1/deployment/pprof/cpu?seconds=301", c.token)
	equal(t, "an overlong profile", status, http.StatusBadRequest)
	for line := range strings.Lines(strings.TrimPrefix(a.Log(), logAtStart)) {
		t.Errorf("a node that is well logged %s", line)
	}

	stopWorker()
	c.signal(syscall.SIGTERM, a)
	hear("STOPPING=1")
	await(t, "the node to stop", a.Done())
	for line := range strings.Lines(a.Log()) {
		equal(t, "this is JSON: "+line, json.Valid([]byte(line)), true)
	}
	equal(t, "the refund's trace", spans.trace(refunded),
		"invoke_agent acme/shop waiting\n  chat claude-haiku-4-5 ok\n"+
			"invoke_agent acme/shop completed\n  execute_tool workers/refund ok\n  chat claude-haiku-4-5 ok\n")
	contains(t, "the failure's trace", spans.trace(failed.Run),
		" failed\n  chat claude-haiku-4-5 invalid_request invalid_request\n")
	contains(t, "the spans", string(spans.raw), "service.name", "gen_ai.provider.name", "gen_ai.usage.input_tokens",
		"gen_ai.tool.call.id")
	equal(t, "the spans hold content", bytes.Contains(spans.raw, []byte("private")), false)
}

func TestMetricsAndProfilesNeedNoQuorum(t *testing.T) {
	c := newCluster(t)
	var err error
	c.token, err = c.Form(c.ctx, "a", "b")
	check(t, err)
	a := c.Nodes[0]
	c.awaitVoter(a, c.Nodes[1])
	c.Nodes[1].Kill()
	eventually(t, "the metrics to show that there is no quorum", func() bool {
		_, metrics := fetch(t, a.URL()+"/metrics", c.token)
		return strings.Contains(metrics, "\nwardrik_ready 0\n") &&
			strings.Contains(metrics, "\nwardrik_failures_tolerated -1\n")
	})
	status, _ := fetch(t, a.URL()+"/v1/deployment/pprof/goroutine", c.token)
	equal(t, "a profile", status, http.StatusOK)
}

func TestTracingRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	for _, wrong := range []string{"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_TRACES_EXPORTER=zipkin"} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		out, _ := loopback.Command(ctx, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1", wrong}, wardrikd,
			"serve", "--data", t.TempDir(),
			"--http=127.0.0.1:0", "--rpc=127.0.0.1:0", "--gossip=127.0.0.1:0").CombinedOutput()
		cancel()
		name, _, _ := strings.Cut(wrong, "=")
		contains(t, "the error", string(out), name+" takes")
	}
}
