package worker

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wardrikd/wardrik/runtime/tool"
)

func TestWorkerOnTheOfficialSDK(t *testing.T) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	sites := startSites(t, 1, nil)
	node := exec.CommandContext(t.Context(), "node", filepath.Join(folder, "worker.js"), sites[0].url, "*")
	node.Stderr = t.Output()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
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
