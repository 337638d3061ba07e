package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

type connection struct {
	Provider      string                  `json:"provider" doc:"The provider's name in Settings."`
	Connected     bool                    `json:"connected" doc:"Whether the caller is signed in there."`
	Authorization *protocol.Authorization `json:"authorization,omitempty" doc:"Where to finish signing in."`
}

type connectionList struct {
	Connections []connection `json:"connections" doc:"One for each provider."`
}

// unbuilt answers not_supported. The bodies that h names are documented all the same.
func unbuilt(feature string, h handler) handler {
	h.unbuilt = true
	h.serve = func(*call) error {
		return protocol.Errorf(protocol.NotSupported, "this release does not support %s", feature)
	}
	return h
}

// unbuiltOperations keep their routes and route words, so that no agent takes them.
func unbuiltOperations() []*operation {
	const text = "text/plain"
	return []*operation{{
		id: "connections.list", route: "GET /v1/connections", role: anyRole, status: http.StatusOK,
		summary: "List the caller's sign-ins", description: "Gives one row for each provider in Settings.",
		example: example{response: `{"connections": [{"provider": "github", "connected": true}]}`},
		handler: unbuilt("sign-ins", handler{response: shape.Of[connectionList]()}),
	}, {
		id: "connections.connect", route: "POST /v1/connections/{provider}", role: anyRole, status: http.StatusOK,
		summary: "Start a sign-in", description: "Gives the link at which the caller finishes it.",
		example: example{response: `{"provider": "github", "connected": false, "authorization": {"url": "https://agents.example.com/oauth/start/k3Vd"}}`},
		handler: unbuilt("sign-ins", handler{response: shape.Of[connection]()}),
	}, {
		id: "connections.disconnect", route: "DELETE /v1/connections/{provider}", role: anyRole, status: http.StatusOK,
		summary: "End a sign-in", description: "Forgets the caller's grant from that provider.",
		example: example{response: `{"provider": "github", "connected": false}`},
		handler: unbuilt("sign-ins", handler{response: shape.Of[connection]()}),
	}, {
		id: "agent.fork", route: "POST A/fork", role: protocol.Definer, status: http.StatusOK,
		summary: "Fork an agent", description: "The route word is reserved.",
		handler: unbuilt("forking an agent", handler{}),
	}, {
		id: "agent.export", route: "GET A/export", role: protocol.Reader, status: http.StatusOK,
		summary: "Export an agent", description: "The route word is reserved.",
		handler: unbuilt("exporting an agent", handler{}),
	}}
}
