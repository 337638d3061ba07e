package routes

import (
	"net/http"
	"strconv"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

func init() {
	register(templateOperations)
	register(editOperations)
	register(usageOperations)
}

type savedTemplate struct {
	Version int `json:"version" doc:"The new version's number, from 1."`
}

func templateParams(more ...Param) []Param {
	return append([]Param{
		{Name: "owner", InPath: true, Example: "acme", Doc: "The org, or deployment for agents outside any org."},
		{Name: "name", InPath: true, Example: "triage", Doc: "The template's name."},
	}, more...)
}

func (c *Call) template() protocol.TemplateID {
	return protocol.TemplateID(c.Path("owner") + "/" + c.Path("name"))
}

const (
	exampleTemplate        = `{"model": "test:echo", "instructions": "You work for {{customer}}."}`
	exampleTemplateSummary = `"id": "acme/triage", "latest": 2, "live": 1, "rollout": {"version": 2, "percent": 10},
		"agents": 5000`
	exampleVersion = `"version": 1, "by": {"id": "acme/@maria"}, "at": "2026-03-31T09:00:00Z"`
)

func templateOperations() []*Operation {
	return []*Operation{{
		ID: "templates.put", Route: "PUT /v1/templates/{owner}/{name}",
		Role: protocol.Definer, Status: http.StatusOK, Once: true,
		GoDoc: "PutTemplate saves a new version of a template, and returns its number. It goes live unless it is " +
			"a draft.",
		Summary: "Save a version of a template",
		Description: "Takes a definition without triggers, workspace or template. Unless it is a draft, the version " +
			"goes live and ends any rollout. No agent is woken, and a running turn keeps its version.",
		Params: templateParams(
			Param{Name: "draft", Doc: "With true, no agent gets it until a rollout.", Enum: []string{"true", "false"}}),
		Example: Example{exampleTemplate, `{"version": 1}`},
		Handler: Handle(func(c *Call, d protocol.Definition) (savedTemplate, error) {
			version, err := c.Scope.PutTemplate(c.Ctx, c.template(), d, c.Query.Get("draft") == "true")
			return savedTemplate{version}, err
		}),
	}, {
		ID: "templates.get", Route: "GET /v1/templates/{owner}/{name}",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Template returns a template with one version's definition: for 0, the live one's.",
		Summary:     "Read a template",
		Description: "During a rollout it also compares the two versions' runs since the rollout began.",
		Params: templateParams(
			Param{Name: "version", Doc: "By default the live version, or else the newest.", Example: 1}),
		Example: Example{Response: `{` + exampleTemplateSummary + `, "version": 1, "definition": ` + exampleTemplate +
			`, "versions": [{` + exampleVersion + `}]}`},
		Handler: Give(func(c *Call) (protocol.Template, error) {
			version, err := strconv.Atoi(c.Query.Get("version"))
			if c.Query.Has("version") && (err != nil || version < 1) {
				return protocol.Template{}, protocol.Errorf(protocol.InvalidRequest,
					"version: must be a whole number from 1")
			}
			return c.Scope.Template(c.Ctx, c.template(), version)
		}),
	}, {
		ID: "templates.rollout", Route: "PUT /v1/templates/{owner}/{name}/rollout",
		Role: protocol.Definer, Status: http.StatusOK, Urgency: Vital,
		GoDoc:   "RollOut gives a version to a share of a template's agents, or makes it live. It also rolls back.",
		Summary: "Roll a version out or back",
		Description: "A percent of 100 makes the version live, and 0 ends a rollout. Any other gives it a stable " +
			"share of the agents, which only grows with percent. It is one commit, and wakes nobody.",
		Params:  templateParams(),
		Example: Example{`{"version": 2, "percent": 10}`, `{` + exampleTemplateSummary + `}`},
		Handler: Handle(func(c *Call, rollout protocol.Rollout) (protocol.TemplateSummary, error) {
			return c.Scope.RollOut(c.Ctx, c.template(), rollout)
		}),
	}, {
		ID: "templates.list", Route: "GET /v1/templates",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Templates returns a page of the templates that the caller can reach.",
		Summary:     "List templates",
		Description: "Gives those that the token reaches.",
		Params:      pageParams(),
		Example:     Example{Response: `{"templates": [{` + exampleTemplateSummary + `}], "next": null}`},
		Handler:     Give(func(c *Call) (protocol.Templates, error) { return c.Scope.Templates(c.Ctx, c.page()) }),
	}, {
		ID: "templates.delete", Route: "DELETE /v1/templates/{owner}/{name}",
		Role: protocol.Definer, Status: http.StatusNoContent, Once: true,
		GoDoc:       "DeleteTemplate removes a template with all its versions. It is a Conflict while agents use it.",
		Summary:     "Delete a template",
		Description: "Removes all its versions. It is a conflict while any agent uses it.",
		Params:      templateParams(),
		Handler:     Act(func(c *Call) error { return c.Scope.DeleteTemplate(c.Ctx, c.template()) }),
	}}
}

type definitionVersions struct {
	Versions []protocol.DefinitionVersion `json:"versions" doc:"The last 20, newest first."`
}

type settingsVersions struct {
	Versions []protocol.SettingsVersion `json:"versions" doc:"The last 20, newest first."`
}

func definitionMatchParam() Param {
	return Param{Name: "If-Match", Header: true, Doc: "The definition's ETag. A stale one is a conflict."}
}

func editOperations() []*Operation {
	return []*Operation{{
		ID: "agent.patch", Route: "PATCH A",
		Role: protocol.Definer, Status: http.StatusOK,
		Summary: "Change part of a definition",
		Description: "Takes a JSON merge patch (RFC 7386): objects are merged, null removes a key, and anything " +
			"else replaces it. The result is checked and saved as by PUT.",
		Params:  []Param{definitionMatchParam()},
		Example: Example{`{"instructions": "Be brief."}`, exampleSnapshot},
		Handler: Handler{
			Request: shape.Of[protocol.Definition](), Response: shape.Of[protocol.Snapshot](), Serve: servePatch,
		},
	}, {
		ID: "agent.versions", Route: "GET A/definition/versions",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "DefinitionVersions returns the last 20 versions of an agent's definition, newest first.",
		Summary:     "List a definition's versions",
		Description: "The first is the current one. To restore another, PUT its definition.",
		Example: Example{
			Response: `{"versions": [{` + exampleVersion + `, "definition": {"model": "test:echo"}}]}`,
		},
		Handler: Give(func(c *Call) (definitionVersions, error) {
			versions, err := c.Scope.DefinitionVersions(c.Ctx, c.Target.Agent)
			return definitionVersions{versions}, err
		}),
	}, {
		ID: "deployment.settings_versions", Route: "GET /v1/deployment/settings/versions",
		Role: Deployment, Status: http.StatusOK,
		GoDoc:       "SettingsVersions returns the last 20 versions of Settings, newest first.",
		Summary:     "List the versions of Settings",
		Description: "The first is the current one. To restore another, PUT its settings.",
		Example:     Example{Response: `{"versions": [{` + exampleVersion + `, "settings": {"retention_days": 7}}]}`},
		Handler: Give(func(c *Call) (settingsVersions, error) {
			versions, err := c.Scope.SettingsVersions(c.Ctx)
			return settingsVersions{versions}, err
		}),
	}}
}

// servePatch leaves the body undecoded, since null means something in it.
func servePatch(c *Call) error {
	patch, err := c.Body()
	if err != nil {
		return err
	}
	etag, err := c.ifMatch()
	if err != nil {
		return err
	}
	edit := func(stored []byte) (protocol.Definition, error) {
		return shape.Patch[protocol.Definition](stored, patch)
	}
	snapshot, err := c.Scope.EditDefinition(c.Ctx, c.Target.Agent, etag, edit)
	if err != nil {
		return err
	}
	return c.answer(snapshot)
}

type sharedBudgets struct {
	Budgets []protocol.SharedBudget `json:"budgets" doc:"The shared budgets, in the order of Settings."`
}

func usageOperations() []*Operation {
	return []*Operation{{
		ID: "usage.report", Route: "GET /v1/usage",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "UsageReport returns a page of what agents used in a range of days, forgotten ones included.",
		Summary:     "Sum usage",
		Description: "Sums tokens, dollars and runs over the agents that the token reaches, forgotten ones included.",
		Params: append(append(selectionParams(),
			Param{Name: "from", Doc: "The first day, in UTC: the earliest by default.", Example: "2026-03-01"},
			Param{Name: "to", Doc: "The last day, which is included: the latest by default.", Example: "2026-03-31"},
			Param{
				Name: "by", Doc: "What each row is for: owner by default.",
				Enum: []string{"owner", "agent", "model", "day", "template"},
			}), pageParams()...),
		Example: Example{Response: `{"rows": [{"key": "acme", "tokens": 91200, "usd": 0.31, "runs": 40}],
			"next": null}`},
		Handler: Give(func(c *Call) (protocol.UsageReport, error) {
			return c.Scope.UsageReport(c.Ctx, protocol.UsageQuery{
				Selection: c.selection(), Page: c.page(),
				From: c.Query.Get("from"), To: c.Query.Get("to"), By: c.Query.Get("by"),
			})
		}),
	}, {
		ID: "usage.budgets", Route: "GET /v1/budgets",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "SharedBudgets says how much of each shared budget is spent and reserved.",
		Summary:     "List shared budgets",
		Description: "Gives those whose agents are all within the token's reach.",
		Example: Example{Response: `{"budgets": [{"resources": ["acme/*"], "usd": 100, "per": "day", "shared": true,
			"spent": {"tokens": 91200, "usd": 0.31}, "reserved": {"tokens": 0, "usd": 0}, "grants": 0,
			"exhausted": false}]}`},
		Handler: Give(func(c *Call) (sharedBudgets, error) {
			budgets, err := c.Scope.SharedBudgets(c.Ctx)
			return sharedBudgets{budgets}, err
		}),
	}, {
		ID: "agent.conversations", Route: "GET A/conversations",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Conversations returns a page of an agent's conversations.",
		Summary:     "List an agent's conversations",
		Description: "Gives the main one and then the others by name, each with its own spend.",
		Params:      pageParams(),
		Example: Example{Response: `{"conversations": [{"id": "acme/triage", "status": "asleep", "pending": 0,
			"node": null, "next_run": null, "spent_today": {"tokens": 0, "usd": 0}}], "next": null}`},
		Handler: Give(func(c *Call) (protocol.Conversations, error) {
			return c.Scope.Conversations(c.Ctx, c.Target.Agent, c.page())
		}),
	}}
}
