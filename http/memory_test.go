package httpapi

import "github.com/wardrikd/wardrik/protocol"

func init() {
	addRules(map[string]rule{"memory.search": {protocol.Reader, "/v1/memory?agent=acme/triage&query=x", 400, 0}})
}
