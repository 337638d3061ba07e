package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
)

type connectionList struct {
	Connections []protocol.Connection `json:"connections" doc:"One for each provider."`
}

func signInOperations() []*operation {
	return []*operation{{
		id: "connections.list", route: "GET /v1/connections", role: anyRole, status: http.StatusOK,
		summary: "List the caller's sign-ins", description: "Gives one row for each provider in Settings.",
		example: example{response: `{"connections": [{"provider": "github", "connected": true}]}`},
		handler: give(func(c *call) (connectionList, error) {
			connections, err := c.scope.Connections(c.ctx)
			return connectionList{list(connections)}, err
		}),
	}, {
		id: "connections.connect", route: "POST /v1/connections/{provider}", role: anyRole, status: http.StatusOK,
		summary: "Start a sign-in", description: "Gives the link at which the caller finishes it, unless they are signed in. A repeat gives the same link.",
		example: example{response: `{"provider": "github", "connected": false, "authorization": {"url": "https://agents.example.com/oauth/start/k3Vd"}}`},
		handler: give(func(c *call) (protocol.Connection, error) { return c.scope.Connect(c.ctx, c.path("provider")) }),
	}, {
		id: "connections.disconnect", route: "DELETE /v1/connections/{provider}", role: anyRole, status: http.StatusOK,
		summary: "End a sign-in", description: "Forgets the caller's grant from that provider, and withdraws their link.",
		example: example{response: `{"provider": "github", "connected": false}`},
		handler: give(func(c *call) (protocol.Connection, error) { return c.scope.Disconnect(c.ctx, c.path("provider")) }),
	}, {
		id: "oauth.client", route: "GET /oauth/client.json", role: public, status: http.StatusOK,
		summary: "Describe the OAuth client", description: "Gives the client ID metadata document, for issuers to read.",
		example: example{response: `{"client_id": "https://agents.example.com/oauth/client.json", "client_name": "Wardrik",
			"application_type": "web", "redirect_uris": ["https://agents.example.com/oauth/callback"],
			"grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
			"token_endpoint_auth_method": "none"}`},
		handler: give(func(c *call) (oauth.ClientMetadata, error) { return c.server.runtime.ClientDocument(c.ctx) }),
	},
		pageOperation("oauth.start", "/oauth/start/{signin}", "Show a sign-in's first page",
			"Names whose connection this will be, and leads to the provider.", startPage),
		pageOperation("oauth.callback", "/oauth/callback", "Finish a sign-in",
			"The provider sends the browser here, which must be the one that opened the link.", func(c *call) (oauth.Page, error) {
				return c.server.runtime.CallbackPage(c.ctx, c.http.Request().URL.Query(), browserOf(c))
			}),
		pageOperation("oauth.device", "/oauth/device/{signin}", "Show a sign-in's code",
			"Gives the code to enter at the provider, and then how the sign-in ended.", func(c *call) (oauth.Page, error) {
				return c.server.runtime.DevicePage(c.ctx, c.path("signin"))
			}),
	}
}

// pageOperation is a page for a person, whose link is all the proof that it asks for.
func pageOperation(id, path, summary, description string, show func(*call) (oauth.Page, error)) *operation {
	return &operation{
		id: id, route: "GET " + path, role: public, status: http.StatusOK, otherStatus: http.StatusBadRequest, otherGives: htmlType,
		summary: summary, description: description + " A link that cannot lead to a connection is a 400, whose page says why.",
		handler: handler{gives: htmlType, serve: func(c *call) error {
			page, err := show(c)
			return sendPage(c, page, err)
		}},
	}
}
