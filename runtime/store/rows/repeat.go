//go:build !faults

package rows

import "time"

// RepeatWindow is how long a message's ID is recognised.
const RepeatWindow = 24 * time.Hour
