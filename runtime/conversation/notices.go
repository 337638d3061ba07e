package conversation

import (
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// saveNotices puts the step's events in the outboxes of those whom their runs must tell.
func (s *step) saveNotices(events []turn.Event) {
	c := s.c
	for i, event := range events {
		// A step can end one run and start the next, under another definition.
		plan := s.next
		if c.head.Run != nil && c.head.Run.ID == event.Run {
			plan = c.plan
		}
		if plan == nil {
			continue
		}
		ordinal := uint32(i + 1)
		for _, target := range notice.Targets(plan.Pin.Definition.Notify, event.Type) {
			subject := c.id.NoticeSubject(c.head.Sequence + uint64(ordinal))
			if channel, room, ok := settings.SplitRoom(target); ok {
				waiting := rows.RoomNotice{Conversation: c.id, Room: room, Ordinal: ordinal}
				s.Save(rows.Channel(channel).Notice(s.now, subject, room), waiting)
				continue
			}
			s.Save(rows.Outbox(target).At(s.now, subject), rows.Notice{Ordinal: ordinal})
		}
	}
}
