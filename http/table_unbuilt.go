package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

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
	return []*operation{{
		id: "agent.fork", route: "POST A/fork", role: protocol.Definer, status: http.StatusOK,
		summary: "Fork an agent", description: "The route word is reserved.",
		handler: unbuilt("forking an agent", handler{}),
	}, {
		id: "agent.export", route: "GET A/export", role: protocol.Reader, status: http.StatusOK,
		summary: "Export an agent", description: "The route word is reserved.",
		handler: unbuilt("exporting an agent", handler{}),
	}}
}
