package rows

import (
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

// Keyed is a row with its key.
type Keyed struct {
	Key string
	fsm.Row
}

// Page returns up to limit rows from the start of a range, for work that should hold no scan open.
func (r *Reader) Page(keys fsm.Range, limit int) (page []Keyed) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		page = append(page, Keyed{key, row})
		return len(page) < limit
	})
	return page
}

// Agents visits the agents in a range of the keys under Agents, until visit returns false.
func (r *Reader) Agents(keys fsm.Range, visit func(Agent) bool) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		return visit(Agent{ID: protocol.AgentID(key[len(Agents):]), Generation: string(row.Value)})
	})
}

// AgentFrom returns the first agent whose ID is id or later.
func (r *Reader) AgentFrom(id protocol.AgentID) (first Agent, found bool) {
	r.Agents(fsm.Range{From: AgentKey(id), To: fsm.Prefix(Agents).To}, func(agent Agent) bool {
		first, found = agent, true
		return false
	})
	return first, found
}

// StoredBytes sums an agent's rows and blobs, wherever those are. It reads every row but the blobs' chunks.
func (r *Reader) StoredBytes(agent Agent) (total int64) {
	for keys := fsm.Prefix(agent.Prefix()); ; {
		var blobs string
		r.Scan(keys, func(key string, row fsm.Row) bool {
			blobs = blobsAround(agent, key)
			if blobs == "" {
				total += int64(len(key) + len(row.Value))
			}
			return blobs == ""
		})
		if blobs == "" {
			return total
		}
		r.Blobs(fsm.Prefix(blobs), func(_ string, blob Blob) bool {
			total += int64(blob.Size)
			return true
		})
		keys.From = fsm.Prefix(blobs).To
	}
}

// blobsAround returns the prefix of blobs that one of an agent's keys is under, or "".
func blobsAround(agent Agent, key string) string {
	rest := key[len("a")+len(agent.ID)+len("\x00")+len(agent.Generation):]
	name, row, _ := strings.Cut(rest, "\x00")
	switch {
	case strings.HasPrefix(rest, "fb"):
		return agent.FileBlobs()
	case strings.HasPrefix(name, "c") && strings.HasPrefix(row, "b"):
		return agent.Conversation(name[1:]).Blobs()
	}
	return ""
}
