package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// TestDashboard sets the stage for the Chromium tests in http/ui/test.
func TestDashboard(t *testing.T) {
	if os.Getenv("WARDRIK_INTEROP") == "" {
		t.Skip("needs chromium on PATH and npm ci in http/ui; run make ui-test, or set WARDRIK_INTEROP")
	}
	c := newCluster(t)
	c.Env = modeltest.New(t, shopAssistant()).Env()
	c.form()

	const prefix = "/ops/wardrik"
	front := httptest.NewServer(http.StripPrefix(prefix,
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Node("c").HTTP})))
	defer front.Close()
	defer front.CloseClientConnections()

	nodes := map[string]any{}
	for _, n := range c.Nodes {
		nodes[n.Name] = map[string]any{"url": n.URL(), "pid": n.PID()}
	}
	stage, err := json.Marshal(map[string]any{"token": c.token, "nodes": nodes, "prefixed": front.URL + prefix})
	check(t, err)
	// These are many tests in one, each with its own limit, so they outlast the cluster's for a single test.
	ctx, cancel := context.WithTimeout(t.Context(), 8*patience)
	defer cancel()
	tests := loopback.Command(ctx, append(os.Environ(), "WARDRIK_STAGE="+string(stage)),
		"node", "--import=tsx", "--test-reporter=spec", "test/dashboard.test.ts")
	tests.Dir, tests.Stdout, tests.Stderr = "../../../http/ui", t.Output(), t.Output()
	check(t, tests.Run())
}

const refunded = `Your refund is on its way, and there is **no need to send it back**.

| Order | Item | Refund |
|---|---|--:|
| %s | Stoneware teapot | $42.50 |

It should reach your card within five days, under the reference ` + "`re_8841`."

// shopAssistant plays the model. The first time that it tells its story, it never gets past the first word.
func shopAssistant() modeltest.Responder {
	var told atomic.Bool
	return func(req modeltest.Request) modeltest.Reply {
		reply := modeltest.Reply{Usage: model.Usage{Input: int64(4200 + 650*len(req.Messages)), Output: 180}}
		order, results := regexp.MustCompile(`A-\d+`).FindString(req.Prompt()), req.Results()
		switch {
		case strings.Contains(req.Prompt(), "story"):
			reply.Text = "Once upon a time a parcel came home."
			if !told.Swap(true) {
				reply.Fault = modeltest.Stall
			}
		case strings.Contains(req.Prompt(), "saga"):
			reply.Text, reply.Fault = strings.Repeat("la", 4500)+"-and-on it goes", modeltest.Stall
		case strings.Contains(req.Prompt(), "crowded"):
			reply.Status, reply.RetryAfter, reply.Error = http.StatusTooManyRequests, 20*time.Second, "too many callers"
		case order == "":
			reply.Text = "Hello! How can I help?"
		case len(results) == 0:
			reply.Reasoning = "I should check what was paid for " + order + " before I promise anything."
			reply.Calls = []modeltest.Call{{
				Name: "workers__lookup_order", Arguments: fmt.Sprintf(`{"order": %q}`, order),
			}}
		case strings.Contains(results[0].Text, "teapot"):
			reply.Calls = []modeltest.Call{{
				Name: "workers__refund", Arguments: fmt.Sprintf(`{"order": %q, "usd": 42.5}`, order),
			}}
		default:
			reply.Text = fmt.Sprintf(refunded, order)
		}
		return reply
	}
}
