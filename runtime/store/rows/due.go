package rows

import (
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

// Queue is one part of the index of due times. Each is worked through apart
// from the others, so a backlog in one delays no other. Its name has no zero byte.
type Queue string

// The queues, beside the Outbox of each notify target.
const (
	// Timeouts has the conversations in which an approval expires.
	Timeouts Queue = "a"
	// Clocks has the triggers that fire.
	Clocks Queue = "c"
	// Deliveries has the webhooks' IDs that need no longer be recognised.
	Deliveries Queue = "d"

	outboxes = "n"
)

// Outbox has the notices to post to one target.
func Outbox(target string) Queue { return Queue(outboxes + target) }

// Target returns the notify target of an Outbox.
func (q Queue) Target() (name string, isOutbox bool) { return strings.CutPrefix(string(q), outboxes) }

// All is the whole queue.
func (q Queue) All() fsm.Range { return fsm.Prefix(Due + string(q) + "\x00") }

// At is the key of a subject that is due then. With no subject, all earlier times sort before it.
func (q Queue) At(at time.Time, subject string) string {
	return Due + string(q) + "\x00" + number(uint64(at.UnixMilli())) + subject
}

// ParseDue reads a key that At made.
func ParseDue(key string) (q Queue, subject string) {
	name, rest, _ := strings.Cut(key[len(Due):], "\x00")
	return Queue(name), rest[numberSize:]
}

// DueAt is present while the conversation must be attended to at that time.
func (c Conversation) DueAt(at time.Time) string { return Timeouts.At(at, c.Key()) }

// ParseSubject reads the subject of a clock or a notice: a conversation, and a name within it.
func ParseSubject(subject string) (c Conversation, name string) {
	cut := strings.LastIndexByte(subject, 0)
	return ParseConversation(subject[:cut]), subject[cut+1:]
}

// Clock is the next time of a trigger with every or at. One that has none has no row.
type Clock struct {
	Due time.Time `json:"due"`
	// FireAt is Due with its jitter.
	FireAt time.Time `json:"fire_at"`
	// Queued is its time in the index: FireAt or, if that had passed, when the row was written.
	Queued time.Time `json:"queued"`
}

// Clocks starts the clocks of all the agent's triggers.
func (a Agent) Clocks() string { return a.Prefix() + "t" }

// Clock holds the Clock of a trigger that asks in c. With no name it is the prefix of them all.
func (c Conversation) Clock(trigger string) string {
	return c.Agent.Clocks() + c.Name + "\x00" + trigger
}

// ClockDue is a clock's key in the index.
func (c Conversation) ClockDue(trigger string, clock Clock) string {
	return Clocks.At(clock.Queued, c.Key()+"\x00"+trigger)
}

// Clocks visits the agent's clocks under a prefix.
func (r *Reader) Clocks(a Agent, prefix string, visit func(c Conversation, trigger string, clock Clock)) {
	r.Scan(fsm.Prefix(prefix), func(key string, row fsm.Row) bool {
		var clock Clock
		r.Decode(key, row, &clock)
		conversation, trigger, _ := strings.Cut(key[len(a.Clocks()):], "\x00")
		visit(a.Conversation(conversation), trigger, clock)
		return true
	})
}

// TakeClock removes a trigger's clock, and returns its due time: zero if it has none.
func (tx *Tx) TakeClock(c Conversation, trigger string) time.Time {
	var clock Clock
	if tx.Load(c.Clock(trigger), &clock) != 0 {
		tx.Delete(c.Clock(trigger))
		tx.Delete(c.ClockDue(trigger, clock))
	}
	return clock.Due
}

// SetClock gives a clock to a trigger that has none. It is never queued in the
// past, where the leader seldom looks.
func (tx *Tx) SetClock(c Conversation, trigger string, due, fireAt, now time.Time) {
	clock := Clock{Due: due, FireAt: fireAt, Queued: fireAt}
	if fireAt.Before(now) {
		clock.Queued = now
	}
	tx.Save(c.Clock(trigger), clock)
	tx.Put(c.ClockDue(trigger, clock), nil)
}

// Delivery holds the time until which a webhook's ID is recognised. It is its own subject in Deliveries.
func (a Agent) Delivery(trigger, id string) string { return a.Prefix() + "r" + trigger + "\x00" + id }

// Notice is an event that waits in an Outbox. It is the value of its key in the index.
type Notice struct {
	// Position and Ordinal are the event's cursor. Until the first failure the
	// position is the row's own revision, since the event's step wrote the row.
	Position fsm.Position `json:"position,omitempty"`
	Ordinal  uint32       `json:"ordinal"`

	Failures     int       `json:"failures,omitempty"`
	FirstFailure time.Time `json:"first_failure,omitzero"`
}

// NoticeSubject names the notices of the event with that sequence.
func (c Conversation) NoticeSubject(sequence uint64) string {
	return c.Key() + "\x00" + strconv.FormatUint(sequence, 10)
}
