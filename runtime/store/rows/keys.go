// Package rows says where the runtime keeps each thing in the replicated store,
// and in what shape. All of it is a stored format, covered by the store's version.
//
//	A agent                  the agent's generation
//	a agent \0 generation    everything that the agent has:
//	    d                      its definition
//	    da                     who wrote it
//	    dm, dv number          its version, and the earlier ones
//	    dr                     whom its definer could message, if it has a template
//	    n                      counts of its conversations, and of the parked ones
//	    f…                     its files and their blobs, their usage, and its mounts of others'
//	    fx…                    the index of its files, if it has memory
//	    m…                     its meter of spend
//	    p hash                 a pin that its conversations have let go of
//	    t conv. \0 trigger     a trigger's next time
//	    r trigger \0 id        a webhook's delivery, for trigger.RepeatWindow
//	    s trigger              a follow-up that it scheduled for itself
//	    i conv. \0 name        a post that waits for that conversation
//	    u                      the lives of its subagents
//	    b call                 what to post if it is forgotten while that call awaits a subagent
//	    h conversation         a conversation's head
//	    c conversation \0      the rest of it: events, history, queue, runs…
//	        a message          the attachments of a message or a tool call
//	        dg                 how much of it has been digested
//	        b…                 its blobs: attachments, and segments of cold rows
//	        K t|c|r            the thread that shows it in a channel, its cards, and its ratings
//	        g c|p|s            its model calls, and the earlier summaries and pins with memory that they name
//	B u|o|h                  uploads under way, objects' sealed pointers, and backups' holds on them
//	B s|w                    whether there have been segments, and the newest object's revision
//	E position               the index of all events, in commit order
//	L position, M            the audit log, and its newest swept act
//	I conversation           the index of conversations with interrupts
//	H c channel \0 …         a channel's health, rooms, inbox, seen and held inputs, and notices
//	H o conversation         the index of threads that have something to post
//	D queue \0 time subject  the index of due times, with notices' outboxes and conversations' expiries
//	N incarnation w|h conv.  work in a node's hands, and handed to it
//	N incarnation r|s pool   its reservations in shared budgets, and their sum
//	G agent \0 generation    a forgotten agent, whose rows wait to be swept
//	Q conversation           its actor's failures, and whether it is quarantined
//	T id, K owner \0 name    tokens, and sealed secrets
//	U g|f account            an account's grant, and its latest sign-in, sealed
//	U c provider             the client that was registered for a provider, sealed
//	V e id, V p owner        an erasure with the shared conversations that it lists, and the pending ones
//	W principal conversation the index of conversations that wait for a sign-in
//	O, R                     where the state came from, and a backup that is being restored
//	Y t|v|c|n template       a template's head, versions, counters of runs, and counts of agents and their vars
//	Y u day agent            usage, by model and template
//	Y b period scope         the meter of a shared budget, or what forgotten agents spent of an imposed one
//	Y k conversation         a fork or an import that is under way
//	Y s                      the version of Settings, and the earlier ones
//	S, X, Z                  Settings, the newest swept event, and the cluster's counts
//
// Lower-case c at the top belongs to the cluster, and w to workers.
//
// It is internal to Wardrik and may change in any release.
package rows

import (
	"encoding/binary"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

// The prefixes and keys that belong to no one agent.
const (
	Agents     = "A"
	Due        = "D"
	AllEvents  = "E"
	Forgotten  = "G"
	Interrupts = "I"
	Secrets    = "K"
	Audit      = "L"
	AuditSwept = "M"
	Nodes      = "N"
	Settings   = "S"
	Tokens     = "T"
	AllSwept   = "X"
	AllCounts  = "Z"
)

// GenerationSize is the length of a generation, which is random text.
const GenerationSize = 12

// Agent is one life of an agent's ID. Forgetting it and defining it again makes another.
type Agent struct {
	ID         protocol.AgentID `json:"id"`
	Generation string           `json:"generation"`
}

// AgentKey holds the current generation of id. Only creating and forgetting write it.
func AgentKey(id protocol.AgentID) string { return Agents + string(id) }

func (a Agent) key() string { return string(a.ID) + "\x00" + a.Generation }

// Prefix starts every row that only this agent uses.
func (a Agent) Prefix() string { return "a" + a.key() }

// Definition holds a protocol.Definition.
func (a Agent) Definition() string { return a.Prefix() + "d" }

// Counts holds the counters of conversations and of parked ones, as AllCounts does for the cluster.
func (a Agent) Counts() string { return a.Prefix() + "n" }

// Heads starts the heads of the agent's conversations.
func (a Agent) Heads() string { return a.Prefix() + "h" }

// Forgotten marks the agent's rows for the sweeper.
func (a Agent) Forgotten() string { return Forgotten + a.key() }

// Conversation returns one of the agent's conversations. The main one has no name.
func (a Agent) Conversation(name string) Conversation { return Conversation{Agent: a, Name: name} }

// Conversation is a conversation of one life of an agent.
type Conversation struct {
	Agent Agent  `json:"agent"`
	Name  string `json:"name,omitempty"`
}

// Key names the conversation inside an index.
func (c Conversation) Key() string { return c.Agent.key() + c.Name }

// ParseConversation reads a Key.
func ParseConversation(key string) Conversation {
	id, rest, _ := strings.Cut(key, "\x00")
	cut := min(GenerationSize, len(rest))
	return Agent{ID: protocol.AgentID(id), Generation: rest[:cut]}.Conversation(rest[cut:])
}

// Target is how callers name the conversation.
func (c Conversation) Target() protocol.Target {
	return protocol.Target{Agent: c.Agent.ID, Conversation: c.Name}
}

func (c Conversation) row(kind, rest string) string {
	return "a" + string(c.Agent.ID) + "\x00" + c.Agent.Generation + "c" + c.Name + "\x00" + kind + rest
}

// Head holds a Head. Every step rewrites it, so its revision is the owner's epoch and sequence in one.
func (c Conversation) Head() string { return c.Agent.Heads() + c.Name }

// Events starts the batches of events, one for each step, by position.
func (c Conversation) Events() string { return c.row("e", "") }

// Swept holds the position of the newest batch that retention has removed.
func (c Conversation) Swept() string { return c.row("x", "") }

// Entry holds a turn.Entry of the history.
func (c Conversation) Entry(n uint64) string { return c.row("y", number(n)) }

// Entries is the history in [from, to).
func (c Conversation) Entries(from, to uint64) fsm.Range {
	return fsm.Range{From: c.Entry(from), To: c.Entry(to)}
}

// Summary holds the text that stands for the compacted history.
func (c Conversation) Summary() string { return c.row("s", "") }

// Queued holds a turn.Message until its run starts.
func (c Conversation) Queued(n uint64) string { return c.row("q", number(n)) }

// Run holds a turn.Record, once the run has ended. Its revision is the position of its last event.
func (c Conversation) Run(n uint64) string { return c.row("r", number(n)) }

// Receipt holds a Receipt. Its revision is the position of the message's first event.
func (c Conversation) Receipt(message string) string { return c.row("m", message) }

// Verdict holds the protocol.Verdict on an interrupt.
func (c Conversation) Verdict(interrupt string) string { return c.row("v", interrupt) }

// Pin holds the Pin of the current or last run, until the conversation sleeps with no run.
func (c Conversation) Pin() string { return c.row("p", "") }

// Interrupted is present while the conversation has interrupts.
func (c Conversation) Interrupted() string { return Interrupts + c.Key() }

// Node starts the rows of one incarnation.
func Node(incarnation fsm.Position) string { return Nodes + incarnation.Key() }

// InHand starts the conversations that an incarnation is busy with, which failover must resume.
func InHand(incarnation fsm.Position) string { return Node(incarnation) + "w" }

// Handed starts the conversations that were moved to an incarnation, until it takes them up.
func Handed(incarnation fsm.Position) string { return Node(incarnation) + "h" }

// ParseNode reads a key under InHand or Handed.
func ParseNode(key string) (incarnation fsm.Position, c Conversation) {
	end := len(Nodes) + numberSize
	return fsm.PositionOf(key[:end]), ParseConversation(key[end+1:])
}

// Secret holds a sealed value. With no name it is the prefix of an owner's secrets.
func Secret(owner, name string) string { return Secrets + owner + "\x00" + name }

const numberSize = 8

// number sorts as n does.
func number(n uint64) string {
	var b [numberSize]byte
	binary.BigEndian.PutUint64(b[:], n)
	return string(b[:])
}
