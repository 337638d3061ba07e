package httpapi

import "github.com/wardrikd/wardrik/protocol"

func init() {
	addRules(map[string]rule{
		"interrupts.inbox": {protocol.Reader, "/v1/inbox", 200, 200},
		"interrupts.count": {protocol.Reader, "/v1/inbox/count", 200, 200},
		"agent.cancel_run": {protocol.Messenger, "A/runs/none/cancel", 202, 0},
	})
}
