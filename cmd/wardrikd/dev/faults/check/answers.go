package check

import (
	"net/http"
	"slices"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
)

// refusals are the statuses, besides 503, that each operation may rightly get from a node.
var refusals = map[history.Kind][]int{
	history.Decide: {http.StatusConflict},                      // another client, or a cancel, came first
	history.Finish: {http.StatusConflict, http.StatusNotFound}, // the call was cancelled or given up first
	history.Read:   {http.StatusNotFound},
	history.Use:    {http.StatusUnauthorized},
	history.Revoke: {http.StatusNotFound}, // an earlier try took effect
	"clear":        {http.StatusConflict},
	"get":          {http.StatusNotFound},
	"untrigger":    {http.StatusNotFound},
	"move":         {http.StatusBadRequest, http.StatusConflict},
	"drain":        {http.StatusNotFound, http.StatusConflict},
	"undrain":      {http.StatusNotFound},
	"remove":       {http.StatusNotFound, http.StatusConflict},
}

// answers: a fault shows to a client only as no answer, 429 or 503. It ends no worker or stream.
func answers(h *history.History, fail report) {
	for _, op := range h.Ops {
		retry := op.Status == 0 || op.Status == http.StatusServiceUnavailable || op.Status == http.StatusTooManyRequests
		if op.Kind == history.GiveUp || op.Outcome != history.OK && !retry &&
			!slices.Contains(refusals[op.Kind], op.Status) {
			fail("%s %s %s at %v on %s: %d %s", op.Kind, op.Agent, op.Key, op.Call, op.Node, op.Status, op.Error)
		}
	}
}
