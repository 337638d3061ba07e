package rows

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	// Channels starts the rows of all channels.
	Channels = "Hc"
	// Unposted starts the threads that have changed since their channel last caught up with them.
	Unposted = "Ho"
	// ChannelExpiries has the rows of channels that are removed at a set time. Each is its own subject.
	ChannelExpiries Queue = "h"

	// MaxInbox is how many inputs may wait in one channel.
	MaxInbox = 1000
)

// Channel is a channel's name in Settings. Its rows are removed when it leaves Settings.
type Channel string

// ParseChannel reads a key under Channels.
func ParseChannel(key string) Channel {
	name, _, _ := strings.Cut(key[len(Channels):], "\x00")
	return Channel(name)
}

// Prefix starts all of the channel's rows.
func (c Channel) Prefix() string { return Channels + string(c) + "\x00" }

// Health holds a ChannelHealth.
func (c Channel) Health() string { return c.Prefix() + "s" }

// Room holds a Room. With no ID it is the prefix of them all.
func (c Channel) Room(id string) string { return c.Prefix() + "r" + id }

// Inbox starts the inputs that have been acknowledged and not yet acted on, by thread and then by time.
func (c Channel) Inbox() string { return c.Prefix() + "i" }

// Seen is present for a while after an input has come.
func (c Channel) Seen(input string) string { return c.Prefix() + "e" + input }

// Held starts the messages that wait, for a while, until their room is bound.
func (c Channel) Held(room string) string { return c.Prefix() + "p" + room + "\x00" }

// IsInput reports whether a key under Channels is in an Inbox, or Held.
func IsInput(key string) bool {
	c := ParseChannel(key)
	return strings.HasPrefix(key, c.Inbox()) || strings.HasPrefix(key, strings.TrimSuffix(c.Held(""), "\x00"))
}

// Notices starts the channel's RoomNotices.
func (c Channel) Notices() string { return c.Prefix() + "n" }

// Notice holds a RoomNotice.
func (c Channel) Notice(at time.Time, subject, room string) string {
	return c.Notices() + number(uint64(at.UnixMilli())) + subject + "\x00" + room
}

// ChannelHealth is what the leader last learned of a channel.
type ChannelHealth struct {
	Workspace string `json:"workspace,omitempty"`
	Bot       string `json:"bot,omitempty"`
	// Problem is the token's.
	Problem string `json:"problem,omitempty"`
	// Node holds the socket, or else SocketProblem says why none does.
	Node          string `json:"node,omitempty"`
	SocketProblem string `json:"socket_problem,omitempty"`
}

// Room binds a room to one life of an agent.
type Room struct {
	Name    string `json:"name"`
	Agent   Agent  `json:"agent"`
	Answers string `json:"answers"`
}

// Rooms visits a channel's rooms until visit returns false.
func (r *Reader) Rooms(c Channel, visit func(id string, room Room) bool) {
	r.Scan(fsm.Prefix(c.Room("")), func(key string, row fsm.Row) bool {
		var room Room
		r.Decode(key, row, &room)
		return visit(key[len(c.Room("")):], room)
	})
}

// RoomNotice is an event that waits to be told in a room.
type RoomNotice struct {
	Conversation Conversation `json:"conversation"`
	// Room is a name or an ID.
	Room string `json:"room"`
	// Position and Ordinal are the event's cursor. Position is set before the first try: until then it is the row's
	// own revision, since the event's step wrote the row.
	Position fsm.Position `json:"position,omitempty"`
	Ordinal  uint32       `json:"ordinal"`
}

// threadPrefix starts the name of each conversation that is a channel's thread.
const threadPrefix = "slack."

// MayBeThread reports whether the conversation has the name of a channel's thread.
func (c Conversation) MayBeThread() bool { return strings.HasPrefix(c.Name, threadPrefix) }

// Unposted is written by each step of a conversation that MayBeThread.
func (c Conversation) Unposted() string { return Unposted + c.Key() }

// Thread holds a Thread.
func (c Conversation) Thread() string { return c.row("Kt", "") }

// Card holds a Card. With no interrupt it is the prefix of them all.
func (c Conversation) Card(interrupt string) string { return c.row("Kc", interrupt) }

// Rating holds what a person thought of a run.
func (c Conversation) Rating(run, person string) string { return c.row("Kr", run+"\x00"+person) }

// Ratings visits the key and the person of each rating in an agent's threads, until visit returns false.
func (r *Reader) Ratings(agent Agent, visit func(key, person string) bool) {
	more := true
	r.Scan(fsm.Prefix(agent.Heads()+threadPrefix), func(head string, _ fsm.Row) bool {
		c := agent.Conversation(head[len(agent.Heads()):])
		r.Scan(fsm.Prefix(c.row("Kr", "")), func(key string, _ fsm.Row) bool {
			more = visit(key, key[strings.LastIndexByte(key, 0)+1:])
			return more
		})
		return more
	})
}

// Thread is where a conversation is shown, and how far.
type Thread struct {
	Channel Channel `json:"channel"`
	Room    string  `json:"room"`
	ID      string  `json:"id"`
	// Cursor is the place before the first answer that is not yet whole in the thread.
	Cursor protocol.Cursor `json:"cursor"`
	// Posts has, by their keys, the posts that may still change.
	Posts map[string]ThreadPost `json:"posts,omitempty"`
}

// ThreadPost is committed before its post is sent. With no ID, the outcome of that is unknown.
type ThreadPost struct {
	ID        string    `json:"id,omitempty"`
	Tried     time.Time `json:"tried"`
	Streaming bool      `json:"streaming,omitempty"`
}

// Card is an interrupt that a thread shows, until it shows the outcome.
type Card struct {
	Interrupt protocol.Interrupt `json:"interrupt"`
	// After is a place in the logs before any decision.
	After protocol.Cursor `json:"after"`
}

// Change is a row's new value, or with none its removal, and the event that says so.
type Change struct {
	Key   string             `json:"key"`
	Value json.RawMessage    `json:"value,omitempty"`
	Type  protocol.EventType `json:"type"`
	Data  protocol.EventData `json:"data"`
}
