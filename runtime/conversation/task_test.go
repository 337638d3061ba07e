package conversation_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestARunAwaitsTheReferenceServersTask(t *testing.T) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	script := filepath.Join(folder, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	options := runtimetest.Options{Runtime: func(cfg *runtime.Config) { cfg.AllowCommands = true }}
	s := runtimetest.StartSuite(t, 1, options).Fixture(t, "")
	s.Configure(func(settings *protocol.Settings) {
		settings.Servers["lab"] = protocol.Server{Command: []string{"node", script, "stdio"}}
	})
	s.DefineAgent(`{"tools": ["lab/*"], "idle_timeout": 0.001}`)
	s.Send(`/call lab__simulate-research-query {"topic": "tides"}`)
	s.Approve(s.Parks(protocol.ToolApproval)[0])
	s.AwaitLogged(protocol.EventRunCompleted, 1) // with no Reply to keep it awake
	s.Completes("Research Report: tides")
	s.Equal("deferrals", len(s.Logged(protocol.EventToolCallDeferred)), 1)
}
