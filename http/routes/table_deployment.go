package routes

import (
	"cmp"
	"net/http"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

type tokenList struct {
	Tokens []protocol.Token `json:"tokens" doc:"The tokens, without their secrets."`
}

type secretValue struct {
	Value string `json:"value" doc:"The secret. No route gives it back."`
}

type secretList struct {
	Secrets []protocol.Named `json:"secrets" doc:"The secrets, without their values."`
}

type health struct {
	Status string `json:"status" enum:"ok" doc:"Always ok."`
}

func init() { register(deploymentOperations) }

// deploymentOperations are those that run the cluster itself.
func deploymentOperations() []*Operation {
	owner := []Param{{Name: "owner", Doc: "An org or a person: the deployment by default.", Example: "acme"}}
	return []*Operation{{
		ID: "tokens.create", Route: "POST /v1/tokens",
		Role: Deployment, Status: http.StatusCreated, Urgency: Vital, Once: true,
		GoDoc:   "CreateToken makes a token that is no wider and no longer-lived than the caller's.",
		Summary: "Make a token",
		Description: "The token is never wider or longer-lived than the caller's. Its secret is shown this once. " +
			"It takes owner on deployment, or on all of the org in which the token's principal and resources lie.",
		Example: Example{`{"name": "shop", "roles": ["worker"], "resources": ["acme/agent/*"],
			"expires_in": 2592000, "principal": "acme/@maria"}`,
			`{"token": ` + exampleToken + `, "secret": "wrk_3f9a61c0d4e2_..."}`},
		Handler: Handle(func(c *Call, request protocol.TokenRequest) (protocol.IssuedToken, error) {
			return c.Scope.CreateToken(c.Ctx, request)
		}),
	}, {
		ID: "tokens.list", Route: "GET /v1/tokens",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Tokens lists the tokens, without their secrets.",
		Summary:     "List tokens",
		Description: "Gives no secret. An org's owner gets the tokens that lie within that org.",
		Example:     Example{Response: `{"tokens": [` + exampleToken + `]}`},
		Handler: Give(func(c *Call) (tokenList, error) {
			tokens, err := c.Scope.Tokens(c.Ctx)
			return tokenList{list(tokens)}, err
		}),
	}, {
		ID: "tokens.revoke", Route: "DELETE /v1/tokens/{token}",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital, Once: true,
		GoDoc:   "RevokeToken ends a token on every node, with its streams and sockets.",
		Summary: "Revoke a token",
		Description: "Takes effect on every node at once, and ends the token's streams and sockets. " +
			"An org's owner may revoke the tokens that lie within that org.",
		Example: Example{Response: exampleToken},
		Handler: Give(func(c *Call) (protocol.Token, error) { return c.Scope.RevokeToken(c.Ctx, c.Path("token")) }),
	}, {
		ID: "secrets.put", Route: "PUT /v1/secrets/{secret}",
		Role: protocol.Owner, Status: http.StatusNoContent,
		GoDoc:       "PutSecret seals and stores a secret. An empty owner is the deployment.",
		Summary:     "Set a secret",
		Description: "The value is sealed before it is stored. Definitions and Settings refer to it as ${NAME}.",
		Params:      owner,
		Example:     Example{Request: `{"value": "sk-..."}`},
		Handler: Handle(func(c *Call, body secretValue) (none, error) {
			return none{}, c.Scope.PutSecret(c.Ctx, c.Query.Get("owner"), c.Path("secret"), body.Value)
		}),
	}, {
		ID: "secrets.delete", Route: "DELETE /v1/secrets/{secret}",
		Role: protocol.Owner, Status: http.StatusNoContent, Once: true,
		GoDoc:       "DeleteSecret removes a secret.",
		Summary:     "Delete a secret",
		Description: "Whatever needs it fails from then on.",
		Params:      owner,
		Handler: Act(func(c *Call) error {
			return c.Scope.DeleteSecret(c.Ctx, c.Query.Get("owner"), c.Path("secret"))
		}),
	}, {
		ID: "secrets.list", Route: "GET /v1/secrets",
		Role: protocol.Owner, Status: http.StatusOK,
		GoDoc:       "Secrets lists the names of an owner's secrets.",
		Summary:     "List an owner's secrets",
		Description: "Gives their names alone.",
		Params:      owner,
		Example:     Example{Response: `{"secrets": [{"name": "ANTHROPIC_API_KEY"}]}`},
		Handler: Give(func(c *Call) (secretList, error) {
			secrets, err := c.Scope.Secrets(c.Ctx, c.Query.Get("owner"))
			return secretList{list(secrets)}, err
		}),
	}, {
		ID: "deployment.nodes", Route: "GET /v1/deployment/nodes",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Nodes lists the cluster's members.",
		Summary:     "List the cluster's nodes",
		Description: "Also counts conversations by status. A reader on the resource deployment may call it too.",
		Example: Example{Response: `{"nodes": [{"name": "b", "agents": 12, "status": "alive", "role": "leader",
			"http": "10.0.0.2:4747", "level": 2,
			"rpc": "10.0.0.2:4748", "version": "v0.1.0", "applied_index": 1170, "lag": 0,
			"free_disk": 52613349376, "low_on_disk": false, "command_version": 2, "key_ids": ["9f2c41d7"]}],
			"running": 2, "idle": 9, "parked": 1, "asleep": 340, "leader": "b", "failures_tolerated": 0,
			"sealed_by_older_key": 0, "level": 2}`},
		Handler: Give(func(c *Call) (protocol.Nodes, error) { return c.Scope.Nodes(c.Ctx) }),
	}, {
		ID: "deployment.drain", Route: "POST /v1/deployment/nodes/{node}/drain",
		Role: Deployment, Status: http.StatusNoContent, Urgency: Vital, Slow: true,
		GoDoc:   "Drain makes a node hand over its agents and take no more, even after a restart.",
		Summary: "Drain a node",
		Description: "The node hands its agents over with their runs and approvals, and takes no more. A drain " +
			"outlasts a restart.",
		Handler: Act(func(c *Call) error { return c.Scope.Drain(c.Ctx, c.Path("node")) }),
	}, {
		ID: "deployment.undrain", Route: "DELETE /v1/deployment/nodes/{node}/drain",
		Role: Deployment, Status: http.StatusNoContent, Urgency: Vital,
		GoDoc:       "Undrain lets a drained node take agents again.",
		Summary:     "End a node's drain",
		Description: "The node takes agents again.",
		Handler:     Act(func(c *Call) error { return c.Scope.Undrain(c.Ctx, c.Path("node")) }),
	}, {
		ID: "deployment.node_remove", Route: "DELETE /v1/deployment/nodes/{node}",
		Role: Deployment, Status: http.StatusNoContent, Urgency: Vital, Once: true,
		GoDoc:   "RemoveNode ends a node's membership for good.",
		Summary: "Remove a node",
		Description: "Ends its membership for good, which stopping it does not. It is a conflict if that would cost " +
			"the quorum.",
		Handler: Act(func(c *Call) error { return c.Scope.RemoveNode(c.Ctx, c.Path("node")) }),
	}, {
		ID: "deployment.settings", Route: "GET /v1/deployment/settings",
		Role: Deployment, Status: http.StatusOK, Versioned: true, Urgency: Vital,
		Summary:     "Read Settings",
		Description: "Gives the cluster's one configuration document.",
		Example:     Example{Response: exampleSettings},
		Handler:     Give(getSettings),
	}, {
		ID: "deployment.settings_set", Route: "PUT /v1/deployment/settings",
		Role: Deployment, Status: http.StatusOK, Versioned: true, Urgency: Vital,
		Summary: "Replace Settings",
		Description: "Takes effect on every node without a restart. A wrong document is refused whole, with every " +
			"problem, and the old one stays in force.",
		Params: []Param{{
			Name: "If-Match", Doc: "The ETag that was read. If Settings has changed since, the answer is a conflict.",
			Header: true,
		}},
		Example: Example{exampleSettings, exampleSettings},
		Handler: Handle(putSettings),
	}, {
		ID: "deployment.audit", Route: "GET /v1/deployment/audit",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Audit returns a page of who defined, moved, stopped, forgot, minted, revoked or changed what.",
		Summary:     "Read the audit log",
		Description: "Says who defined, moved, stopped, forgot, minted, revoked or changed what.",
		Params:      append(eventParams(), Param{Name: "starting_after", Doc: "Another name for after."}),
		Example:     Example{Response: `{"events": [], "next": "` + exampleCursor + `"}`},
		Handler: Give(func(c *Call) (protocol.Events, error) {
			query := c.eventQuery()
			query.After = cmp.Or(query.After, protocol.Cursor(c.Query.Get("starting_after")))
			return c.Scope.Audit(c.Ctx, query)
		}),
	}, {
		ID: "node.health", Route: "GET /healthz",
		Role: Public, Status: http.StatusOK, Urgency: Vital,
		Summary:     "Check that the process runs",
		Description: "Says nothing of the cluster: use it to restart a node, not to route to one.",
		Example:     Example{Response: `{"status": "ok"}`},
		Handler:     Give(func(*Call) (health, error) { return health{"ok"}, nil }),
	}, {
		ID: "node.ready", Route: "GET /readyz",
		Role: Public, Status: http.StatusOK, OtherStatus: http.StatusServiceUnavailable, Urgency: Vital,
		Summary: "Check that the node can serve",
		Description: "Is 200 only while the node is caught up, in touch with a quorum and not draining. Either way " +
			"the body is its own view.",
		Example: Example{Response: `{"ready": true, "name": "b", "role": "voter", "leader": "a",
			"applied_index": 1170, "peers": 2}`},
		Handler: Handler{Response: shape.Of[protocol.Readiness](), Serve: serveReadiness},
	}, {
		ID: "node.openapi", Route: "GET /v1/openapi.json",
		Role: Public, Status: http.StatusOK, Urgency: Vital,
		Summary:     "Read this document",
		Description: "Describes every route in OpenAPI 3.1.",
		Example:     Example{Response: `{"openapi": "3.1.0"}`},
		Handler:     Give(serveDocument),
	}}
}

func getSettings(c *Call) (protocol.Settings, error) {
	settings, version, err := c.Scope.Settings(c.Ctx)
	if err == nil {
		c.setETag(version)
	}
	return settings, err
}

func putSettings(c *Call, settings protocol.Settings) (protocol.Settings, error) {
	version, err := c.ifMatch()
	if err != nil {
		return settings, err
	}
	version, err = c.Scope.PutSettings(c.Ctx, settings, version)
	if err == nil {
		c.setETag(version)
	}
	return settings, err
}

func serveReadiness(c *Call) error {
	view := c.host.Runtime.Readiness()
	if !view.Ready {
		return c.host.sendJSON(c.HTTP, c.Op.OtherStatus, view)
	}
	return c.host.sendJSON(c.HTTP, c.Op.Status, view)
}
