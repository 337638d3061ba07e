package server

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// reference returns the folder of the programs from other makers, and the reference server's script.
func reference(t *testing.T) (folder, script string) {
	folder = os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	return folder, filepath.Join(folder, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
}

func TestReferenceServerAsACommand(t *testing.T) {
	_, script := reference(t)
	useReference(t, testPool(t, nil), protocol.Server{Command: []string{"node", script, "stdio"}})
}

// port returns a URL, and a way to start programs that serve it one after another.
func port(t *testing.T) (url string, start func(arguments ...string) (stop func())) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String() + "/mcp", func(arguments ...string) (stop func()) {
		socket, err := listener.File()
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		node := exec.Command("node", arguments...)
		node.Env, node.ExtraFiles = environment(nil), []*os.File{socket}
		if err := node.Start(); err != nil {
			t.Fatal(err)
		}
		stop = func() { _, _ = node.Process.Kill(), node.Wait() }
		t.Cleanup(stop)
		return stop
	}
}

func TestReferenceServerOverHTTP(t *testing.T) {
	folder, script := reference(t)
	url, serve := port(t)
	start := func() func() {
		return serve("--import", filepath.Join(folder, "inherit-listener.js"), script, "streamableHttp")
	}
	stop := start()
	p, config := testPool(t, nil), protocol.Server{URL: url}
	defer p.Close()
	useReference(t, p, config)

	stop()
	stop = start()
	p.opts.Client.CloseIdleConnections() // or the call could cross with the news that its connection is dead
	if got := p.Call(t.Context(), "s", config, call("echo", `{"message":"again"}`), nil); got.Text != "Echo: again" {
		t.Errorf("after a restart: %+v", got)
	}

	// Its next release speaks only the stateless revision.
	stop()
	serve(filepath.Join(folder, "stateless-server.js"), "http")
	p.opts.Client.CloseIdleConnections()
	useStateless(t, p, config)
}

func TestStatelessServerAsACommand(t *testing.T) {
	folder, _ := reference(t)
	command := []string{"node", filepath.Join(folder, "stateless-server.js"), "stdio"}
	useStateless(t, testPool(t, nil), protocol.Server{Command: command})
}

// useStateless calls before it lists, as a node does that has taken over a run.
func useStateless(t *testing.T, p *Pool, config protocol.Server) {
	var reports int
	stock := call("stock", `{"region":"Zürich"}`)
	got := p.Call(t.Context(), "s", config, stock, func(tool.Progress) { reports++ })
	if got.Text != `{"count":3,"unit":"box"}` || got.Beside != "stock in Zürich for "+stock.ID || reports != 1 {
		t.Fatalf("got %+v after %d reports of progress", got, reports)
	}
	if got := p.Call(t.Context(), "s", config, call("two_rounds", `{}`), nil); got.Text != "continued from halfway" {
		t.Errorf("a call of two rounds gave %+v", got)
	}
	if specs, err := p.Tools(t.Context(), "s", config); len(specs) != 3 {
		t.Fatalf("listed %v, %v", specs, err)
	}
	p.Call(t.Context(), "s", config, call("grow", `{}`), nil)
	clustertest.Eventually(t, "the new tool is announced", func() bool {
		specs, _ := p.Tools(t.Context(), "s", config)
		return len(specs) == 4
	})
}

func useReference(t *testing.T, p *Pool, config protocol.Server) {
	specs, err := p.Tools(t.Context(), "s", config)
	if err != nil {
		t.Fatal(err)
	}
	set := tool.NewSet(specs)
	if err := set.Check("s/get-sum", []byte(`{"a":"two"}`)); err == nil || !strings.Contains(err.Error(), "a: got string") {
		t.Errorf("bad arguments gave %v", err)
	}
	var reports int
	for _, test := range []struct{ name, arguments, want string }{
		{"echo", `{"message":"héllo"}`, "Echo: héllo"},
		{"get-sum", `{"a":2,"b":3}`, "is 5"},
		{"get-tiny-image", `{}`, "[image: image/png, "},
		{"get-resource-links", `{"count":2}`, "[link: demo://"},
		{"get-resource-reference", `{}`, "[resource: demo://"},
		{"get-structured-content", `{"location":"Chicago"}`, `{"temperature":`},
		{"trigger-long-running-operation", `{"duration":0.1,"steps":2}`, "completed"},
	} {
		if err := set.Check("s/"+test.name, []byte(test.arguments)); err != nil {
			t.Errorf("%s: %v", test.name, err)
		}
		got := p.Call(t.Context(), "s", config, call(test.name, test.arguments), func(tool.Progress) { reports++ })
		if got.IsError || !strings.Contains(got.Text, test.want) {
			t.Errorf("%s gave %+v, want %q", test.name, got, test.want)
		}
	}
	if reports != 2 {
		t.Errorf("%d reports of progress, want 2", reports)
	}
	if got := p.Call(t.Context(), "s", config, call("get-sum", `{}`), nil); got.Fate != tool.Answered || !got.IsError {
		t.Errorf("a refused call gave %+v", got)
	}
}
