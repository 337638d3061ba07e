package conversation

import (
	"bytes"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Record makes a Request's Change and logs its event, unless the row is like that already. It needs capability level 2.
const Record Op = "record"

func (s *step) record(change rows.Change) {
	if bytes.Equal(s.Get(change.Key).Value, change.Value) {
		return
	}
	if change.Value == nil {
		s.Delete(change.Key)
	} else {
		s.Put(change.Key, change.Value)
	}
	event := turn.Event{Type: change.Type, Data: change.Data}
	if run := change.Data.Run; run != nil {
		event.Subject = "runs/" + run.ID
	}
	s.causes = append(s.causes, event)
}

// markUnposted tells the leader that a thread has something new, wherever that came from.
func (s *step) markUnposted() {
	if id := s.c.id; id.MayBeThread() && s.c.host.store.Level() >= capability.Level2 {
		s.Put(id.Unposted(), nil)
	}
}
