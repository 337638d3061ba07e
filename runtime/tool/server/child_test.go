package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"
	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// The test binary also plays a server, and a node that starts one.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "server":
		playServer()
	case "node":
		if _, err := NewPool(Options{AllowCommands: true}).Tools(context.Background(), "s", stubborn(os.Getenv("WITNESS"))); err == nil {
			fmt.Println("ready")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	default:
		goleak.VerifyTestMain(m)
	}
}

func playServer() {
	s := mcpserver.NewMCPServer("s", "1")
	s.AddTool(mcp.NewTool("dump"), dump)
	s.AddTool(mcp.NewTool("env"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(strings.Join(os.Environ(), "\n")), nil
	})
	s.AddTool(mcp.NewTool("crash"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		fmt.Fprintln(os.Stderr, "cannot sign in with", os.Getenv("TOKEN"))
		os.Exit(1)
		return nil, nil
	})
	fmt.Println("a banner that is not JSON")
	if witness, err := net.Dial("tcp", os.Getenv("WITNESS")); err == nil {
		defer io.Copy(io.Discard, witness) //nolint:errcheck // it outstays its input, until the test ends
	}
	_ = mcpserver.ServeStdio(s)
}

func command() protocol.Server {
	return protocol.Server{Command: []string{os.Args[0]}, Env: map[string]string{"ROLE": "server", "TOKEN": secret}}
}

// stubborn is a server behind a launcher, which outlives its input and holds a connection to witness for as long as it lives.
func stubborn(witness string) protocol.Server {
	return protocol.Server{
		Command: []string{"/bin/sh", "-c", `trap '' TERM; "$0"; exit`, os.Args[0]},
		Env:     map[string]string{"ROLE": "server", "WITNESS": witness},
	}
}

func TestChildGetsNoneOfTheNodesEnvironment(t *testing.T) {
	t.Setenv("WARDRIK_KEY", "node-key")
	got := testPool(t, nil).Call(t.Context(), "s", command(), call("env", "{}"), nil)
	if strings.Contains(got.Text, "node-key") || !strings.Contains(got.Text, "PATH=") || !strings.Contains(got.Text, "TOKEN="+secret) {
		t.Errorf("got %+v", got)
	}
}

func TestCommandsMustBeAllowedAndExist(t *testing.T) {
	forbidding := NewPool(Options{})
	defer forbidding.Close()
	if got := forbidding.Call(t.Context(), "s", command(), call("env", "{}"), nil); got.Fate != tool.NotSent || !strings.Contains(got.Text, "--allow-commands") {
		t.Errorf("got %+v", got)
	}
	absent := protocol.Server{Command: []string{"no-such", "--key=" + secret}}
	if _, err := testPool(t, nil).Tools(t.Context(), "s", absent); err == nil || !strings.Contains(err.Error(), `"no-such"`) {
		t.Errorf("got %v", err)
	}
}

func TestChildThatCrashesIsStartedAgain(t *testing.T) {
	p := testPool(t, nil)
	if got := p.Call(t.Context(), "s", command(), call("crash", "{}"), nil); got.Fate != tool.MayHaveRun {
		t.Errorf("the crash gave %+v", got)
	}
	if got := p.Call(t.Context(), "s", command(), call("env", "{}"), nil); got.IsError {
		t.Errorf("the next call gave %+v", got)
	}
}

func TestGrandchildEndsWithItsNode(t *testing.T) {
	for name, start := range map[string]func(t *testing.T, witness string) (end func()){
		"closed": func(t *testing.T, witness string) func() {
			p := testPool(t, nil)
			if _, err := p.Tools(t.Context(), "s", stubborn(witness)); err != nil {
				t.Fatal(err)
			}
			return p.Close
		},
		"killed": func(t *testing.T, witness string) func() {
			node := exec.CommandContext(t.Context(), os.Args[0])
			node.Env = []string{"ROLE=node", "WITNESS=" + witness}
			_, _ = node.StdinPipe()
			out, _ := node.StdoutPipe()
			if err := node.Start(); err != nil {
				t.Fatal(err)
			}
			if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			return func() { _, _ = node.Process.Kill(), node.Wait() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			witness, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer witness.Close()
			end := start(t, witness.Addr().String())
			alive, err := witness.Accept()
			if err != nil {
				t.Fatal(err)
			}
			defer alive.Close()
			end()
			_ = alive.SetReadDeadline(time.Now().Add(30 * time.Second))
			if _, err := io.ReadAll(alive); err != nil {
				t.Errorf("the server lives on: %v", err)
			}
		})
	}
}
