package rows

import (
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

const (
	// periodLife outlasts a budget's longest period, which is a month, in any time zone.
	periodLife = 35 * day
	// dayLife is how long an agent's spend on one day is kept.
	dayLife = 400 * day
)

// Expiry says which of the tokens and the agents' rows nothing needs any more.
type Expiry struct {
	Now time.Time
	// Cutoff is the time before which events are not kept, and Swept the position through which they have gone.
	Cutoff time.Time
	Swept  fsm.Position
}

// A section is a run of rows that expire by one rule.
type section struct {
	prefix  string
	expired func(key string, row fsm.Row) bool
	// ordered means that no row expires before one that precedes it.
	ordered bool
}

// Sweep deletes what has expired, from a key on, and looks at about limit rows. It returns how many it deleted, and
// the key to go on from, which is "" at the end. Start from "".
func (e Expiry) Sweep(tx *Tx, from string, limit int) (next string, deleted int) {
	for looked := 0; looked < limit; looked++ {
		key := firstKey(&tx.Reader, from)
		if key == "" {
			return "", deleted
		}
		s, skipTo := e.sectionAt(tx, key)
		if skipTo != "" {
			from = skipTo
			continue
		}
		from = fsm.Prefix(s.prefix).To
		tx.Scan(fsm.Range{From: key, To: from}, func(key string, row fsm.Row) bool {
			looked++
			if looked > limit {
				from = key
				return false
			}
			if !s.expired(key, row) {
				return !s.ordered
			}
			tx.Require(key, row.Revision) // a message's ID may come again
			tx.Delete(key)
			deleted++
			return true
		})
	}
	return from, deleted
}

// firstKey returns the first token's or agent's key from a key on, or "".
func firstKey(r *Reader, from string) (first string) {
	for _, keys := range []fsm.Range{fsm.Prefix(Tokens), fsm.Prefix(agentRows)} {
		keys.From = max(keys.From, from)
		if first == "" && keys.From < keys.To {
			r.Scan(keys, func(key string, _ fsm.Row) bool {
				first = key
				return false
			})
		}
	}
	return first
}

const agentRows = "a"

// sectionAt returns the section that a key is in or, if it is in none, the key at which the next may begin.
func (e Expiry) sectionAt(tx *Tx, key string) (in section, skipTo string) {
	if strings.HasPrefix(key, Tokens) {
		return section{prefix: Tokens, expired: e.token}, ""
	}
	parsed := ParseConversation(key[len(agentRows):])
	agent, conversations := parsed.Agent, parsed.Agent.Prefix()+"c"
	var sections []section
	switch name, _, inConversation := strings.Cut(strings.TrimPrefix(parsed.Name, "c"), "\x00"); {
	case key < conversations:
		return in, conversations
	case strings.HasPrefix(key, conversations) && inConversation:
		c := agent.Conversation(name)
		skipTo = fsm.Prefix(c.row("", "")).To
		sections = []section{
			{prefix: c.modelCalls(), expired: e.withEvents, ordered: true},
			{prefix: c.earlierPins(), expired: e.earlierPin(tx)},
			{prefix: c.earlierSummaries(), expired: e.withEvents, ordered: true},
			{prefix: c.Receipt(""), expired: e.receipt},
			{prefix: c.row("r", ""), expired: e.run(tx, c), ordered: true},
			{prefix: c.Verdict(""), expired: e.withEvents},
		}
	default:
		skipTo = fsm.Prefix(agent.Prefix()).To
		sections = []section{
			{prefix: agent.Prefix() + "md", expired: e.period(dayLife), ordered: true},
			{prefix: agent.Prefix() + "mg", expired: e.period(periodLife)},
			{prefix: agent.Prefix() + "mq", expired: e.period(periodLife), ordered: true},
			{prefix: agent.earlierPins(), expired: e.earlierPin(tx)},
		}
	}
	for _, s := range sections {
		if strings.HasPrefix(key, s.prefix) {
			return s, ""
		}
		if key < s.prefix {
			return in, s.prefix
		}
	}
	return in, skipTo
}

// decodes reports whether a row is sound. One that is not is left to whoever mends it.
func decodes(row fsm.Row, value any) bool { return json.Unmarshal(row.Value, value) == nil }

// token keeps an expired one for as long as the events that may name it.
func (e Expiry) token(_ string, row fsm.Row) bool {
	var token Token
	return decodes(row, &token) && !token.Expires.IsZero() && token.Expires.Before(e.Cutoff)
}

func (e Expiry) receipt(_ string, row fsm.Row) bool {
	var receipt Receipt
	return decodes(row, &receipt) && e.Now.Sub(receipt.At) > RepeatWindow
}

func (e Expiry) withEvents(_ string, row fsm.Row) bool { return row.Revision <= e.Swept }

// run keeps a run while the timeline shows it, its events are kept, or a repeat of its message may ask for it.
// It also keeps the newest, from which a damaged head gets its numbers back.
func (e Expiry) run(tx *Tx, c Conversation) func(string, fsm.Row) bool {
	// These reads add no checks, which a busy conversation would fail. What they allow stays allowed.
	r := NewReader(tx.from)
	var head *Head
	return func(key string, row fsm.Row) bool {
		var record turn.Record
		if row.Revision > e.Swept || !decodes(row, &record) {
			return false
		}
		if _, anyCold := r.FirstKey(fsm.Prefix(c.Segments(RunSeries))); anyCold { // those are older, and go first
			return false
		}
		if head == nil {
			head = new(r.Head(c))
		}
		var receipt Receipt
		r.Load(c.Receipt(record.MessageID), &receipt)
		number := uint64(fsm.PositionOf(key))
		repeatable := receipt.Number == number && e.Now.Sub(receipt.At) <= RepeatWindow
		return r.Err() == nil && number < head.FirstShown && head.Ended(number+1) && !repeatable
	}
}

// period is for keys that end in the time at which a period began. A total's has the zero time, and never ends.
func (e Expiry) period(life time.Duration) func(string, fsm.Row) bool {
	return func(key string, _ fsm.Row) bool {
		start := uint64(fsm.PositionOf(key))
		return start <= math.MaxInt64 && e.Now.Sub(time.Unix(int64(start), 0)) > life
	}
}
