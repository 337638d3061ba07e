package api

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Runs returns a page of a conversation's runs, newest first, and their totals.
func (s *Scope) Runs(ctx context.Context, target protocol.Target, page protocol.PageBack) (protocol.Runs, error) {
	before, limit, err := parsePageBack(page)
	if err != nil {
		return protocol.Runs{}, err
	}
	return readAgent(ctx, s, target, func(v view, c rows.Conversation) (protocol.Runs, error) {
		head := v.Head(c)
		runs := protocol.Runs{Runs: []protocol.Run{}, Totals: head.Totals, Cursor: v.cursor(head)}
		number, first := min(before, head.Started()), v.firstRun(c, head)
		for ; number > first && len(runs.Runs) < limit; number-- {
			runs.Runs = append(runs.Runs, v.record(c, head, number-1).Run)
		}
		runs.Next = nextBack(number, first)
		return runs, nil
	})
}

// firstRun is the number of the oldest run that is kept. Only runs from before a clear expire.
func (v view) firstRun(c rows.Conversation, head rows.Head) uint64 {
	first := head.FirstShown
	v.Scan(fsm.Range{From: c.Run(0), To: c.Run(first)}, func(key string, _ fsm.Row) bool {
		first = uint64(fsm.PositionOf(key))
		return false
	})
	return first
}

// record returns a run that has started.
func (v view) record(c rows.Conversation, head rows.Head, number uint64) (record turn.Record) {
	if head.Ended(number) {
		ended := v.Load(c.Run(number), &record)
		cursor := eventlog.End(ended)
		if record.Copied {
			cursor = afterCopiedRun(number)
		}
		record.Cursor = cursor.Encode()
		return record
	}
	record = head.Run.Record
	record.To, record.Cursor = head.History, v.cursor(head)
	return record
}

// Timeline returns a page of a conversation as people read it, oldest first.
func (s *Scope) Timeline(
	ctx context.Context, target protocol.Target, page protocol.PageBack,
) (protocol.Timeline, error) {
	before, limit, err := parsePageBack(page)
	if err != nil {
		return protocol.Timeline{}, err
	}
	var id rows.Conversation
	var head rows.Head
	timeline, err := readChat(ctx, s, target, func(v view, c rows.Conversation) (protocol.Timeline, error) {
		id, head = c, v.FullHead(c)
		return v.timeline(c, head, before, limit), nil
	})
	if err == nil && head.Answering() != "" {
		s.svc.addLiveText(ctx, &timeline, id, head)
	}
	if s.asChatter(protocol.Reader) {
		timeline = s.chatterView().timeline(timeline)
	}
	return timeline, err
}

// timeline walks back through slots: message n has the slot 2n, and its run 2n+1.
func (v view) timeline(c rows.Conversation, head rows.Head, before uint64, limit int) protocol.Timeline {
	timeline := protocol.Timeline{Items: []protocol.Item{}, Cursor: v.cursor(head)}
	slot, first, size := min(before, 2*head.Admitted), 2*head.FirstShown, 0
	for ; slot > first && len(timeline.Items) < limit && size < pageBytes; slot-- {
		number, isRun := (slot-1)/2, slot%2 == 0
		var entries []turn.Entry
		switch waiting := number >= head.Started(); {
		case waiting && isRun:
			continue
		case waiting:
			var message turn.Message
			v.Load(c.Queued(number), &message)
			entries = []turn.Entry{message.Entry()}
		case isRun:
			record := v.record(c, head, number)
			entries = v.Entries(c, record.From+1, max(record.To, record.From+1))
			item := record.Item(entries)
			if !head.Ended(number) {
				item.Interrupts = head.Interrupts()
				head.ShowCalls(item.Steps)
			}
			timeline.Items = append(timeline.Items, item)
		default:
			// A message that was dropped from the queue never entered the history.
			record := v.record(c, head, number)
			entries = v.Entries(c, record.From, min(record.To, record.From+1))
		}
		for _, entry := range entries {
			size += entry.Size()
			if !isRun {
				timeline.Items = append(timeline.Items, entry.UserItem())
			}
		}
	}
	slices.Reverse(timeline.Items)
	timeline.Next = nextBack(slot, first)
	return timeline
}

// addLiveText shows the answer that is being written, if its owner says so soon.
// The cursor moves past that text, so that a stream from it carries on without repeating.
func (svc *Service) addLiveText(ctx context.Context, timeline *protocol.Timeline, c rows.Conversation, head rows.Head) {
	i := slices.IndexFunc(timeline.Items, func(item protocol.Item) bool {
		return item.Kind == "run" && item.ID == head.Run.ID
	})
	member, live := svc.node.Roster().Live(head.Owner)
	if i < 0 || !live {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	message := head.Answering()
	tail, err := svc.host.Tail(ctx, member, conversation.TailRequest{
		Conversation: c, Live: eventlog.Live{Message: message},
	})
	if err != nil {
		return
	}
	answer := turn.Entry{Message: model.Message{ID: message, Parts: tail.Parts()}}
	timeline.Items[i].Steps = append(timeline.Items[i].Steps, answer.Steps(true)...)
	cursor := eventlog.End(head.Revision)
	cursor.Live = eventlog.Live{Message: message, Text: len(tail.Text), Reasoning: len(tail.Reasoning)}
	timeline.Cursor = cursor.Encode()
}

func parsePageBack(page protocol.PageBack) (before uint64, limit int, err error) {
	before = math.MaxUint64
	if page.Before != "" {
		before, err = strconv.ParseUint(page.Before, 10, 64)
		if err != nil {
			return 0, 0, notAPage("before")
		}
	}
	limit, err = pageSize(page.Limit, protocol.DefaultPageSize)
	return before, limit, err
}

func nextBack(reached, first uint64) *string {
	if reached <= first {
		return nil
	}
	return new(strconv.FormatUint(reached, 10))
}
