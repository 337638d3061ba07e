package cli

import (
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
)

// checkQuarantines names the conversations that no node could run.
func (d *diagnosis) checkQuarantines(cluster protocol.Nodes) {
	for _, q := range cluster.Quarantines {
		what := q.Agent.ID
		if q.Conversation != "" {
			what = fmt.Sprintf("The conversation %q of %s", q.Conversation, q.Agent.ID)
		}
		d.problem("%s is quarantined, because %s. The log of %s has the details. Cancel it to have it tried again, "+
			"clear it, or forget the agent.", what, q.Cause, q.Node)
	}
	if unnamed := cluster.Quarantined - len(cluster.Quarantines); unnamed > 0 {
		d.problem("Quarantined, and not named here: %s.", count(unnamed, "conversation"))
	}
}
