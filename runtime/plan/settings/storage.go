package settings

import (
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// History returns how long a conversation is kept after its last message, if there is a limit.
func History(s protocol.Settings) (life time.Duration, limited bool) {
	if s.HistoryDays == nil {
		return 0, false
	}
	return protocol.Seconds(*s.HistoryDays * 24 * 3600).Duration(), true
}

func (c *checker) storage(s protocol.Settings) {
	if life, limited := History(s); limited && life <= 0 {
		c.Addf("history_days", "must be more than 0; leave it out to keep conversations for ever")
	}
	for i, quota := range s.Quotas {
		path := fmt.Sprintf("quotas[%d]", i)
		c.resources(path, quota.Resources)
		if quota.Bytes <= 0 {
			c.Addf(path+".bytes", "must be more than 0")
		}
	}
}
