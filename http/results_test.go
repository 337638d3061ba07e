package httpapi

import "github.com/wardrikd/wardrik/protocol"

func init() {
	addRules(map[string]rule{"agent.finish": {protocol.Worker, `A/calls/call_0/result {"content":[]}`, 404, 0}})
}
