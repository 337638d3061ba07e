package rows

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

// ErrDamaged is in the chain of a Reader's failure when a row's bytes cannot be decoded.
var ErrDamaged = errors.New("a stored row is damaged")

// Faults starts the Fault of each conversation that has one.
const Faults = "Q"

// Fault counts the failures of a conversation's actor since it last made progress. It needs capability level 2.
// Whoever writes it also rewrites the head, so a check on the head covers it.
type Fault struct {
	Failures int `json:"failures"`
	// Quarantined means that no node tries the conversation again until someone asks for that.
	Quarantined bool `json:"quarantined,omitempty"`
	// Cause, Node and At describe the last failure. Cause is a fixed phrase, so it holds nobody's text.
	Cause string    `json:"cause"`
	Node  string    `json:"node"`
	At    time.Time `json:"at"`
}

// Fault holds a Fault.
func (c Conversation) Fault() string { return Faults + c.Key() }

// Faults starts the faults of the agent's conversations.
func (a Agent) Faults() string { return Faults + a.key() }

// Fault returns a conversation's fault, or zero. One that is itself damaged counts as none, and is overwritten.
func (r *Reader) Fault(c Conversation) (fault Fault) {
	damaged := r.Tolerate(func(r *Reader) { r.Load(c.Fault(), &fault) })
	if damaged {
		return Fault{}
	}
	return fault
}

// Tolerate calls read, and reports whether it met a damaged row. That does not fail r, though any other failure does.
func (r *Reader) Tolerate(read func(*Reader)) (damaged bool) {
	if r.err != nil {
		return false
	}
	read(r)
	damaged = errors.Is(r.err, ErrDamaged)
	if damaged {
		r.err = nil
	}
	return damaged
}

// HeadOrDamaged is Head, except that a row which cannot be decoded gives a head with only Revision and Damaged.
func (r *Reader) HeadOrDamaged(c Conversation) Head { return decodeHead(r.Get(c.Head())) }

func decodeHead(row fsm.Row) Head {
	head := Head{Revision: row.Revision}
	if row.Revision == 0 {
		return head
	}
	if err := json.Unmarshal(row.Value, &head); err != nil {
		return Head{Revision: row.Revision, Damaged: true}
	}
	return head
}

// SearchIndexes finds a conversation's rows in the indexes without the help of its head. It reads them all, so it is
// only for a head that cannot be trusted.
func (r *Reader) SearchIndexes(c Conversation) (keys []string) {
	for _, index := range []fsm.Range{fsm.Prefix(Nodes), fsm.Prefix(Interrupts), Timeouts.All(), fsm.Prefix(awaiting)} {
		r.Scan(index, func(key string, _ fsm.Row) bool {
			if strings.HasSuffix(key, c.Key()) {
				keys = append(keys, key)
			}
			return true
		})
	}
	return keys
}
