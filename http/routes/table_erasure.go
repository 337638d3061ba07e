package routes

import (
	"io"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/archive"
)

func init() { register(erasureOperations) }

type erasureRequest struct {
	Owner string `json:"owner" doc:"An org such as acme, or a person such as acme/@maria."`
}

const exampleErasure = `{"id": "era_7hq2", "owner": "acme/@maria", "status": "pending", "step": "disks",
	"waiting_for": ["c"], "shared": [{"agent": "acme/support", "conversation": "outage"}],
	"requested_at": "2026-03-02T12:00:00Z", "removed": {"tokens": 1, "agents": 2, "conversations": 5, "files": 3}}`

func erasureOperations() []*Operation {
	return []*Operation{{
		ID: "erasures.create", Route: "POST /v1/erasures",
		Role: protocol.Owner, Status: http.StatusAccepted, Urgency: Vital,
		GoDoc:   "Erase begins to remove all that a person or an org has. It cannot be undone.",
		Summary: "Erase a person or an org",
		Description: "Takes an owner of all of OWNER/*. If that owner's erasure is pending already, it starts over " +
			"under the same ID.",
		Example: Example{Request: `{"owner": "acme/@maria"}`, Response: `{"id": "era_7hq2", "owner": "acme/@maria",
			"status": "pending", "step": "tokens", "waiting_for": [], "shared": [], "requested_at": "2026-03-02T12:00:00Z",
			"removed": {"tokens": 0, "agents": 0, "conversations": 0, "files": 0}}`},
		Handler: Handle(func(c *Call, request erasureRequest) (protocol.Erasure, error) {
			return c.Scope.Erase(c.Ctx, request.Owner)
		}),
	}, {
		ID: "erasures.read", Route: "GET /v1/erasures/{id}",
		Role: protocol.Owner, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Erasure says how far an erasure has come, and which nodes it waits for.",
		Summary:     "Read an erasure",
		Description: "It can be read for 30 days after it is done.",
		Params:      []Param{{Name: "id", InPath: true, Doc: "The erasure's ID."}},
		Example:     Example{Response: exampleErasure},
		Handler:     Give(func(c *Call) (protocol.Erasure, error) { return c.Scope.Erasure(c.Ctx, c.Path("id")) }),
	}, {
		ID: "erasures.list", Route: "GET /v1/erasures",
		Role: protocol.Owner, Status: http.StatusOK,
		GoDoc:       "Erasures returns a page of the erasures that the caller can reach, newest first.",
		Summary:     "List erasures",
		Description: "Gives those that are pending, or were done in the last 30 days, of the owners that the token reaches.",
		Params:      pageParams(),
		Example:     Example{Response: `{"erasures": [` + exampleErasure + `], "next": null}`},
		Handler:     Give(func(c *Call) (protocol.Erasures, error) { return c.Scope.Erasures(c.Ctx, c.page()) }),
	}, {
		ID: "owner.export", Route: "GET /v1/export",
		Role: protocol.Owner, Status: http.StatusOK,
		Summary: "Export a person or an org",
		Description: "Streams a tar archive of all that they have, as of one moment. Takes an owner of all of " +
			"OWNER/*. If they have nothing, it is not_found. If it fails midway, the connection is broken off.",
		Params: []Param{{Name: "owner", Doc: "An org or a person.", Example: "acme/@maria"}},
		Handler: Handler{Gives: archive.MediaType, Serve: func(c *Call) error {
			return serveDownload(c, archive.MediaType, "export.tar", func(to io.Writer) error {
				return c.Scope.ExportOwner(c.Ctx, c.Query.Get("owner"), to)
			})
		}},
	}, {
		ID: "usage.storage", Route: "GET /v1/storage",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Storage returns what an org's agents store, and how much of each quota that is.",
		Summary:     "Read what an org stores",
		Description: "Takes a reader of all of ORG/*. A large org's figure can be some minutes old.",
		Params:      []Param{{Name: "org", Doc: "The org, or deployment for the agents outside any.", Example: "acme"}},
		Example: Example{Response: `{"org": "acme", "bytes": 7340032,
			"quotas": [{"resources": ["acme/*"], "bytes": 1000000000, "used": 7340032}]}`},
		Handler: Give(func(c *Call) (protocol.Storage, error) { return c.Scope.Storage(c.Ctx, c.Query.Get("org")) }),
	}}
}
