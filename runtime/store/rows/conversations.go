package rows

import (
	"strings"

	"github.com/wardrikd/wardrik/fsm"
)

// Conversations visits each of the agent's conversations that has rows beside its head, with one seek apiece,
// until visit returns false.
func (r *Reader) Conversations(agent Agent, visit func(Conversation) bool) {
	r.ConversationsFrom(agent, "", visit)
}

// ConversationsFrom is Conversations from a name on.
func (r *Reader) ConversationsFrom(agent Agent, from string, visit func(Conversation) bool) {
	prefix := agent.Prefix() + "c"
	keys := fsm.Prefix(prefix)
	for keys.From += from; ; {
		key, found := r.FirstKey(keys)
		if !found {
			return
		}
		name, _, _ := strings.Cut(key[len(prefix):], "\x00")
		if !visit(agent.Conversation(name)) {
			return
		}
		keys.From = prefix + name + "\x01"
	}
}

// FirstKey is the first key that a scan of the range would visit.
func (r *Reader) FirstKey(keys fsm.Range) (first string, found bool) {
	r.Scan(keys, func(key string, _ fsm.Row) bool {
		first, found = key, true
		return false
	})
	return first, found
}
