package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

const packagesStory = "Once upon a time a parcel came home."

// TestPackages runs the tests of the TypeScript and Python packages, as they are installed outside the checkout.
func TestPackages(t *testing.T) {
	installed := os.Getenv("WARDRIK_PACKAGES")
	if installed == "" {
		t.Skip("needs the folder that .ci/packages fills; run make sdk-test, or set WARDRIK_PACKAGES")
	}
	// The model holds its story after the first word, until a node has been killed.
	var gate atomic.Pointer[modeltest.Gate]
	gate.Store(modeltest.NewGate())
	c := newCluster(t)
	c.Env = append(modeltest.New(t, func(req modeltest.Request) modeltest.Reply {
		if req.Prompt() == "refuse" {
			return modeltest.Reply{Status: http.StatusUnauthorized}
		}
		return modeltest.Reply{Text: packagesStory, Hold: gate.Load()}
	}).Env(), "WARDRIK_CORS_ORIGIN=*")
	c.form()

	control := httptest.NewServer(killerOfFirstNode(c, &gate))
	defer control.Close()
	var urls []string
	for _, n := range c.Nodes {
		urls = append(urls, n.URL())
	}
	stage, err := json.Marshal(map[string]any{
		"urls": urls, "token": c.token, "control": control.URL, "model": claude, "story": packagesStory,
	})
	check(t, err)
	env := append(os.Environ(),
		"WARDRIK_STAGE="+string(stage), "WARDRIK_URL="+strings.Join(urls, ","), "WARDRIK_TOKEN="+c.token)
	run := func(t *testing.T, dir, program string, args ...string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		defer cancel()
		command := loopback.Command(ctx, env, program, args...)
		command.Dir = dir
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	python := filepath.Join(installed, "venv/bin/python")

	t.Run("TypeScript", func(t *testing.T) { run(t, installed, "node", "--test-reporter=spec", "client.test.js") })
	t.Run("Python", func(t *testing.T) { run(t, installed, python, "-m", "unittest", "-v", "test_client") })
	t.Run("chat page", func(t *testing.T) {
		run(t, "../../../http/sdk/typescript", "node", "--test-reporter=spec", "test/example.test.js")
	})
	t.Run("README", func(t *testing.T) {
		readme, err := os.ReadFile("../../../README.md")
		check(t, err)
		program := string(regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(readme)[1])
		contains(t, "its output", run(t, installed, python, "-c", program), "Refunded $20")
	})
}

// killerOfFirstNode lets a test in another language say when the first node dies, and when it is back.
func killerOfFirstNode(c *cluster, gate *atomic.Pointer[modeltest.Gate]) http.Handler {
	first := c.Nodes[0]
	mux := http.NewServeMux()
	mux.HandleFunc("POST /kill", func(http.ResponseWriter, *http.Request) {
		first.Kill()
		gate.Load().Release()
	})
	mux.HandleFunc("POST /restart", func(w http.ResponseWriter, r *http.Request) {
		first.Kill() // a test that failed early left it running
		gate.Swap(modeltest.NewGate()).Release()
		err := first.Start()
		if err == nil {
			err = first.AwaitReady(r.Context())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return mux
}
