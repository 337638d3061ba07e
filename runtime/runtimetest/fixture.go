package runtimetest

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// Fixture is one conversation of an agent that has an org, a worker and a provider to itself.
type Fixture struct {
	*Cluster
	T      *testing.T
	Ctx    context.Context
	Org    string
	Target protocol.Target

	API      modeltest.API
	Model    string
	Provider *modeltest.Server
	Worker   *tooltest.Worker
	Socket   *tooltest.Socket
	// Last is the newest message. Sending it again waits for its run.
	Last protocol.ReplyRequest
	Sent int
}

// Beside is another conversation of the same agent.
func (s Fixture) Beside(conversation string) *Fixture {
	s.Target.Conversation = conversation
	return &s
}

// Ops is the operations of a caller who may do everything, through the first node that runs.
func (s *Fixture) Ops() *api.Scope { return s.Root(s.Running()[0]) }

// Offer connects a worker with these tools to the last node that runs.
func (s *Fixture) Offer(tools ...tooltest.Tool) {
	s.Worker = tooltest.NewWorker(tools...)
	s.ConnectWorker(s.Running()[len(s.Running())-1])
}

// ConnectWorker opens a socket from the fixture's worker to a node.
func (s *Fixture) ConnectWorker(n *clustertest.Node) {
	s.Socket = s.ConnectFor(s.Org+"/*", s.Worker, n)
}

// Provide gives the agent a strict fake provider, whose tokens cost a millionth of a dollar each.
func (s *Fixture) Provide(respond modeltest.Responder, options ...modeltest.Option) {
	s.Provider, s.Model = modeltest.New(s.T, respond, options...), s.Org+":claude-sonnet-4-5"
	s.Configure(func(document *protocol.Settings) {
		document.Endpoints[s.Org] = protocol.Endpoint{API: string(s.API), BaseURL: s.Provider.BaseURL(s.API)}
		document.Prices[s.Model] = protocol.Price{Input: new(1.0), Output: new(1.0)}
	})
}

// Configure changes the cluster's Settings.
func (s *Fixture) Configure(change func(*protocol.Settings)) {
	s.T.Helper()
	document := protocol.Settings{
		Endpoints: map[string]protocol.Endpoint{}, Prices: map[string]protocol.Price{},
		Policies: map[string]protocol.Policy{}, Servers: map[string]protocol.Server{},
	}
	current, version, err := s.Ops().Settings(s.Ctx)
	s.OK(err)
	s.OK(json.Unmarshal(must.Get(json.Marshal(current))(s.T), &document))
	change(&document)
	_, err = s.Ops().PutSettings(s.Ctx, document, version)
	s.OK(err)
}

// DefineAgent takes a definition's JSON, fills in the fixture's model and its worker's tools, and waits for the tools.
func (s *Fixture) DefineAgent(document string) {
	s.T.Helper()
	s.OK(s.TryDefine(document))
	s.AwaitTools(s.Target.Agent)
}

// TryDefine is DefineAgent for a definition that may be refused. It does not wait.
func (s *Fixture) TryDefine(document string) error {
	s.T.Helper()
	d := protocol.Definition{Model: s.Model}
	if s.Worker != nil {
		d.Tools = []string{"workers/*"}
	}
	s.OK(json.Unmarshal([]byte(document), &d))
	_, err := s.Ops().Define(s.Ctx, s.Target.Agent, d)
	return err
}

// Send commits a message of these lines, and does not wait for its run.
func (s *Fixture) Send(lines ...string) protocol.Accepted {
	s.T.Helper()
	s.Sent++
	s.Last = protocol.ReplyRequest{Ask: protocol.Ask{ID: fmt.Sprint("m", s.Sent), Content: strings.Join(lines, "\n")}}
	accepted, err := s.Ops().Ask(s.Ctx, s.Target, s.Last.Ask)
	s.OK(err)
	return accepted
}

// Reply waits for the newest message's run to end or park, through any failover.
func (s *Fixture) Reply() protocol.Reply {
	s.T.Helper()
	for {
		reply, err := s.Ops().Reply(s.Ctx, s.Target, s.Last)
		if protocol.TypeOf(err) != protocol.Unavailable {
			s.OK(err)
			return reply
		}
	}
}

// Approve lets a call go ahead.
func (s *Fixture) Approve(interrupt protocol.Interrupt) {
	s.T.Helper()
	_, err := s.Ops().Approve(s.Ctx, s.Target, interrupt.ID, "")
	s.OK(err)
}

// Deny turns a call down.
func (s *Fixture) Deny(interrupt protocol.Interrupt, reason string) {
	s.T.Helper()
	_, err := s.Ops().Deny(s.Ctx, s.Target, interrupt.ID, reason)
	s.OK(err)
}

// EditRows commits a transaction on the conversation's rows, as only time or a long history otherwise could.
func (s *Fixture) EditRows(edit func(tx *rows.Tx, c rows.Conversation)) {
	s.T.Helper()
	n := s.Running()[0]
	s.Await("the rows are edited", func() bool {
		s.OK(n.Barrier(s.Ctx))
		tx := rows.NewTx(n.Store(), n.Store().NewID())
		agent, _ := tx.Agent(s.Target.Agent)
		edit(tx, agent.Conversation(s.Target.Conversation))
		return must.Get(n.Commit(s.Ctx, &tx.Command))(s.T).Outcome == fsm.Applied
	})
}

// MoveTo moves the conversation to a node, and checks that it is there.
func (s *Fixture) MoveTo(n *clustertest.Node, live bool) protocol.Summary {
	s.T.Helper()
	summary, err := s.Ops().Move(s.Ctx, s.Target, protocol.Move{Node: n.Name, Live: live})
	s.OK(err)
	if summary.Node == nil || *summary.Node != n.Name {
		s.T.Fatalf("after a move to %s: %+v", n.Name, summary)
	}
	return summary
}

// Elsewhere is a running node that does not own the conversation.
func (s *Fixture) Elsewhere() *clustertest.Node { return s.Running(s.Owner(s.Target))[0] }

// Follow opens a stream on a node. The function that it returns reads up to the next event of a type, and gives that
// event's data and the text of the newest message so far.
func (s *Fixture) Follow(
	n *clustertest.Node, from protocol.Cursor,
) func(protocol.EventType) (protocol.EventData, string) {
	next, stop := iter.Pull2(must.Get(s.Root(n).Follow(s.Ctx, s.Target, protocol.EventQuery{After: from}))(s.T))
	s.T.Cleanup(stop)
	text := ""
	return func(until protocol.EventType) (protocol.EventData, string) {
		s.T.Helper()
		for {
			event, err, more := next()
			s.OK(err)
			if !more {
				s.T.Fatalf("the stream ended before %s", until)
			}
			data := must.Get(event.Decode())(s.T)
			switch event.Type {
			case protocol.EventMessageStarted:
				text = ""
			case protocol.EventMessageDelta:
				text += data.Delta
			}
			if event.Type == until {
				return data, text
			}
		}
	}
}
