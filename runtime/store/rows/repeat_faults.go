//go:build faults

package rows

import (
	"cmp"
	"os"
	"time"
)

// RepeatWindow is how long a message's ID is recognised. The soak shortens it, to see receipts come and go.
var RepeatWindow = func() time.Duration {
	window, _ := time.ParseDuration(os.Getenv("FAULTS_REPEAT_WINDOW"))
	return cmp.Or(window, 24*time.Hour)
}()
