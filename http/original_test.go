package httpapi

import (
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestWhatTheOriginalsClientsExpect(t *testing.T) {
	a := start(t, 1)
	const agent = "/v1/agents/acme/triage"
	a.want(200, "PUT /v1/agents/acme/library", echoAgent)
	a.want(200, "PUT "+agent, `{"model": "test:echo", "tools": ["*"], "workspace": {"shared": {"lib": "acme/library"}},
		"policy": {"ask": ["files/write_file"]},
		"triggers": [{"every": "1d", "prompt": "a"}, {"every": "1d", "prompt": "b", "name": "trigger-3"},
			{"every": "1d", "prompt": "c"}]}`)
	a.want(200, "GET "+agent+"/definition", "").
		has("'name':'trigger-1'", "'name':'trigger-4'", "'lib':{'agent':'acme/library'}", "'missing':[]")
	a.want(200, "GET "+agent+"/resolved", "").has("write_file").lacks("self_read", `"name":"*"`)

	a.want(200, "POST "+agent+"/reply", `{"content": "/call list_files {}"}`)
	waiting := a.want(200, "POST "+agent+"/reply",
		`{"content": "/call write_file {\"path\": \"a\", \"content\": \"b\"}"}`)
	for _, interrupt := range decoded[protocol.Reply](waiting).Interrupts {
		a.want(200, "POST "+agent+"/interrupts/"+interrupt.ID+"/deny", "")
	}
	a.want(200, "GET "+agent+"/events?types=wardrik.tool_call.completed&types=wardrik.step.started", "").
		has("'replayed':false", "'dataschema':'urn:wardrik:schema:wardrik.tool_call.completed'")
	a.want(200, "GET "+agent+"/events?types=wardrik.tool_call.denied", "").has("'reason':''")
	a.want(200, "GET "+agent+"/events?types=wardrik.step.started", "").has("'events':[]")
	a.want(400, "GET "+agent+"/events?types=wardrik.run.complete", "")

	first := decoded[protocol.Events](a.want(200, "GET /v1/deployment/audit?limit=1", "").has("token.created"))
	a.want(200, "GET /v1/deployment/audit?starting_after="+string(first.Next), "").
		has("agent.defined").lacks("token.created")
}
