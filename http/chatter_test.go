package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// asChatter has the status of each rule's request for a chatter who reaches the agent, but began none of its
// conversations. Any operation that is not here, and that takes a role, must refuse.
var asChatter = map[string]int{
	"agent.ask": 404, "agent.reply": 404, "agent.answer": 404, "agent.cancel": 404, "agent.events": 404,
	"agent.timeline": 404, "agent.attachment": 404, "agent.cancel_run": 404,
}

// asOwnerOfAnotherOrg has the operations that any org's owner may call, within that org.
var asOwnerOfAnotherOrg = map[string]int{"tokens.create": 403, "tokens.list": 200}

// checkChatter is part of the test of every operation against every role.
func (a *testAPI) checkChatter(chatter caller, op *routes.Operation, rule rule, route, body string) {
	want, open := asChatter[op.ID]
	if open != op.OpenToChatters() {
		a.t.Errorf("%s is documented wrongly for chatters", op.ID)
	}
	if rule.role == routes.Public || rule.role == routes.AnyRole {
		want = rule.allowed
	}
	if open {
		a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
		a.want(200, "POST /v1/agents/acme/triage/conversations/talk/reply", `{"content":"HIDDEN"}`)
	}
	for _, accept := range []string{"Accept: application/json", acceptEvents} {
		got := chatter.do(route, body, accept)
		if got.status != cmp.Or(want, 403) || strings.Contains(got.text, "HIDDEN") {
			a.t.Errorf("%s as chatter: got %d %.300s, want %d", op.ID, got.status, got.text, cmp.Or(want, 403))
		}
	}
}

// person returns a caller whose token c made.
func (c caller) person(principal, resource string, roles ...protocol.Role) caller {
	c.t.Helper()
	request := protocol.TokenRequest{Name: "test", Principal: principal, Roles: roles, Resources: []string{resource}}
	issued := c.want(201, "POST /v1/tokens", string(must.Get(json.Marshal(request))(c.t)))
	c.token = decoded[protocol.IssuedToken](issued).Secret
	return c
}

func (r response) lacks(pieces ...string) response {
	r.t.Helper()
	for _, piece := range pieces {
		if strings.Contains(r.text, piece) {
			r.t.Errorf("got %.2000s, which shows %s", r.text, piece)
		}
	}
	return r
}

func TestChatters(t *testing.T) {
	a := start(t, 1)
	const support, chat = "/v1/agents/acme/support", "/v1/agents/acme/support/conversations/"
	a.want(200, "PUT "+support, `{"model": "test:echo", "instructions": "HIDDEN", "tools": ["self/*"],
		"policy": {"ask": ["self/self_schedule"]}}`)
	org := a.person("acme/@admin", "acme/*", protocol.Owner)
	maria := org.person("acme/@maria", "acme/*", protocol.Chatter)
	jon := org.person("acme/@jon", "acme/*", protocol.Chatter)
	hidden := []string{
		"self_schedule", "tool_call\"", "test:echo", "cost", "usage", "tokens", "node", "arguments", "sender",
	}

	t.Log("a chatter sees the words and how the run stands")
	call := `{"id": "m1", "content": "/call self_schedule {\"prompt\": \"x\", \"every\": \"1d\"}"}`
	maria.want(200, "POST "+chat+"c1/reply", call).has("'status':'waiting'").lacks(hidden...)
	a.want(200, "GET "+chat+"c1/timeline", "").has("self/self_schedule", "arguments", "test:echo")
	hidden[0] = "self/self_schedule" // her own words have the rest
	maria.want(200, "POST "+chat+"c1/reply", call, acceptEvents).has("run.interrupted").lacks(hidden...)
	maria.want(200, "GET "+chat+"c1/events", "").has("message.completed").lacks(hidden...)
	maria.want(200, "GET "+chat+"c1/timeline", "").has("'status':'waiting'").lacks(hidden...)
	maria.want(200, "GET "+chat+"c1/messages/m1", "").has("'status':'waiting'").lacks(hidden...)
	maria.want(200, "GET "+chat+"c1/events?types=wardrik.tool_call.started", "").has("'events':[]")
	decider := org.person("acme/@maria", "acme/*", protocol.Chatter, protocol.Approver)
	decider.want(200, "GET "+chat+"c1/messages/m1", "").has("self/self_schedule")

	t.Log("and nothing of another's conversation")
	jon.want(404, "POST "+chat+"c1/reply", call)
	jon.want(404, "POST "+chat+"c1/cancel", "")
	jon.want(404, "GET "+chat+"c1/timeline", "")
	jon.want(404, "POST "+support+"/reply", `{"content": "hi"}`)
	cancelRun := "POST " + chat + "c1/runs/" +
		decoded[protocol.Reply](maria.want(200, "GET "+chat+"c1/messages/m1", "")).Run + "/cancel"
	jon.want(404, cancelRun, "")
	maria.want(202, cancelRun, "")
	maria.want(200, "GET "+chat+"c1/messages/m1", "").has("'status':'cancelled'")
	maria.want(202, "POST "+chat+"c1/cancel", "")
	maria.want(200, "POST "+chat+"c1/reply", `{"content": "hello"}`, acceptEvents).
		has("'delta':'hello'").lacks(hidden...)

	t.Log("even on a stream that was opened before it began")
	early := jon.open("GET "+chat+"c2/events", nil, acceptEvents)
	defer early.Body.Close()
	maria.want(200, "POST "+chat+"c2/reply", `{"content": "private"}`)
	response{t: t, text: string(must.Get(io.ReadAll(early.Body))(t))}.has("not_found").lacks("private")

	t.Log("her own agents are wholly hers, and a failure does not say why")
	a.want(200, "PUT /v1/agents/acme/@maria/notes", `{"model": "test:echo", "output": {"schema": {"type": "object"}}}`)
	maria.want(200, "POST /v1/agents/acme/@maria/notes/reply", `{"content": "hi"}`).
		has("'status':'failed'", "could not answer").lacks("invalid_output")
	maria.want(200, "GET /v1/agents/acme/@maria/notes/events", "").has("run.failed").lacks("invalid_output")
	jon.want(404, "GET /v1/agents/acme/@maria/notes/timeline", "")

	t.Log("no trigger delivers into her conversation, and she cannot take a trigger's")
	a.want(204, "PUT /v1/secrets/HOOK?owner=acme", `{"value": "0123456789abcdef0123456789abcdef"}`)
	a.want(200, "PUT "+support+"/triggers/hook",
		`{"ask_in": "c2", "prompt": "HIDDEN", "webhook": {"secret": "${HOOK}"}}`)
	a.want(403, "POST /v1/hooks/acme/support/hook?token=0123456789abcdef0123456789abcdef", "{}")
	a.want(200, "PUT "+support+"/triggers/daily", `{"ask_in": "daily", "prompt": "HIDDEN", "every": "1d"}`)
	maria.want(404, "POST "+chat+"daily/messages", `{"content": "mine"}`)

	t.Log("an org's owner manages the tokens within the org, and no others")
	outsider := a.person("other/@eve", "other/*", protocol.Reader)
	org.want(200, "GET /v1/tokens", "").has("acme/@jon", "'vouched':true").lacks("other/", "deployment")
	org.want(404, "DELETE /v1/tokens/"+outsider.token[4:16], "")
	org.want(404, "DELETE /v1/tokens/"+a.token[4:16], "")
	org.want(403, "POST /v1/tokens",
		`{"name": "t", "principal": "other/@eve", "roles": ["reader"], "resources": ["acme/*"]}`)
	org.want(403, "POST /v1/tokens", `{"name": "t", "roles": ["reader"], "resources": ["acme*"]}`)
	org.want(400, "POST /v1/tokens",
		`{"name": "t", "principal": "acme", "roles": ["chatter"], "resources": ["acme/*"]}`)
	a.person("acme/@ann", "acme/agent/*", protocol.Owner).want(404, "GET /v1/tokens", "")
	org.want(200, "DELETE /v1/tokens/"+jon.token[4:16], "")
	jon.want(401, "GET "+chat+"c3/timeline", "")

	t.Log("and cannot have a trigger run as a colleague")
	asMaria := `{"every": "1d", "prompt": "hi", "run_as": "acme/@maria"}`
	org.person("acme/@maria", "acme/*", protocol.Definer).want(400, "PUT "+support+"/triggers/mine", asMaria)
	a.person("acme/@maria", "acme/*", protocol.Definer).want(200, "PUT "+support+"/triggers/mine", asMaria)
}

func TestForgettingAConversation(t *testing.T) {
	a := start(t, 1)
	const chat = "/v1/agents/acme/triage/conversations/"
	a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
	a.want(200, "POST "+chat+"kept/reply", `{"content": "stays"}`)
	stream := a.open("POST "+chat+"gone/reply",
		strings.NewReader(`{"content": "/slow 60000\nsecret words"}`), acceptEvents)
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	for lines.Scan() && !strings.Contains(lines.Text(), "message.delta") {
	}

	a.as(protocol.Messenger, "*").want(403, "DELETE "+chat+"gone?forget=true", "")
	a.want(400, "DELETE /v1/agents/acme/triage/conversation?forget=true", "")
	a.as(protocol.Definer, "*").want(204, "DELETE "+chat+"gone?forget=true", "")
	for lines.Scan() { // its stream ends
	}
	a.want(404, "DELETE "+chat+"gone?forget=true", "")
	a.want(200, "GET /v1/events", "").has("stays").lacks("secret")
	a.want(200, "GET /v1/agents", "").has("kept").lacks("gone")
	a.want(200, "GET /v1/deployment/audit", "").has("conversation.forgotten")
	a.want(200, "POST "+chat+"gone/reply", `{"content": "anew"}`).has("'text':'anew'")
	a.want(200, "GET "+chat+"gone/runs", "").has("'totals':{'runs':1,")

	history := []protocol.Message{{Role: "user", Parts: []protocol.Part{{Type: protocol.TextPart, Content: "before"}}}}
	seeding := a.nodes[0].runtime.As(access.Root()).Seeding(history, time.Millisecond)
	target := protocol.Target{Agent: triage.Agent, Conversation: "seeded"}
	must.Get(seeding.Ask(context.Background(), target, protocol.Ask{Content: "now"}))(t)
	clustertest.Eventually(t, "the seeded conversation is removed", func() bool {
		return !strings.Contains(a.want(200, "GET /v1/agents", "").text, "seeded")
	})
}
