package httpapi

import (
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func init() {
	addRules(map[string]rule{
		"erasures.create": {protocol.Owner, `/v1/erasures {"owner":"acme/@nobody"}`, 202, 0},
		"erasures.read":   {protocol.Owner, "/v1/erasures/era_none", 404, 404},
		"erasures.list":   {protocol.Owner, "/v1/erasures", 200, 200},
		"owner.export":    {protocol.Owner, "/v1/export?owner=acme", 200, 0},
		"usage.storage":   {protocol.Reader, "/v1/storage?org=acme", 200, 0},
	})
}

func TestErasingAndExportingTakeTheWholeOwner(t *testing.T) {
	a := start(t, 1)
	for _, owner := range []string{"", "deployment", "deployment/@maria", "acme/triage", "acme/*", "*", "acme/@maria/x"} {
		a.want(400, "POST /v1/erasures", `{"owner":"`+owner+`"}`).has("owner")
		a.want(400, "GET /v1/export?owner="+owner, "")
	}
	a.want(404, "GET /v1/export?owner=acme/@mraia", "").has("nothing of acme/@mraia was found")
	for _, resources := range []string{"acme/@maria/*", "acme/agent/*", "acme2/*"} {
		a.as(protocol.Owner, resources).want(404, "POST /v1/erasures", `{"owner":"acme"}`)
		a.as(protocol.Owner, resources).want(404, "GET /v1/export?owner=acme", "")
	}
	a.as(protocol.Owner, "acme/@maria/*").want(202, "POST /v1/erasures", `{"owner":"acme/@maria"}`).
		has("'status':'pending'")

	a.want(200, "PUT /v1/agents/globex/triage", echoAgent)
	a.want(400, "PUT /v1/deployment/settings", `{"quotas":[{"bytes":0}],"history_days":0}`).
		has("quotas[0].bytes", "history_days")
	a.want(200, "PUT /v1/deployment/settings", `{"quotas":[{"resources":["globex/*"],"bytes":1}]}`)
	a.want(200, "GET /v1/storage?org=globex", "").has("'bytes':1,")
	a.want(403, "POST /v1/agents/globex/triage/messages", `{"content":"hi"}`).has("quota_exceeded", "globex")
}
