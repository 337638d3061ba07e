package httpapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

// rule is who may call an operation. It is written apart from the table that it tests.
type rule struct {
	role    protocol.Role
	request string // the path and body, where A is the path of acme/triage
	allowed int    // the status for one who may
	outside int    // that for one with the role who reaches something else: 404 unless set
}

// addedRules holds the rules that other test files give for their own subjects.
var addedRules = map[string]rule{}

// addRules is called from an init function, beside the tests of a new subject.
func addRules(rules map[string]rule) { maps.Copy(addedRules, rules) }

func accessRules() map[string]rule {
	const reader, messenger, approver = protocol.Reader, protocol.Messenger, protocol.Approver
	const definer, owner = protocol.Definer, protocol.Owner
	const message, named = ` {"content":"hi"}`, "?agents=acme/triage"
	return map[string]rule{
		"agent.define":         {definer, "A " + echoAgent, 200, 0},
		"agent.read":           {reader, "A", 200, 0},
		"agent.forget":         {definer, "A", 204, 0},
		"agent.definition":     {reader, "A/definition", 200, 0},
		"agent.resolved":       {reader, "A/resolved", 200, 0},
		"agent.runtime":        {reader, "A/runtime", 200, 0},
		"agent.spawn":          {definer, "A/spawn", 200, 0},
		"agent.stop":           {definer, "A/stop", 200, 0},
		"agent.move":           {owner, `A/move {"node":"a"}`, 200, 0},
		"agent.trigger_set":    {definer, `A/triggers/daily {"every":"1d","prompt":"hi"}`, 200, 0},
		"agent.trigger_remove": {definer, "A/triggers/daily", 404, 0},
		"agent.ask":            {messenger, "A/conversations/talk/messages" + message, 202, 0},
		"agent.reply":          {messenger, "A/conversations/talk/reply" + message, 200, 0},
		"agent.cancel":         {messenger, "A/cancel", 202, 0},
		"agent.clear":          {messenger, "A/conversation", 200, 0},
		"agent.answer":         {reader, "A/messages/none", 404, 0},
		"agent.events":         {reader, "A/events", 200, 0},
		"agent.timeline":       {reader, "A/timeline", 200, 0},
		"agent.runs":           {reader, "A/runs", 200, 0},
		"agent.decide":         {approver, `A/decisions {"decisions":[{"id":"call_1","decision":"approve"}]}`, 409, 0},
		"agent.approve":        {approver, "A/interrupts/call_1/approve", 409, 0},
		"agent.deny":           {approver, "A/interrupts/call_1/deny", 409, 0},
		"agent.authorization":  {approver, "A/interrupts/call_1/authorization", 404, 0},
		"agent.calls":          {reader, "A/calls", 200, 0},
		"agent.kill":           {messenger, "A/calls/call_1", 404, 0},

		"files.list":   {reader, "A/files", 200, 0},
		"files.read":   {reader, "A/files/a/messages", 404, 0},
		"files.write":  {definer, "A/files/a/b.md text", 204, 0},
		"files.delete": {definer, "A/files/a", 204, 0},

		"agents.list":     {reader, "/v1/agents", 200, 200},
		"agents.cancel":   {messenger, "/v1/agents/cancel" + named, 202, 202},
		"agents.forget":   {definer, "/v1/agents?resources=*", 200, 200},
		"interrupts.list": {reader, "/v1/interrupts", 200, 200},
		"events.list":     {reader, "/v1/events" + named, 200, 200},
		"events.head":     {reader, "/v1/events/head", 200, 200},
		"workers.connect": {protocol.Worker, "/v1/workers", 426, 426},

		"tokens.create":           {owner, `/v1/tokens {"name":"t","roles":["reader"],"resources":["acme/*"]}`, 201, 0},
		"tokens.list":             {owner, "/v1/tokens", 200, 0},
		"tokens.revoke":           {owner, "/v1/tokens/000000000000", 404, 0},
		"secrets.put":             {owner, `/v1/secrets/KEY?owner=acme {"value":"v"}`, 204, 0},
		"secrets.delete":          {owner, "/v1/secrets/OLD?owner=acme", 204, 0},
		"secrets.list":            {owner, "/v1/secrets?owner=acme", 200, 200},
		"deployment.nodes":        {reader, "/v1/deployment/nodes", 200, 0},
		"deployment.drain":        {owner, "/v1/deployment/nodes/z/drain", 404, 0},
		"deployment.undrain":      {owner, "/v1/deployment/nodes/a/drain", 204, 0},
		"deployment.node_remove":  {owner, "/v1/deployment/nodes/z", 404, 0},
		"deployment.settings":     {owner, "/v1/deployment/settings", 200, 0},
		"deployment.settings_set": {owner, "/v1/deployment/settings {}", 200, 0},
		"deployment.backup":       {owner, "/v1/deployment/backup", 200, 0},
		"deployment.restore":      {owner, "/v1/deployment/backup", 409, 0},
		"deployment.audit":        {owner, "/v1/deployment/audit", 200, 0},

		"node.metrics": {reader, "/metrics", 200, 0},
		"node.profile": {owner, "/v1/deployment/pprof/goroutine", 200, 0},

		"caller.read":        {routes.AnyRole, "/v1/caller", 200, 200},
		"agent.usage":        {reader, "A/usage", 200, 0},
		"deployment.workers": {reader, "/v1/deployment/workers", 200, 0},
		"deployment.traffic": {reader, "/v1/deployment/traffic", 200, 0},

		"connections.list":       {routes.AnyRole, "/v1/connections", 200, 200},
		"connections.connect":    {routes.AnyRole, "/v1/connections/github", 404, 404},
		"connections.disconnect": {routes.AnyRole, "/v1/connections/github", 404, 404},
		"oauth.start":            {routes.Public, "/oauth/start/x", 400, 400},
		"oauth.callback":         {routes.Public, "/oauth/callback", 400, 400},
		"oauth.client":           {routes.Public, "/oauth/client.json", 404, 404},
		"oauth.device":           {routes.Public, "/oauth/device/x", 400, 400},

		"node.health":   {routes.Public, "/healthz", 200, 200},
		"node.ready":    {routes.Public, "/readyz", 200, 200},
		"node.openapi":  {routes.Public, "/v1/openapi.json", 200, 200},
		"hooks.deliver": {routes.Public, "/v1/hooks/acme/triage/issues?token=x", 404, 404},
	}
}

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	a := start(t, 1)
	roles := []protocol.Role{
		protocol.Reader,
		protocol.Messenger,
		protocol.Approver,
		protocol.Definer,
		protocol.Worker,
		protocol.Owner,
	}
	inside, outside := map[protocol.Role]caller{}, map[protocol.Role]caller{}
	for _, role := range roles {
		inside[role], outside[role] = a.as(role, "*"), a.as(role, "other/*")
	}
	chatter := a.person("acme/@maria", "*", protocol.Chatter)
	stranger, revoked := a.caller, a.as(protocol.Owner, "*")
	stranger.token = ""
	a.want(200, "DELETE /v1/tokens/"+revoked.token[4:16], "")
	a.want(204, "PUT /v1/secrets/HIDDEN?owner=acme", `{"value":"v"}`)

	rules := accessRules()
	maps.Copy(rules, addedRules)
	for _, op := range routes.Table() {
		rule, ok := rules[op.ID]
		if !ok {
			t.Errorf("%s needs a rule", op.ID)
			continue
		}
		delete(rules, op.ID)
		path, body, _ := strings.Cut(rule.request, " ")
		if suffix, ok := strings.CutPrefix(path, "A"); ok {
			path = "/v1/agents/acme/triage" + suffix
		}
		route := op.Method() + " " + path
		if op.Role != rule.role && op.Role != routes.Deployment {
			t.Errorf("%s is documented as needing %s", op.ID, op.Role)
		}
		for _, nobody := range []caller{stranger, revoked} {
			if got := nobody.do(route, body); (got.status == 401) == (rule.role == routes.Public) {
				t.Errorf("%s with no good token: got %d", op.ID, got.status)
			}
		}
		a.checkChatter(chatter, op, rule, route, body)
		for _, role := range roles {
			may := slices.Contains([]protocol.Role{role, routes.Public, routes.AnyRole}, rule.role) ||
				role == protocol.Owner
			in, out := rule.allowed, cmp.Or(rule.outside, 404)
			if !may {
				in = 403
				if rule.outside != 0 { // a route with no one resource has only the role to judge by
					out = 403
				}
			} else {
				a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
			}
			if status, ok := asOwnerOfAnotherOrg[op.ID]; ok && role == protocol.Owner {
				out = status
			}
			// These tokens inherit the principal deployment, whose sign-ins only some of them may change.
			if op.ID == "connections.connect" || op.ID == "connections.disconnect" {
				out = 403
				if role == protocol.Reader || role == protocol.Worker {
					in = 403
				}
			}
			got := outside[role].do(route, body)
			leaks := got.status < 300 && rule.role != routes.Public &&
				(strings.Contains(got.text, "triage") || strings.Contains(got.text, "HIDDEN"))
			if got.status != out || leaks {
				t.Errorf("%s as %s of others: got %d %.300s, want %d", op.ID, role, got.status, got.text, out)
			}
			if got := inside[role].do(route, body); got.status != in {
				t.Errorf("%s as %s: got %d %.300s, want %d", op.ID, role, got.status, got.text, in)
			}
		}
	}
	if len(rules) > 0 {
		t.Errorf("rules for no operation: %v", rules)
	}
}

func TestReachingAnAgentIsNotRunningTheCluster(t *testing.T) {
	a := start(t, 1)
	a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
	org := a.as(protocol.Owner, "acme/*")
	org.want(200, "GET /v1/agents/acme/triage", "")
	org.want(404, "POST /v1/agents/acme/triage/move", `{"node":"a"}`)
	org.want(404, "PUT /v1/secrets/KEY", `{"value":"v"}`)
	a.as(protocol.Messenger, "acme/*").want(403, "POST /v1/agents/acme/triage/reply", `{"content":"hi"}`, acceptEvents)
	a.want(200, "GET /v1/agents/acme/triage/runs", "").has("'runs':[]")
}
