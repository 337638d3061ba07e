package httpapi

import (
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

// deploymentOperations are those that run the cluster itself.
func deploymentOperations() []*operation {
	owner := []param{{name: "owner", doc: "An org or a person: the deployment by default.", example: "acme"}}
	return []*operation{{
		id: "tokens.create", route: "POST /v1/tokens", role: deployment, status: http.StatusCreated,
		summary:     "Make a token",
		description: "The token is never wider or longer-lived than the caller's. Its secret is shown this once.",
		example: example{`{"name": "shop", "roles": ["worker"], "resources": ["acme/agent/*"], "expires_in": 2592000, "principal": "acme/@maria"}`,
			`{"token": ` + exampleToken + `, "secret": "wrk_3f9a61c0d4e2_..."}`},
		handler: handle(func(c *call, request protocol.TokenRequest) (protocol.IssuedToken, error) {
			return c.scope.CreateToken(c.ctx, request)
		}),
	}, {
		id: "tokens.list", route: "GET /v1/tokens", role: deployment, status: http.StatusOK,
		summary:     "List tokens",
		description: "Gives no secret.",
		example:     example{response: `{"tokens": [` + exampleToken + `]}`},
		handler: give(func(c *call) (tokenList, error) {
			tokens, err := c.scope.Tokens(c.ctx)
			return tokenList{list(tokens)}, err
		}),
	}, {
		id: "tokens.revoke", route: "DELETE /v1/tokens/{token}", role: deployment, status: http.StatusOK,
		summary:     "Revoke a token",
		description: "Takes effect on every node at once, and ends the token's streams and sockets.",
		example:     example{response: exampleToken},
		handler:     give(func(c *call) (protocol.Token, error) { return c.scope.RevokeToken(c.ctx, c.path("token")) }),
	}, {
		id: "secrets.put", route: "PUT /v1/secrets/{secret}", role: protocol.Owner, status: http.StatusNoContent,
		summary:     "Set a secret",
		description: "The value is sealed before it is stored. Definitions and Settings refer to it as ${NAME}.",
		params:      owner,
		example:     example{request: `{"value": "sk-..."}`},
		handler: handle(func(c *call, body secretValue) (none, error) {
			return none{}, c.scope.PutSecret(c.ctx, c.query.Get("owner"), c.path("secret"), body.Value)
		}),
	}, {
		id: "secrets.delete", route: "DELETE /v1/secrets/{secret}", role: protocol.Owner, status: http.StatusNoContent,
		summary:     "Delete a secret",
		description: "Whatever needs it fails from then on.",
		params:      owner,
		handler:     act(func(c *call) error { return c.scope.DeleteSecret(c.ctx, c.query.Get("owner"), c.path("secret")) }),
	}, {
		id: "secrets.list", route: "GET /v1/secrets", role: protocol.Owner, status: http.StatusOK,
		summary:     "List an owner's secrets",
		description: "Gives their names alone.",
		params:      owner,
		example:     example{response: `{"secrets": [{"name": "ANTHROPIC_API_KEY"}]}`},
		handler: give(func(c *call) (secretList, error) {
			secrets, err := c.scope.Secrets(c.ctx, c.query.Get("owner"))
			return secretList{list(secrets)}, err
		}),
	}, {
		id: "deployment.nodes", route: "GET /v1/deployment/nodes", role: deployment, status: http.StatusOK,
		summary:     "List the cluster's nodes",
		description: "Also counts conversations by status. A reader on the resource deployment may call it too.",
		example: example{response: `{"nodes": [{"name": "b", "agents": 12, "status": "alive", "role": "leader", "http": "10.0.0.2:4747",
			"rpc": "10.0.0.2:4748", "version": "v0.1.0", "applied_index": 1170, "lag": 0,
			"free_disk": 52613349376, "low_on_disk": false, "command_version": 1, "key_ids": ["9f2c41d7"]}],
			"running": 2, "idle": 9, "parked": 1, "asleep": 340, "leader": "b", "failures_tolerated": 0, "sealed_by_older_key": 0}`},
		handler: give(func(c *call) (protocol.Nodes, error) { return c.scope.Nodes(c.ctx) }),
	}, {
		id: "deployment.drain", route: "POST /v1/deployment/nodes/{node}/drain", role: deployment, status: http.StatusNoContent,
		summary:     "Drain a node",
		description: "The node hands its agents over with their runs and approvals, and takes no more. A drain outlasts a restart.",
		handler:     act(func(c *call) error { return c.scope.Drain(c.ctx, c.path("node")) }),
	}, {
		id: "deployment.undrain", route: "DELETE /v1/deployment/nodes/{node}/drain", role: deployment, status: http.StatusNoContent,
		summary:     "End a node's drain",
		description: "The node takes agents again.",
		handler:     act(func(c *call) error { return c.scope.Undrain(c.ctx, c.path("node")) }),
	}, {
		id: "deployment.node_remove", route: "DELETE /v1/deployment/nodes/{node}", role: deployment, status: http.StatusNoContent,
		summary:     "Remove a node",
		description: "Ends its membership for good, which stopping it does not. It is a conflict if that would cost the quorum.",
		handler:     act(func(c *call) error { return c.scope.RemoveNode(c.ctx, c.path("node")) }),
	}, {
		id: "deployment.settings", route: "GET /v1/deployment/settings", role: deployment, status: http.StatusOK, versioned: true,
		summary:     "Read Settings",
		description: "Gives the cluster's one configuration document.",
		example:     example{response: exampleSettings},
		handler:     give(getSettings),
	}, {
		id: "deployment.settings_set", route: "PUT /v1/deployment/settings", role: deployment, status: http.StatusOK, versioned: true,
		summary:     "Replace Settings",
		description: "Takes effect on every node without a restart. A wrong document is refused whole, with every problem, and the old one stays in force.",
		params:      []param{{name: "If-Match", doc: "The ETag that was read. If Settings has changed since, the answer is a conflict.", header: true}},
		example:     example{exampleSettings, exampleSettings},
		handler:     handle(putSettings),
	}, {
		id: "deployment.audit", route: "GET /v1/deployment/audit", role: deployment, status: http.StatusOK,
		summary:     "Read the audit log",
		description: "Says who defined, moved, stopped, forgot, minted, revoked or changed what.",
		params:      eventParams(),
		example:     example{response: `{"events": [], "next": "` + exampleCursor + `"}`},
		handler:     give(func(c *call) (protocol.Events, error) { return c.scope.Audit(c.ctx, c.eventQuery()) }),
	}, {
		id: "node.health", route: "GET /healthz", role: public, status: http.StatusOK,
		summary:     "Check that the process runs",
		description: "Says nothing of the cluster: use it to restart a node, not to route to one.",
		example:     example{response: `{"status": "ok"}`},
		handler:     give(func(*call) (health, error) { return health{"ok"}, nil }),
	}, {
		id: "node.ready", route: "GET /readyz", role: public, status: http.StatusOK, otherStatus: http.StatusServiceUnavailable,
		summary:     "Check that the node can serve",
		description: "Is 200 only while the node is caught up, in touch with a quorum and not draining. Either way the body is its own view.",
		example:     example{response: `{"ready": true, "name": "b", "role": "voter", "leader": "a", "applied_index": 1170, "peers": 2}`},
		handler:     handler{response: shape.Of[protocol.Readiness](), serve: serveReadiness},
	}, {
		id: "node.openapi", route: "GET /v1/openapi.json", role: public, status: http.StatusOK,
		summary:     "Read this document",
		description: "Describes every route in OpenAPI 3.1.",
		example:     example{response: `{"openapi": "3.1.0"}`},
		handler:     give(serveDocument),
	}}
}

func getSettings(c *call) (protocol.Settings, error) {
	settings, version, err := c.scope.Settings(c.ctx)
	if err == nil {
		c.setETag(version)
	}
	return settings, err
}

func putSettings(c *call, settings protocol.Settings) (protocol.Settings, error) {
	version, err := c.ifMatch()
	if err != nil {
		return settings, err
	}
	if version, err = c.scope.PutSettings(c.ctx, settings, version); err == nil {
		c.setETag(version)
	}
	return settings, err
}

func serveReadiness(c *call) error {
	view := c.server.runtime.Readiness()
	if !view.Ready {
		return c.server.sendJSON(c.http, c.op.otherStatus, view)
	}
	return c.server.sendJSON(c.http, c.op.status, view)
}
