package worker

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// runScript runs one of the programs from other makers until the test ends.
func runScript(t *testing.T, script string, arguments ...string) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	node := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join(folder, script)}, arguments...)...)
	node.Stderr = t.Output()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
}

func TestWorkerOnTheOfficialSDK(t *testing.T) {
	sites := startSites(t, 1, nil)
	runScript(t, "worker.js", sites[0].url, "*")
	sites.awaitOffered(t, agent, "workers/find_order{true false false} workers/refund_order{false false false}")

	specs, _, _ := sites[0].hub.Offered(agent)
	call := newCall("call_1", "refund_order")
	call.Arguments = []byte(`{"order":"A1","receipt_to":"a@example.com"}`)
	if set := tool.NewSet(specs); set.Check(call.Name, call.Arguments) != nil || set.Check(call.Name, nil) == nil {
		t.Errorf("misread the schema %s", specs[1].Schema)
	}
	var reports int
	got := sites[0].hub.Call(t.Context(), sites[0].self(t), call, func(tool.Progress) { reports++ })
	if got.Text != "refunded A1 for acme/triage as call_1" || got.CostMicroUSD == nil || *got.CostMicroUSD != 10000 || reports != 1 {
		t.Errorf("got %+v after %d reports of progress", got, reports)
	}
	call.Name = "workers/find_order"
	if got := sites[0].call(t, call); got.Fate != tool.Answered || !got.IsError || got.Text != "no order A1" {
		t.Errorf("got %+v", got)
	}
}

func TestWorkerThatSpeaksOnlyTheStatelessRevision(t *testing.T) {
	sites := startSites(t, 1, nil)
	runScript(t, "stateless-server.js", "worker", sites[0].url)
	const rest = "workers/grow{false false false} workers/stock{false false false} workers/two_rounds{false false false}"
	sites.awaitOffered(t, agent, rest)
	if got := sites[0].call(t, newCall("call_1", "two_rounds")); got.Text != "continued from halfway" {
		t.Errorf("got %+v", got)
	}
	sites[0].call(t, newCall("call_2", "grow"))
	sites.awaitOffered(t, agent, "workers/extra{false false false} "+rest)
}
