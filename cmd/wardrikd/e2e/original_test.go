package e2e

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestTheOriginalsAPIByCurl(t *testing.T) {
	interopFolder(t)
	c := newCluster(t)
	fake := c.withModel(func(r modeltest.Request) modeltest.Reply {
		if results := r.Results(); len(results) > 0 {
			return modeltest.Reply{Text: results[0].Text}
		}
		if order, ok := strings.CutPrefix(r.Prompt(), "Refund "); ok {
			return modeltest.Reply{Calls: []modeltest.Call{{
				Name: "workers__refund", Arguments: `{"order": "` + order + `"}`,
			}}}
		}
		return modeltest.Reply{Text: "All is quiet."}
	})
	c.form()
	root := &terminal{cluster: c, bearer: c.token}
	issued := root.curl(201, "POST", "/v1/tokens", "-d",
		`{"name": "desk", "roles": ["owner"], "resources": ["acme/*"], "principal": "acme/@maria"}`)
	maria, stranger := &terminal{cluster: c, bearer: issued["secret"]}, &terminal{cluster: c}

	maria.talks()
	equal(t, "the instructions", fake.Await(1).Instructions, "You mind the shop.")
	maria.setsTriggers(stranger)
	maria.approves(root)
	maria.endsTheAgent()

	stranger.has(stranger.curl(200, "GET", "/v1/openapi.json"), "paths./v1/agents/{agent}/messages.post")
	stream := maria.open(200, "GET", "/v1/agents/acme/@maria/my%20notes/events", "-H", acceptStream)
	root.curl(200, "DELETE", "/v1/tokens/"+issued["token.id"])
	rest, err := io.ReadAll(stream)
	check(t, err)
	contains(t, "the end of a revoked token's stream", string(rest), "unauthorized")
	maria.has(maria.curl(401, "GET", "/v1/agents"), "error.type=unauthorized", "error.message")
}

const (
	shopPath     = "/v1/agents/acme/shop"
	acceptStream = "Accept: text/event-stream"
)

func (term *terminal) talks() {
	term.curl(200, "PUT", shopPath, "-d",
		`{"model": "anthropic:claude-haiku-4-5", "instructions": "You mind the shop."}`)
	sent := term.curl(202, "POST", shopPath+"/messages", "-d", `{"content": "Any news?"}`)
	stream := term.open(200, "GET", shopPath+"/events?after="+sent["message.cursor"], "-H", acceptStream)
	started := term.has(term.frame(stream, "run.started"), "data.run.message_ids.0="+sent["message.id"])
	completed := term.has(term.frame(stream, "run.completed"), "data.messages.0.parts.0.content=All is quiet.")

	resumed := term.open(200, "GET", shopPath+"/events", "-H", acceptStream, "-H", "Last-Event-ID: "+started["frame"])
	term.has(term.frame(resumed, "run.completed"), "id="+completed["id"])
	fromNow := term.open(200, "GET", shopPath+"/events", "-H", acceptStream)
	term.curl(200, "POST", shopPath+"/reply", "-d", `{"content": "And now?"}`)
	term.has(term.frame(fromNow, "message.created"), "data.message.parts.0.content=And now?",
		"data.sender.id=acme/@maria")
	term.has(term.curl(200, "GET", shopPath+"/events?after="+sent["message.cursor"]),
		"events.0.type=wardrik.message.created", "next")

	term.has(term.curl(200, "GET", shopPath),
		"id=acme/shop", "!conversation", "status=idle", "node", "pending=0", "next_run",
		"spent_today.usd", "activity", "interrupts=[]", "cursor")
	term.has(term.curl(200, "GET", "/v1/agents"), "agents.0.id=acme/shop", "!agents.0.activity", "!agents.0.interrupts",
		"!agents.0.cursor")
	term.has(term.curl(200, "GET", shopPath+"/timeline"), "items.0.text=Any news?",
		"items.1.steps.0.text=All is quiet.")
	term.has(term.curl(200, "GET", shopPath+"/runs"), "totals.runs=2", "runs.0.cost_micro_usd")
	term.has(term.curl(200, "GET", shopPath+"/timeline?conversation=C1"), "items=[]")
	term.has(term.curl(200, "PUT", "/v1/agents/acme/%40maria/my%20notes", "-d", `{"model": "test:echo"}`),
		"id=acme/@maria/my notes")
	refusal := term.has(term.curl(501, "PUT", shopPath, "-d", `{"model": "test:echo", "mood": "sunny"}`),
		"error.type=not_supported")
	contains(term.t, "the refusal", refusal["error.message"], "mood")
}

func (term *terminal) setsTriggers(stranger *terminal) {
	term.curl(204, "PUT", "/v1/secrets/TILL_HOOK?owner=acme", "-d", `{"value": "open sesame"}`)
	term.curl(200, "PUT", shopPath+"/triggers/till", "-d",
		`{"webhook": {"secret": "${TILL_HOOK}"}, "prompt": "Book it."}`)
	stream := term.open(200, "GET", shopPath+"/events", "-H", acceptStream)
	stranger.curl(404, "POST", "/v1/hooks/acme/shop/till", "-d", `{"sale": 1}`)
	stranger.curl(202, "POST", "/v1/hooks/acme/shop/till?token=open%20sesame", "-d", `{"sale": 2}`)
	contains(term.t, "the message", term.frame(stream, "message.created")["data.message"], "Book it.", `{"sale": 2}`)
	term.frame(stream, "run.completed")

	term.curl(404, "PUT", "/v1/agents/acme/nobody/triggers/count", "-d",
		`{"every": "1d", "prompt": "Count the stock."}`)
	term.curl(200, "PUT", shopPath+"/triggers/count", "-d", `{"every": "1d", "prompt": "Count the stock."}`)
	next := term.curl(200, "GET", shopPath)["next_run"]
	term.curl(200, "PUT", shopPath+"/triggers/count", "-d", `{"every": "1d", "prompt": "Count it twice."}`)
	term.has(term.curl(200, "GET", shopPath+"/definition"), "definition.triggers.1.prompt=Count it twice.",
		"next_runs.count="+next)
	term.curl(200, "DELETE", shopPath+"/triggers/count")
}

// serveRefunds connects a worker, which never finishes the order "stuck".
func (term *terminal) serveRefunds() (stop func()) {
	issued := term.curl(201, "POST", "/v1/tokens", "-d",
		`{"name": "till", "roles": ["worker"], "resources": ["acme/agent/*"]}`)
	worker, err := client.New(client.Options{URLs: []string{term.Node("b").URL()}, Token: issued["secret"]})
	check(term.t, err)
	type refund struct {
		Order string `json:"order"`
	}
	ctx, cancel := context.WithCancel(term.ctx)
	served := make(chan error, 1)
	go func() {
		served <- worker.Serve(ctx,
			client.NewTool("refund", "Refunds an order.", func(ctx context.Context, in refund) (string, error) {
				if in.Order == "stuck" {
					<-ctx.Done()
				}
				return "Refunded " + in.Order + " for " + client.CallOf(ctx).Principal + ".", nil
			}))
	}()
	return func() {
		cancel()
		check(term.t, <-served)
		worker.Close()
	}
}

func (term *terminal) approves(root *terminal) {
	defer root.serveRefunds()()
	term.curl(200, "PUT", shopPath, "-d",
		`{"model": "anthropic:claude-haiku-4-5", "tools": ["workers/*"], "policy": {"ask": ["workers/refund"]}}`)
	eventually(term.t, "the worker's tools", func() bool {
		return term.curl(200, "GET", shopPath+"/definition")["missing"] == "[]"
	})
	term.has(term.curl(200, "GET", shopPath+"/resolved"), "policy.0.ask", "servers", "notify", "channels", "workspaces")

	const inC1 = "?conversation=C1"
	stream := term.open(200, "GET", shopPath+"/events"+inC1, "-H", acceptStream)
	park := func(order string) (interrupt string) {
		term.curl(202, "POST", shopPath+"/messages"+inC1, "-d", `{"content": "Refund `+order+`"}`)
		return term.has(term.frame(stream, "run.interrupted"), "conversation=C1")["data.interrupts.0.id"]
	}
	answer := func() string { return term.frame(stream, "run.completed")["data.messages.0.parts.0.content"] }

	interrupt := park("A1")
	term.has(term.curl(200, "GET", shopPath+inC1), "conversation=C1", "status=parked",
		"interrupts.0.arguments.order=A1")
	term.has(term.curl(409, "DELETE", shopPath+"/conversation"+inC1), "error.type=conflict")
	term.curl(200, "POST", shopPath+"/interrupts/"+interrupt+"/approve"+inC1, "-d", `{"note": "Just this once."}`)
	term.has(term.frame(stream, "interrupt.resolved"), "data.resolved_by.id=acme/@maria")
	contains(term.t, "the answer", answer(), "Refunded A1 for acme/@maria.", "Just this once.")

	term.curl(200, "POST", shopPath+"/interrupts/"+park("A2")+"/deny"+inC1, "-d", `{"reason": "It was delivered."}`)
	contains(term.t, "the answer", answer(), "It was delivered.")

	interrupt = park("stuck")
	term.curl(200, "POST", shopPath+"/decisions"+inC1, "-d",
		`{"decisions": [{"id": "`+interrupt+`", "decision": "approve"}]}`)
	term.has(term.curl(200, "GET", shopPath+"/calls"+inC1), "calls.0.id="+interrupt, "calls.0.name=workers/refund")
	term.curl(204, "DELETE", shopPath+"/calls/"+interrupt+inC1)
	contains(term.t, "the answer", answer(), "killed")

	park("A3")
	term.curl(202, "POST", shopPath+"/cancel"+inC1)
	term.frame(stream, "run.cancelled")

	interrupt = park("A4")
	elsewhere := term.except(term.Node(term.curl(200, "GET", shopPath+inC1)["node"]))[0].Name
	root.has(root.curl(200, "POST", shopPath+"/move"+inC1, "-d", `{"node": "`+elsewhere+`"}`), "agent.node="+elsewhere)
	term.frame(stream, "run.cancelled")
	term.curl(409, "POST", shopPath+"/interrupts/"+interrupt+"/approve"+inC1)
}

func (term *terminal) endsTheAgent() {
	term.curl(200, "DELETE", shopPath+"/conversation")
	term.has(term.curl(200, "GET", shopPath+"/timeline"), "items=[]")
	term.has(term.curl(200, "GET", shopPath+"/timeline?conversation=C1"), "items.0.text=Refund A1")
	term.has(term.curl(200, "POST", shopPath+"/stop"), "agent.status=asleep")
	term.curl(404, "GET", shopPath+"/calls")
	term.curl(404, "GET", shopPath+"/runtime")
	term.has(term.curl(200, "POST", shopPath+"/spawn"), "agent.status=idle")
	term.has(term.curl(200, "GET", shopPath+"/runtime"), "memory_bytes", "message_queue", "reductions")
	term.curl(204, "DELETE", shopPath)
	term.has(term.curl(404, "GET", shopPath), "error.type=not_found")
}
