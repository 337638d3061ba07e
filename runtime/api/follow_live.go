package api

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func (f *follower) wantsText() bool {
	return f.conversation != nil &&
		(f.filter.wants(protocol.EventMessageDelta) || f.filter.wants(protocol.EventReasoningDelta))
}

// sendLive passes on what the owner has of the work in flight, until the replica changes.
func (f *follower) sendLive(ctx context.Context, head rows.Head, changed, forgotten <-chan struct{}) (err error) {
	asking, stop := context.WithCancel(ctx)
	// One call at a time, and the last has ended before this returns.
	var ended chan conversation.Tail
	defer func() {
		stop()
		if ended != nil {
			<-ended
		}
	}()
	news := &pushed{ready: make(chan struct{}, 1)}
	for {
		if ended == nil {
			ended = f.askOwner(asking, head, news)
		}
		select {
		case <-news.ready:
			err = f.sendTail(ctx, head, news.take())
		case last := <-ended:
			ended = nil
			if err = f.sendTail(ctx, head, news.take()); err == nil {
				err = f.sendLast(ctx, head, last)
			}
		case <-changed:
			return nil
		case <-forgotten:
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// tailRequest asks for what the reader wants of the work in flight, if there is any.
func (f *follower) tailRequest(head rows.Head) (conversation.TailRequest, bool) {
	if head.Run == nil || f.run != "" && f.run != head.Run.ID {
		return conversation.TailRequest{}, false
	}
	request := conversation.TailRequest{Conversation: *f.conversation, Calls: map[string]uint64{}}
	if message := head.Answering(); message != "" && f.wantsText() {
		request.Live = f.had(message)
	}
	if f.filter.wants(protocol.EventToolCallProgress) {
		for _, call := range head.RunningCalls(time.Time{}) {
			request.Calls[call.ID] = f.reports[call.ID]
		}
	}
	return request, request.Live.Message != "" || len(request.Calls) > 0
}

// askOwner has the owner push its news, and returns where the last of it will come, or nil if none is wanted.
// That is empty, after a pause, if the owner is out of reach: the log will say why.
func (f *follower) askOwner(ctx context.Context, head rows.Head, news *pushed) chan conversation.Tail {
	request, wanted := f.tailRequest(head)
	if !wanted {
		return nil
	}
	svc, owner, ended := f.scope.svc, head.Owner, make(chan conversation.Tail, 1)
	go func() {
		if member, live := svc.node.Roster().Live(owner); live {
			if last, err := svc.host.Follow(ctx, member, request, news.put); err == nil {
				ended <- last
				return
			}
		}
		select {
		case <-time.After(followPause):
		case <-ctx.Done():
		}
		ended <- conversation.Tail{}
	}()
	return ended
}

// had is how much of a message the reader has had.
func (f *follower) had(message string) eventlog.Live {
	if f.cursor.Live.Message == message {
		return f.cursor.Live
	}
	return eventlog.Live{Message: message}
}

// sendLast sends what a call of the owner ended with, which may be large.
func (f *follower) sendLast(ctx context.Context, head rows.Head, tail conversation.Tail) error {
	if size := tail.Size(); !f.unsent.tryHold(size) {
		return f.unsent.await(ctx, size) // the next call brings the same text
	}
	defer f.unsent.release()
	return f.sendTail(ctx, head, tail)
}

func (f *follower) sendTail(ctx context.Context, head rows.Head, tail conversation.Tail) error {
	if err := f.sendText(ctx, head.Run.ID, head.Answering(), tail); err != nil {
		return err
	}
	for _, report := range tail.Reports {
		call := report.Tool.Call.ID
		if f.reports == nil {
			f.reports = map[string]uint64{}
		}
		f.reports[call] = report.Version
		record := eventlog.Record{Type: protocol.EventToolCallProgress, Subject: "tool_calls/" + call, Run: head.Run.ID}
		data := &protocol.EventData{Tool: &report.Tool, Progress: &report.Done, Total: report.Total}
		if err := f.sendMade(ctx, record, fmt.Sprintf("%x-%s-%d", uint64(head.Revision), call, report.Version),
			data); err != nil {
			return err
		}
	}
	return nil
}

// sendRestOf sends what the reader has not had of a completed message, so that
// its deltas always join to the whole text, however late or often it connected.
func (f *follower) sendRestOf(ctx context.Context, completed protocol.Event) error {
	data, err := completed.Decode()
	if err != nil {
		return err
	}
	var whole conversation.Tail
	for _, part := range data.Message.Parts {
		if part.Type == protocol.ReasoningPart {
			whole.Reasoning += part.Content
		} else {
			whole.Text += part.Content
		}
	}
	had := f.had(data.Message.ID)
	err = f.sendText(ctx, completed.TraceID(), data.Message.ID, conversation.Tail{
		Text:      whole.Text[min(had.Text, len(whole.Text)):],
		Reasoning: whole.Reasoning[min(had.Reasoning, len(whole.Reasoning)):],
	})
	if f.cursor.Live.Message == data.Message.ID {
		f.cursor.Live = eventlog.Live{}
	}
	return err
}

// deltaData is the two fields that a delta has of protocol.EventData, whose sixty others take time to leave out.
type deltaData struct {
	Message protocol.Message `json:"message"`
	Delta   string           `json:"delta"`
}

// sendText sends the next reasoning and text of a message, and moves the cursor past each.
func (f *follower) sendText(ctx context.Context, run, message string, next conversation.Tail) error {
	send := func(kind protocol.EventType, delta string, offset *int) error {
		if delta == "" {
			return nil
		}
		f.cursor.Live = f.had(message)
		*offset += len(delta)
		id := message + "-" + strconv.Itoa(f.cursor.Live.Reasoning) + "-" + strconv.Itoa(f.cursor.Live.Text)
		return f.sendMade(ctx, eventlog.Record{Type: kind, Subject: "messages/" + message, Run: run}, id,
			&deltaData{protocol.Message{ID: message}, delta})
	}
	if err := send(protocol.EventReasoningDelta, next.Reasoning, &f.cursor.Live.Reasoning); err != nil {
		return err
	}
	return send(protocol.EventMessageDelta, next.Text, &f.cursor.Live.Text)
}

func (f *follower) sendActivity(ctx context.Context, head rows.Head) error {
	activity := head.Activity()
	if f.conversation == nil || reflect.DeepEqual(activity, f.activity) {
		return nil
	}
	f.activity = activity
	record := eventlog.Record{Type: protocol.EventActivityChanged}
	if head.Run != nil {
		record.Run = head.Run.ID
	} else {
		f.reports = nil
	}
	return f.sendMade(ctx, record, fmt.Sprintf("%x-activity", uint64(head.Revision)),
		&protocol.EventData{Activity: &activity})
}

// sendMade sends an event that is not stored.
func (f *follower) sendMade(ctx context.Context, record eventlog.Record, id string, data any) (err error) {
	record.Data, err = rows.Encode(data)
	if err != nil {
		return err
	}
	return f.send(ctx, f.log.Source.Event(record, stamp(), id, f.cursor))
}
