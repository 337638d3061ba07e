package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// padded fills the * in a text so that the whole has n bytes.
func padded(text string, n int) string {
	return strings.Replace(text, "*", strings.Repeat("x", n-len(text)+1), 1)
}

// The figures are the manual's, written out so that a change of a constant shows here.
func TestEachLimitAtItsEdge(t *testing.T) {
	a := start(t, 1)
	a.http = http.DefaultClient // holding megabytes to the OpenAPI document is slow
	const A = " /v1/agents/edge/a"
	a.want(200, "PUT"+A, echoAgent)
	for _, c := range []struct {
		limit, within, beyond int
		says                  string
		request               func(n int) (route, body string)
	}{
		{8 << 20, 200, 413, "8 MB", func(n int) (string, string) {
			return "PUT" + A, echoAgent + strings.Repeat(" ", n-len(echoAgent))
		}},
		// No route takes JSON this deep, so within the limit it is refused for its type.
		{64, 400, 400, "64 levels", func(n int) (string, string) {
			return "POST" + A + "/messages", `{"content":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + `}`
		}},
		{1 << 20, 200, 400, "the limit is 1048576", func(n int) (string, string) {
			return "PUT /v1/agents/edge/wordy", padded(`{"model":"test:echo","instructions":"*"}`, n)
		}},
		{1 << 20, 202, 400, "the limit is 1048576", func(n int) (string, string) {
			return "POST" + A + "/conversations/long/messages", `{"content":"` + padded("*", n) + `"}`
		}},
		{255, 200, 400, "255", func(n int) (string, string) {
			return "PUT /v1/agents/" + padded("edge/*", n), echoAgent
		}},
		{255, 202, 400, "255", func(n int) (string, string) {
			return "POST" + A + "/messages", `{"content":"hi","id":"` + padded("*", n) + `"}`
		}},
		{255, 202, 400, "255", func(n int) (string, string) {
			return "POST" + A + "/conversations/" + padded("*", n) + "/messages", hello
		}},
		{500, 200, 400, "from 1 to 500", func(n int) (string, string) {
			return fmt.Sprint("GET /v1/agents?limit=", n), ""
		}},
		{100, 200, 400, "100", func(n int) (string, string) {
			var triggers []string
			for i := range n {
				triggers = append(triggers, fmt.Sprintf(`{"name":"t%d","prompt":"go","every":"365d"}`, i))
			}
			return "PUT /v1/agents/edge/busy", `{"model":"test:echo","triggers":[` + strings.Join(triggers, ",") + `]}`
		}},
	} {
		route, body := c.request(c.limit)
		if got := a.want(c.within, route, body); got.status >= 400 && strings.Contains(got.text, c.says) {
			t.Errorf("%.80s at its limit of %d: %s", route, c.limit, got.text)
		}
		route, body = c.request(c.limit + 1)
		a.want(c.beyond, route, body).has(c.says)
	}

	const queue = "POST" + A + "/conversations/queue/messages"
	a.want(202, queue, unending)
	for range 1000 {
		a.want(202, queue, hello)
	}
	if a.want(429, queue, hello).has("1000 messages").header.Get("Retry-After") == "" {
		t.Error("a full queue's refusal has no Retry-After")
	}
}

func TestAWorkersLimitsAtTheirEdges(t *testing.T) {
	a := start(t, 1)
	const A, longest = " /v1/agents/edge/a", 128 << 10
	a.want(200, "PUT"+A, `{"model":"test:echo","tools":["workers/*"]}`)
	tools := make([]tooltest.Tool, 513)
	for i := range tools {
		tools[i] = tooltest.Tool{
			Name:     fmt.Sprint("t", i),
			ReadOnly: true,
			Handle: func(context.Context, tooltest.Call) tooltest.Result {
				return tooltest.Result{Text: padded("*", longest+i)}
			},
		}
	}
	a.cluster.Connect(tooltest.NewWorker(tools...), a.cluster.Nodes[0])
	var offered protocol.Resolved
	clustertest.Eventually(t, "the tools are offered", func() bool {
		offered = decoded[protocol.Resolved](a.want(200, "GET"+A+"/resolved", ""))
		return len(offered.Servers[0].Tools) > 0
	})
	if got := len(offered.Servers[0].Tools); got != 512 {
		t.Errorf("%d of a worker's 513 tools are offered", got)
	}
	for i, cut := range []bool{false, true} {
		text := decoded[protocol.Reply](
			a.want(200, "POST"+A+"/reply", fmt.Sprintf(`{"content":"/call workers__t%d {}"}`, i)),
		).Text
		if len(text) != longest || strings.Contains(text, "truncated") != cut {
			t.Errorf(
				"a result of %d bytes reached the model as %d, ending %q",
				longest+i,
				len(text),
				text[max(len(text)-80, 0):],
			)
		}
	}
}
