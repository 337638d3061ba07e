package server

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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

func TestReferenceServerOverHTTP(t *testing.T) {
	folder, script := reference(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	start := func() (stop func()) {
		socket, err := listener.File()
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		node := exec.Command("node", "--import", filepath.Join(folder, "inherit-listener.js"), script, "streamableHttp")
		node.Env, node.ExtraFiles = environment(nil), []*os.File{socket}
		if err := node.Start(); err != nil {
			t.Fatal(err)
		}
		stop = func() { _, _ = node.Process.Kill(), node.Wait() }
		t.Cleanup(stop)
		return stop
	}
	stop := start()
	p, config := testPool(t, nil), protocol.Server{URL: "http://" + listener.Addr().String() + "/mcp"}
	defer p.Close()
	useReference(t, p, config)

	stop()
	start()
	p.opts.Client.CloseIdleConnections() // or the call could cross with the news that its connection is dead
	if got := p.Call(t.Context(), "s", config, call("echo", `{"message":"again"}`), nil); got.Text != "Echo: again" {
		t.Errorf("after a restart: %+v", got)
	}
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
