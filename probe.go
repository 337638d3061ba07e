//go:build !faults

package wardrik

import (
	"net/http"

	"github.com/wardrikd/wardrik/fsm"
)

// probed adds a route only to the fault suite's build.
func probed(api http.Handler, _ *fsm.Store) http.Handler { return api }
