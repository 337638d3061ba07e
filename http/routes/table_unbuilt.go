package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// unbuilt answers not_supported. The bodies that h names are documented all the same.
func unbuilt(feature string, h Handler) Handler {
	h.Unbuilt = true
	h.Serve = func(*Call) error {
		return protocol.Errorf(protocol.NotSupported, "this release does not support %s", feature)
	}
	return h
}

func init() { register(unbuiltOperations) }

// unbuiltOperations keep their routes and route words, so that no agent takes them.
func unbuiltOperations() []*Operation {
	return []*Operation{{
		ID: "agent.fork", Route: "POST A/fork",
		Role: protocol.Definer, Status: http.StatusOK,
		Summary:     "Fork an agent",
		Description: "The route word is reserved.",
		Handler:     unbuilt("forking an agent", Handler{}),
	}, {
		ID: "agent.export", Route: "GET A/export",
		Role: protocol.Reader, Status: http.StatusOK,
		Summary:     "Export an agent",
		Description: "The route word is reserved.",
		Handler:     unbuilt("exporting an agent", Handler{}),
	}}
}
