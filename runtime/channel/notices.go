package channel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxNotices is how many may wait in one channel. Beyond it, the oldest are dropped.
const maxNotices = 10_000

// postNotice tells a room of an event, if the room is bound to the event's agent.
func (l *link) postNotice(ctx context.Context, key string) error {
	waiting, _ := rows.FirstKeys(l.Node.Store(), fsm.Prefix(l.name.Notices()), maxNotices+1) // the next one looks again
	if len(waiting) > maxNotices {
		l.Log.Warn("dropped a channel's oldest notice, since too many wait", "channel", l.name)
		return nil
	}
	var notice rows.RoomNotice
	r := l.reader()
	revision := r.Load(key, &notice)
	position, c := cmp.Or(notice.Position, revision), notice.Conversation
	batch := eventlog.Load(r, c, position)
	room := l.findRoom(r, c.Agent, notice.Room)
	if r.Err() != nil || room == "" || len(batch.Records) == 0 || wall.Now().Sub(batch.At) > answerLife {
		l.Log.Warn("dropped a notice, which is too old or for a room that is not bound to its agent",
			"channel", l.name, "room", notice.Room, "agent", c.Agent.ID, "error", r.Err())
		return nil
	}
	if l.broken != nil {
		return l.broken
	}
	tried := notice.Position != 0
	notice.Position = position
	err := l.commit(ctx, func(tx *rows.Tx) error {
		if tx.Get(key).Revision != revision {
			return errOvertaken
		}
		tx.Save(key, notice)
		return nil
	})
	record := batch.Records[notice.Ordinal-1]
	var data protocol.EventData
	if err = cmp.Or(err, json.Unmarshal(record.Data, &data)); err != nil {
		return err
	}
	for i, post := range l.noticePosts(c.Target(), record.Type, data) {
		post.Key = fmt.Sprintf("notice:%x:%d:%d", uint64(position), notice.Ordinal, i)
		if tried {
			err = l.postOnce(ctx, Place{Room: room}, post, batch.At)
		} else {
			_, err = l.service.Post(ctx, Place{Room: room}, post)
		}
		if err != nil {
			return l.unlessRefused(err)
		}
	}
	return nil
}

// findRoom returns the ID of the agent's room with that name or ID, or "".
func (l *link) findRoom(r *rows.Reader, agent rows.Agent, name string) (found string) {
	r.Rooms(l.name, func(id string, room rows.Room) bool {
		if room.Agent == agent && (id == name || strings.EqualFold(room.Name, name)) && l.offers(r, agent) {
			found = id
		}
		return found == ""
	})
	return found
}

func (l *link) noticePosts(from protocol.Target, kind protocol.EventType, data protocol.EventData) (posts []Post) {
	who := string(from.Agent)
	if from.Conversation != "" {
		who += ", in " + from.Conversation + ","
	}
	switch kind {
	case protocol.EventRunFailed:
		return []Post{{Text: who + " has a run that failed.", Footer: failure(data)}}
	case protocol.EventRunInterrupted:
		for _, interrupt := range data.Interrupts {
			post := cardOf(interrupt)
			post.Footer = who + " waits for this. Decide it in the dashboard, or with wardrikd approve."
			posts = append(posts, post)
		}
		return posts
	}
	text := ""
	for _, message := range data.Messages {
		text += message.Text()
	}
	for _, piece := range l.service.Split(text) {
		posts = append(posts, Post{Markdown: piece})
	}
	posts[len(posts)-1].Footer = who + " has finished a run."
	return posts
}
