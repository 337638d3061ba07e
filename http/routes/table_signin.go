package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
)

type connectionList struct {
	Connections []protocol.Connection `json:"connections" doc:"One for each provider."`
}

func init() { register(signInOperations) }

func signInOperations() []*Operation {
	return []*Operation{{
		ID: "connections.list", Route: "GET /v1/connections",
		Role: AnyRole, Status: http.StatusOK,
		GoDoc:       "Connections says, for each provider, whether the caller's principal is signed in there.",
		Summary:     "List the caller's sign-ins",
		Description: "Gives one row for each provider in Settings.",
		Example:     Example{Response: `{"connections": [{"provider": "github", "connected": true}]}`},
		Handler: Give(func(c *Call) (connectionList, error) {
			connections, err := c.Scope.Connections(c.Ctx)
			return connectionList{list(connections)}, err
		}),
	}, {
		ID: "connections.connect", Route: "POST /v1/connections/{provider}",
		Role: AnyRole, Status: http.StatusOK,
		GoDoc:   "Connect gives the link at which to sign in to a provider, unless the principal is signed in.",
		Summary: "Start a sign-in",
		Description: "Gives the link at which the caller finishes it, unless they are signed in. A repeat gives the " +
			"same link.",
		Example: Example{Response: `{"provider": "github", "connected": false,
			"authorization": {"url": "https://agents.example.com/oauth/start/k3Vd"}}`},
		Handler: Give(func(c *Call) (protocol.Connection, error) {
			return c.Scope.Connect(c.Ctx, c.Path("provider"))
		}),
	}, {
		ID: "connections.disconnect", Route: "DELETE /v1/connections/{provider}",
		Role: AnyRole, Status: http.StatusOK,
		GoDoc:       "Disconnect forgets the principal's grant from a provider.",
		Summary:     "End a sign-in",
		Description: "Forgets the caller's grant from that provider, and withdraws their link.",
		Example:     Example{Response: `{"provider": "github", "connected": false}`},
		Handler: Give(func(c *Call) (protocol.Connection, error) {
			return c.Scope.Disconnect(c.Ctx, c.Path("provider"))
		}),
	}, {
		ID: "oauth.client", Route: "GET /oauth/client.json",
		Role: Public, Status: http.StatusOK,
		Summary:     "Describe the OAuth client",
		Description: "Gives the client ID metadata document, for issuers to read.",
		Example: Example{Response: `{"client_id": "https://agents.example.com/oauth/client.json",
			"client_name": "Wardrik",
			"application_type": "web", "redirect_uris": ["https://agents.example.com/oauth/callback"],
			"grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
			"token_endpoint_auth_method": "none"}`},
		Handler: Give(func(c *Call) (oauth.ClientMetadata, error) { return c.host.Runtime.ClientDocument(c.Ctx) }),
	},
		pageOperation("oauth.start", "/oauth/start/{signin}", "Show a sign-in's first page",
			"Names whose connection this will be, and leads to the provider.", startPage),
		pageOperation("oauth.callback", "/oauth/callback", "Finish a sign-in",
			"The provider sends the browser here, which must be the one that opened the link.",
			func(c *Call) (oauth.Page, error) {
				return c.host.Runtime.CallbackPage(c.Ctx, c.HTTP.Request().URL.Query(), browserOf(c))
			}),
		pageOperation("oauth.device", "/oauth/device/{signin}", "Show a sign-in's code",
			"Gives the code to enter at the provider, and then how the sign-in ended.",
			func(c *Call) (oauth.Page, error) {
				return c.host.Runtime.DevicePage(c.Ctx, c.Path("signin"))
			}),
	}
}

// pageOperation is a page for a person, whose link is all the proof that it asks for.
func pageOperation(id, path, summary, description string, show func(*Call) (oauth.Page, error)) *Operation {
	return &Operation{
		ID: id, Route: "GET " + path, Role: Public, Status: http.StatusOK,
		OtherStatus: http.StatusBadRequest, OtherGives: htmlType,
		Summary:     summary,
		Description: description + " A link that cannot lead to a connection is a 400, whose page says why.",
		Handler: Handler{Gives: htmlType, Serve: func(c *Call) error {
			page, err := show(c)
			return sendPage(c, page, err)
		}},
	}
}
