package rows

import (
	"math"

	"github.com/wardrikd/wardrik/fsm"
)

// ModelCall says what a model call was given, by naming what is stored anyway: so its size does not grow with the
// prompt's. It is kept for as long as the events of its step.
type ModelCall struct {
	ID    string `json:"id"`
	Model string `json:"model"`
	// Pin is the hash of the Pin that it followed.
	Pin string `json:"pin"`
	// From and To bound its entries in the history. A summary stood for any before From.
	From uint64 `json:"from,omitempty"`
	To   uint64 `json:"to"`
	// Window is set in a call for a summary.
	Window int `json:"window,omitempty"`
}

// Inputs starts the rows that are kept only to say what the conversation's model calls were given.
func (c Conversation) Inputs() string { return c.row("g", "") }

func (c Conversation) modelCalls() string { return c.Inputs() + "c" }

// ModelCalls starts the ModelCalls of a run, by position.
func (c Conversation) ModelCalls(run uint64) string { return c.modelCalls() + number(run) }

// ModelCallsFrom is the ModelCalls of a run and of all later ones.
func (c Conversation) ModelCallsFrom(run uint64) fsm.Range {
	return fsm.Range{From: c.ModelCalls(run), To: c.ModelCalls(math.MaxUint64)}
}

func (c Conversation) earlierSummaries() string { return c.Inputs() + "s" }

// EarlierSummary holds the summary of the entries before one, once another has replaced it.
func (c Conversation) EarlierSummary(before uint64) string {
	return c.earlierSummaries() + number(before)
}

// SummaryBefore returns the summary that stood for the entries before one. It reports false if that is gone.
func (r *Reader) SummaryBefore(c Conversation, head Head, entry uint64) (summary string, kept bool) {
	key := c.EarlierSummary(entry)
	switch entry {
	case head.FirstKept:
		return "", true
	case head.Context.From:
		key = c.Summary()
	}
	row := r.Get(key)
	return string(row.Value), row.Revision != 0
}

// earlierPins starts the pins that the agent's conversations have let go of, each once.
func (a Agent) earlierPins() string { return a.Prefix() + "p" }

func (c Conversation) earlierPins() string { return c.Inputs() + "p" }

// lastUse follows an earlier pin's key, in a row whose revision says when it was last let go of.
const lastUse = "\x00"

// KeepPin keeps a pin that a conversation lets go of. One with memory in it may be personal, so it stays with the
// conversation, and goes when that is cleared or erased.
func (tx *Tx) KeepPin(c Conversation, hash string, pin *Pin) {
	key := c.Agent.earlierPins() + hash
	if pin.Context > 0 {
		key = c.earlierPins() + hash
	}
	if tx.Get(key).Revision == 0 {
		tx.Save(key, pin)
	}
	tx.Put(key+lastUse, nil)
}

// PinOf returns a pin that one of a conversation's calls followed. It reports false if that is gone.
func (r *Reader) PinOf(c Conversation, head Head, hash string) (pin Pin, kept bool) {
	keys := []string{c.Agent.earlierPins() + hash, c.earlierPins() + hash}
	if hash == head.Pin {
		keys = []string{c.Pin()}
	}
	for _, key := range keys {
		if r.Load(key, &pin) != 0 {
			return pin, true
		}
	}
	return pin, false
}

// earlierPin keeps a pin until retention has passed its last use.
func (e Expiry) earlierPin(tx *Tx) func(string, fsm.Row) bool {
	return func(key string, row fsm.Row) bool {
		if row.Revision > e.Swept {
			return false
		}
		used, err := tx.from.Get(key + lastUse) // with no check, which a pin that is in use would fail
		tx.Fail(err)
		if used.Revision > e.Swept {
			return false
		}
		tx.Require(key+lastUse, used.Revision)
		return true
	}
}
