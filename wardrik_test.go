package wardrik_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const triage = "acme/triage"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, what string, err error, want protocol.ErrorType) {
	t.Helper()
	if protocol.TypeOf(err) != want {
		t.Errorf("%s: got %v (%q), want %s", what, err, protocol.TypeOf(err), want)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func newConfig(t *testing.T) wardrik.Config {
	return wardrik.Config{
		Name: "app", DataDir: t.TempDir(), Key: wardrik.NewKey(), RPC: "127.0.0.1:0", Gossip: "127.0.0.1:0",
		Getenv: func(string) string { return "" },
	}
}

// open returns a ready node.
func open(t *testing.T, cfg wardrik.Config) *wardrik.Node {
	t.Helper()
	node, err := wardrik.Open(cfg)
	check(t, err)
	t.Cleanup(func() { node.Close() })
	check(t, node.WaitReady(patient(t)))
	return node
}

func root(node *wardrik.Node) *wardrik.Scope {
	return node.As(protocol.Deployment, []protocol.Role{protocol.Owner}, []string{"*"})
}

func define(t *testing.T, node *wardrik.Node, agent protocol.AgentID, model string) protocol.Target {
	t.Helper()
	_, err := root(node).Define(patient(t), agent, protocol.Definition{Model: model})
	check(t, err)
	return protocol.Target{Agent: agent}
}

func saying(text string) protocol.ReplyRequest {
	return protocol.ReplyRequest{Ask: protocol.Ask{Content: text}}
}

func TestScopeHasTheChecksOfAToken(t *testing.T) {
	ctx, node := patient(t), open(t, newConfig(t))
	ours, theirs := define(t, node, triage, "test:echo"), define(t, node, "globex/triage", "test:echo")
	resources := []string{"acme/*"}
	maria := node.As("acme/@maria", []protocol.Role{protocol.Messenger, protocol.Reader}, resources)
	resources[0] = "*" // must not widen her

	_, err := maria.Reply(ctx, ours, saying("Hello."))
	check(t, err)
	timeline, err := maria.Timeline(ctx, ours, protocol.PageBack{})
	check(t, err)
	if sender := timeline.Items[0].Sender; sender == nil || sender.ID != "acme/@maria" {
		t.Errorf("the sender is %v", sender)
	}
	_, err = maria.Reply(ctx, theirs, saying("Hello."))
	refused(t, "another org's agent", err, protocol.NotFound)
	refused(t, "a missing role", maria.Forget(ctx, triage), protocol.Forbidden)
	_, err = maria.Read(ctx, protocol.Target{Agent: "acme//"})
	refused(t, "a bad ID", err, protocol.InvalidRequest)
}

func TestScopeHasTheOperationsOfTheClient(t *testing.T) {
	scope := reflect.ValueOf(&wardrik.Scope{})
	for method, remote := range reflect.ValueOf(&client.Client{}).Methods() {
		if method.Name == "Close" || method.Name == "Serve" || method.Name == "Readiness" { // about connections
			continue
		}
		if local := scope.MethodByName(method.Name); !local.IsValid() || local.Type() != remote.Type() {
			t.Errorf("Scope lacks %s %v", method.Name, remote.Type())
		}
	}
}

func TestNoInternalTypeIsPublic(t *testing.T) {
	for _, value := range []any{wardrik.Config{}, wardrik.Grant{}, wardrik.Node{}, wardrik.Scope{}} {
		kind := reflect.TypeOf(value)
		var surface []reflect.Type
		for field := range kind.Fields() {
			if field.IsExported() {
				surface = append(surface, field.Type)
			}
		}
		for method := range reflect.PointerTo(kind).Methods() {
			surface = append(surface, method.Type)
		}
		for _, part := range surface {
			for _, internal := range []string{"runtime.", "access.", "cluster.", "keyring.", "fsm.", "model.", "httpapi.", "websocket."} {
				if strings.Contains(part.String(), internal) {
					t.Errorf("%v exposes %v", kind, part)
				}
			}
		}
	}
}

func TestReopenedNodeKeepsItsAgents(t *testing.T) {
	ctx, cfg := patient(t), newConfig(t)
	node := open(t, cfg)
	agent := define(t, node, triage, "test:echo")
	_, err := root(node).Reply(ctx, agent, saying("Before."))
	check(t, err)
	check(t, node.Shutdown(ctx))
	check(t, node.Shutdown(ctx))
	check(t, node.Err())
	_, err = root(node).Read(ctx, agent)
	refused(t, "a read after Shutdown", err, protocol.Unavailable)
	refused(t, "waiting after Shutdown", node.WaitReady(ctx), protocol.Unavailable)

	timeline, err := root(open(t, cfg)).Timeline(ctx, agent, protocol.PageBack{})
	check(t, err)
	if len(timeline.Items) != 2 || timeline.Items[0].Text != "Before." {
		t.Errorf("the timeline is %+v", timeline.Items)
	}
}

func TestCloseEndsAllThatIsInFlight(t *testing.T) {
	ctx, cfg, gate := patient(t), newConfig(t), modeltest.NewGate()
	fake := modeltest.New(t, modeltest.Script(modeltest.Reply{Text: "Never finished.", Hold: gate}))
	cfg.Getenv = func(name string) string {
		return map[string]string{"OPENAI_BASE_URL": fake.BaseURL(modeltest.OpenAI), "OPENAI_API_KEY": modeltest.DefaultKey}[name]
	}
	server := httptest.NewUnstartedServer(nil)
	before := goleak.IgnoreCurrent()
	node := open(t, cfg)
	server.Config.Handler = node.Handler()
	server.Start()
	token, err := node.CreateRootToken(ctx, "test")
	check(t, err)
	agent := define(t, node, triage, "openai:gpt-4o-mini")
	socket := tooltest.NewWorker(tooltest.Tool{Name: "refund"}).Dial(t, server.URL+"/v1/workers", token)
	remote := dial(t, server.URL, token)
	overHTTP, err := remote.Follow(ctx, agent, protocol.EventQuery{})
	check(t, err)
	inProcess := make(chan error)
	go func() {
		_, err := root(node).Reply(ctx, agent, saying("Hello."))
		inProcess <- err
	}()

	for event, err := range overHTTP {
		if err != nil {
			refused(t, "the stream", err, protocol.Unavailable)
		} else if event.Type == protocol.EventMessageDelta {
			check(t, node.Close())
		}
	}
	refused(t, "the reply", <-inProcess, protocol.Unavailable)
	<-socket.Done()
	<-node.Done()
	remote.Close()
	server.Close() // waits for every request
	goleak.VerifyNone(t, before)
}

func TestFatalConditionStopsTheNode(t *testing.T) {
	first, second := newConfig(t), newConfig(t)
	second.Join = []string{open(t, first).GossipAddr()}

	node, err := wardrik.Open(second)
	check(t, err)
	err = node.WaitReady(patient(t))
	if err == nil || !strings.Contains(err.Error(), "different key") || !errors.Is(err, node.Err()) {
		t.Fatalf("WaitReady gave %v, and Err %v", err, node.Err())
	}
	<-node.Done()
	second.Join = nil
	open(t, second) // it let go of its directory without a Close
}

func TestWaitReadySaysWhatItWaitedFor(t *testing.T) {
	cfg := newConfig(t)
	cfg.Expect = 3
	node, err := wardrik.Open(cfg)
	check(t, err)
	defer node.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := node.WaitReady(ctx); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "not ready") {
		t.Errorf("got %v", err)
	}
}

func TestBadConfigWritesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*wardrik.Config){
		"WARDRIK_KEY":   func(c *wardrik.Config) { c.Key = "" },
		"--data":        func(c *wardrik.Config) { c.DataDir = "" },
		"--name":        func(c *wardrik.Config) { c.Name = "two words" },
		"--cors-origin": func(c *wardrik.Config) { c.CORSOrigins = []string{"https://app.example/page"} },
	} {
		cfg := newConfig(t)
		dir := cfg.DataDir
		spoil(&cfg)
		if _, err := wardrik.Open(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("a bad %s left %v", want, left)
		}
	}
}
