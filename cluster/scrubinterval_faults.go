//go:build faults

package cluster

import (
	"cmp"
	"os"
	"time"
)

// scrubInterval lets the fault suite have damage found within a run.
func scrubInterval() time.Duration {
	interval, _ := time.ParseDuration(os.Getenv("FAULTS_SCRUB")) // unset gives the default
	return cmp.Or(interval, defaultScrubInterval)
}
