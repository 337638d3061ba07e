package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// mall is a cluster that tests share, each in an org of its own.
type mall struct {
	*runtimetest.Cluster
	t    *testing.T
	orgs atomic.Int32
}

func openMall(t *testing.T, size int, opts runtimetest.Options) *mall {
	t.Parallel()
	return &mall{Cluster: runtimetest.Start(t, size, opts), t: t}
}

// run is a subtest on a main conversation.
func (m *mall) run(name string, test func(*shop)) {
	m.t.Run(name, func(t *testing.T) { test(m.shop(t, "")) })
}

// runOnBoth is a subtest on a main conversation, and another on a named one.
func (m *mall) runOnBoth(name string, test func(*shop)) {
	m.run(name+"/main", test)
	m.t.Run(name+"/named", func(t *testing.T) { test(m.shop(t, "C1")) })
}

// runInBothFormats is a subtest for each of the providers' wire formats.
func (m *mall) runInBothFormats(name string, test func(*shop)) {
	for _, api := range []modeltest.API{modeltest.Anthropic, modeltest.OpenAI} {
		m.run(name+"/"+string(api), func(s *shop) {
			s.api = api
			test(s)
		})
	}
}

// shop is one conversation of an agent that has an org, a worker and a provider to itself.
type shop struct {
	*runtimetest.Cluster
	t      *testing.T
	ctx    context.Context
	org    string
	target protocol.Target

	api    modeltest.API
	model  string
	fake   *modeltest.Server
	worker *tooltest.Worker
	socket *tooltest.Socket
	// last is the newest message. Sending it again waits for its run.
	last protocol.ReplyRequest
	sent int
}

func (m *mall) shop(t *testing.T, conversation string) *shop {
	s := &shop{Cluster: m.In(t), t: t, org: fmt.Sprint("org", m.orgs.Add(1)), api: modeltest.Anthropic, model: "test:echo"}
	s.ctx, s.target = s.Context(), protocol.Target{Agent: protocol.AgentID(s.org + "/shop"), Conversation: conversation}
	return s
}

// beside is another conversation of the same agent.
func (s shop) beside(conversation string) *shop {
	s.target.Conversation = conversation
	return &s
}

func (s *shop) root() *api.Scope { return s.Root(s.Running()[0]) }

// offer connects a worker to the last node that runs.
func (s *shop) offer(tools ...tooltest.Tool) {
	s.worker = tooltest.NewWorker(tools...)
	s.connect(s.Running()[len(s.Running())-1])
}

func (s *shop) connect(n *clustertest.Node) { s.socket = s.ConnectFor(s.org+"/*", s.worker, n) }

// provide gives the shop a strict fake provider, whose tokens cost a millionth of a dollar each.
func (s *shop) provide(respond modeltest.Responder, options ...modeltest.Option) {
	s.fake, s.model = modeltest.New(s.t, respond, options...), s.org+":claude-sonnet-4-5"
	s.configure(func(document *protocol.Settings) {
		document.Endpoints[s.org] = protocol.Endpoint{API: string(s.api), BaseURL: s.fake.BaseURL(s.api)}
		document.Prices[s.model] = protocol.Price{Input: new(1.0), Output: new(1.0)}
	})
}

func (s *shop) configure(change func(*protocol.Settings)) {
	s.t.Helper()
	document := protocol.Settings{
		Endpoints: map[string]protocol.Endpoint{}, Prices: map[string]protocol.Price{},
		Policies: map[string]protocol.Policy{}, Servers: map[string]protocol.Server{},
	}
	current, version, err := s.root().Settings(s.ctx)
	s.ok(err)
	s.ok(json.Unmarshal(must.Get(json.Marshal(current))(s.t), &document))
	change(&document)
	_, err = s.root().PutSettings(s.ctx, document, version)
	s.ok(err)
}

// define takes a definition's JSON, fills in the shop's model and its worker's tools, and waits for the tools.
func (s *shop) define(document string) {
	s.t.Helper()
	s.ok(s.tryDefine(document))
	s.AwaitTools(s.target.Agent)
}

func (s *shop) tryDefine(document string) error {
	s.t.Helper()
	d := protocol.Definition{Model: s.model}
	if s.worker != nil {
		d.Tools = []string{"workers/*"}
	}
	s.ok(json.Unmarshal([]byte(document), &d))
	_, err := s.root().Define(s.ctx, s.target.Agent, d)
	return err
}

// send commits a message of these lines, and does not wait for its run.
func (s *shop) send(lines ...string) protocol.Accepted {
	s.t.Helper()
	s.sent++
	s.last = protocol.ReplyRequest{Ask: protocol.Ask{ID: fmt.Sprint("m", s.sent), Content: strings.Join(lines, "\n")}}
	accepted, err := s.root().Ask(s.ctx, s.target, s.last.Ask)
	s.ok(err)
	return accepted
}

// reply waits for the newest message's run to end or park, through any failover.
func (s *shop) reply() protocol.Reply {
	s.t.Helper()
	for {
		reply, err := s.root().Reply(s.ctx, s.target, s.last)
		if protocol.TypeOf(err) != protocol.Unavailable {
			s.ok(err)
			return reply
		}
	}
}

// ends waits for the newest message's run, which must end that way. Its text, or its error, must hold each of parts.
func (s *shop) ends(status protocol.RunStatus, parts ...string) protocol.Reply {
	s.t.Helper()
	reply := s.reply()
	if reply.Status != status {
		s.t.Fatalf("the run is not %s: %s\n%s", status, must.Get(json.Marshal(reply))(s.t), s.story())
	}
	if reply.Error != nil {
		s.holds(string(reply.Error.Type)+": "+reply.Error.Message, parts...)
	} else {
		s.holds(reply.Text, parts...)
	}
	s.ok(runtimetest.CheckLog(s.log()))
	return reply
}

func (s *shop) completes(parts ...string) protocol.Reply {
	s.t.Helper()
	return s.ends(protocol.RunCompleted, parts...)
}

// parks waits for the newest message's run, which must wait on people for exactly these reasons.
func (s *shop) parks(reasons ...protocol.InterruptReason) []protocol.Interrupt {
	s.t.Helper()
	interrupts := s.ends(protocol.RunWaiting).Interrupts
	if !slices.EqualFunc(interrupts, reasons, func(i protocol.Interrupt, r protocol.InterruptReason) bool { return i.Reason == r }) {
		s.t.Fatalf("the run does not wait for %v: %s", reasons, must.Get(json.Marshal(interrupts))(s.t))
	}
	return interrupts
}

func (s *shop) approve(interrupt protocol.Interrupt) {
	s.t.Helper()
	_, err := s.root().Approve(s.ctx, s.target, interrupt.ID, "")
	s.ok(err)
}

func (s *shop) deny(interrupt protocol.Interrupt, reason string) {
	s.t.Helper()
	_, err := s.root().Deny(s.ctx, s.target, interrupt.ID, reason)
	s.ok(err)
}

// entered waits for a call to reach a worker's gate, and returns its ID.
func (s *shop) entered(gate *tooltest.Gate) string {
	s.t.Helper()
	select {
	case call := <-gate.Entered:
		return call.Meta.IdempotencyKey
	case <-s.ctx.Done():
		s.t.Fatal("no call reached the worker")
		return ""
	}
}

// ran checks the names of all the calls that the worker began, in the order of the alphabet.
func (s *shop) ran(want string) {
	s.t.Helper()
	var names []string
	for _, call := range s.worker.Calls() {
		names = append(names, call.Name)
	}
	if slices.Sort(names); strings.Join(names, " ") != want {
		s.t.Errorf("the worker ran %q, not %q", names, want)
	}
}

func (s *shop) log() []protocol.Event { return s.Events(s.Running()[0], s.target) }

func (s *shop) story() string { return runtimetest.Names(s.log()) }

// logged is the data of the conversation's events of one type.
func (s *shop) logged(kind protocol.EventType) (found []protocol.EventData) {
	for _, event := range s.log() {
		if event.Type == kind {
			found = append(found, must.Get(event.Decode())(s.t))
		}
	}
	return found
}

func (s *shop) await(what string, holds func() bool) {
	s.t.Helper()
	clustertest.Eventually(s.t, what, holds)
}

func (s *shop) awaitLogged(kind protocol.EventType, count int) {
	s.t.Helper()
	s.await(string(kind), func() bool { return len(s.logged(kind)) >= count })
}

func (s *shop) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) refused(err error, kind protocol.ErrorType, parts ...string) {
	s.t.Helper()
	if protocol.TypeOf(err) != kind {
		s.t.Fatalf("got %v, not an error of type %s", err, kind)
	}
	s.holds(err.Error(), parts...)
}

func (s *shop) holds(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

func (s *shop) equal(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("%s: got %.2000s, want %v", what, fmt.Sprint(got), want)
	}
}

// callsThenResults makes the calls whenever it is sent a message, with opaque data that must come back, and answers with their results.
func callsThenResults(calls ...modeltest.Call) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		results := request.Results()
		if len(results) == 0 {
			return modeltest.Reply{Reasoning: "this needs tools", Text: "one moment", Calls: calls, Sealed: true}
		}
		texts := make([]string, len(results))
		for i, result := range results {
			texts[i] = result.Text
		}
		return modeltest.Reply{Text: strings.Join(texts, "\n")}
	}
}

// shopTools are a read-only tool, an idempotent one and one that changes things. Each passes through hold, and answers with its name.
func shopTools(hold func(tooltest.Handler) tooltest.Handler) []tooltest.Tool {
	tools := []tooltest.Tool{{Name: "lookup", ReadOnly: true}, {Name: "tag", Idempotent: true}, {Name: "refund"}}
	for i := range tools {
		if tools[i].Handle = tooltest.Answer(tools[i].Name + " done"); hold != nil {
			tools[i].Handle = hold(tools[i].Handle)
		}
	}
	return tools
}

// callsEachShopTool is a model that calls the three at once.
func callsEachShopTool() modeltest.Responder {
	return callsThenResults(modeltest.Call{Name: "workers__lookup"}, modeltest.Call{Name: "workers__tag"}, modeltest.Call{Name: "workers__refund"})
}

const allowEverything = `{"policy": {"allow": ["*"]}}`
