package httpapi

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func init() {
	addRules(map[string]rule{
		"templates.put":                {protocol.Definer, "/v1/templates/acme/saved " + echoAgent, 200, 0},
		"templates.get":                {protocol.Reader, "/v1/templates/acme/none", 404, 0},
		"templates.rollout":            {protocol.Definer, `/v1/templates/acme/none/rollout {"version":1}`, 404, 0},
		"templates.delete":             {protocol.Definer, "/v1/templates/acme/none", 404, 0},
		"templates.list":               {protocol.Reader, "/v1/templates", 200, 200},
		"agent.patch":                  {protocol.Definer, `A {"description":"x"}`, 200, 0},
		"agent.versions":               {protocol.Reader, "A/definition/versions", 200, 0},
		"agent.conversations":          {protocol.Reader, "A/conversations", 200, 0},
		"deployment.settings_versions": {protocol.Owner, "/v1/deployment/settings/versions", 200, 0},
		"usage.report":                 {protocol.Reader, "/v1/usage?by=agent", 200, 200},
		"usage.budgets":                {protocol.Reader, "/v1/budgets", 200, 200},
	})
}

func TestFleetRoutes(t *testing.T) {
	a := start(t, 1)
	const agent, template = "/v1/agents/acme/triage", "/v1/templates/acme/base"
	a.want(404, "PATCH "+agent, `{}`)
	a.want(200, "PUT "+template+"?draft=true", echoAgent).has("'version':1")
	a.want(400, "PUT "+agent, `{"template": "acme/base"}`).has("no live version")
	a.want(200, "PUT "+template+"/rollout", `{"version": 1}`).has("'live':1")
	a.want(200, "PUT "+template, echoAgent).has("'version':2")
	a.want(400, "PUT "+template+"/rollout", `{"version": 1, "percent": 101}`).has("percent:")
	a.want(200, "PUT "+template+"/rollout", `{"version": 1, "percent": 5}`)
	a.want(200, "GET "+template+"?version=1", "").has("'live':2", "'percent':5", "'comparison':")
	a.want(404, "GET "+template+"?version=3", "")
	a.want(400, "GET /v1/usage?from=01/02/2026", "").has("from:")

	a.want(200, "PUT "+agent, `{"template": "acme/base", "description": "d", "tools": [], "vars": {"a": "1"},
		"triggers": [{"name": "t", "every": "1d", "prompt": "hi"}]}`)
	etag := "If-Match: " + a.want(200, "GET "+agent+"/definition", "").header.Get("ETag")
	a.want(200, "PATCH "+agent, `{"description": null, "vars": {"b": "2"}}`, etag)
	a.want(409, "PATCH "+agent, `{"description": "late"}`, etag)
	a.want(409, "PUT "+agent, echoAgent, etag)
	a.want(501, "PATCH "+agent, `{"policy": {"dney": []}}`).has("policy.dney")
	a.want(400, "PATCH "+agent, `{"timeout": "soon"}`).has("timeout:")
	a.want(400, "PATCH "+agent, `[]`)
	got := a.want(200, "GET "+agent+"/definition", "").has("'vars':{'a':'1','b':'2'}", "'every':'1d'", "'tools':[]")
	if strings.Contains(got.text, "description") {
		t.Errorf("null removed nothing: %s", got.text)
	}

	c := a.client(a.token)
	var patching sync.WaitGroup
	for i := range 20 {
		patching.Go(func() {
			patch := fmt.Appendf(nil, `{"vars": {"v%d": ""}}`, i)
			if _, err := c.PatchDefinition(t.Context(), "acme/triage", patch, ""); err != nil {
				t.Error(err)
			}
		})
	}
	patching.Wait()
	versions := must.Get(c.DefinitionVersions(t.Context(), "acme/triage"))(t)
	if newest := versions[0]; len(versions) != 20 || newest.Version != 22 || len(newest.Definition.Vars) != 22 {
		t.Errorf("%d versions, the newest of which is %+v", len(versions), newest)
	}
}
