//go:build !faults

package cluster

import "time"

func scrubInterval() time.Duration { return defaultScrubInterval }
