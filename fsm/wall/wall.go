//go:build !faults

// Package wall is the time of day, for every time that is stored or compared with a stored one.
// The build tag faults lets the fault suite set it for one process.
//
// It is internal to Wardrik and may change in any release.
package wall

import "time"

// Now is [time.Now].
func Now() time.Time { return time.Now() }
