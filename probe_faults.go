//go:build faults

package wardrik

import (
	"fmt"
	"net/http"

	"github.com/wardrikd/wardrik/fsm"
)

// probed adds the route by which the fault suite compares replicas.
func probed(api http.Handler, store *fsm.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/faults/state" {
			api.ServeHTTP(w, r)
		} else if position, hash, err := store.Hash(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintf(w, `{"index":%d,"hash":"%x"}`, position.Index(), hash)
		}
	})
}
