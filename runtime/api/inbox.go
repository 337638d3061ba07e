package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Inbox lists what waits for people, oldest first, and counts it. Unless search is empty, it must be in the agent's
// ID, the conversation's name, the sender, the tool's name, the question or the arguments.
func (s *Scope) Inbox(ctx context.Context, search string, page protocol.Page) (protocol.Inbox, error) {
	sel, err := s.selector(ctx, protocol.Reader, protocol.Selection{})
	limit, limitErr := pageSize(page.Limit, protocol.DefaultPageSize)
	if err = cmp.Or(err, limitErr); err != nil {
		return protocol.Inbox{}, err
	}
	after, err := base64.RawURLEncoding.DecodeString(page.After)
	if err != nil {
		return protocol.Inbox{}, notAPage("after")
	}
	return query(ctx, s, func(v view) (protocol.Inbox, error) {
		oldest := inboxPage{limit: limit, waiting: []protocol.Waiting{}}
		total := 0
		v.eachWaiting(sel, func(w protocol.Waiting) {
			if !waitingMentions(search, w) {
				return
			}
			total++
			if placeInInbox(w) > string(after) {
				oldest.offer(w)
			}
		})
		inbox := protocol.Inbox{Waiting: oldest.waiting, Total: total}
		if oldest.leftOut != "" {
			last := placeInInbox(oldest.waiting[len(oldest.waiting)-1])
			inbox.Next = new(base64.RawURLEncoding.EncodeToString([]byte(last)))
		}
		return inbox, nil
	})
}

// mostCounted bounds the heads that CountInbox reads, since every open dashboard asks again and again.
const mostCounted = 99

// CountInbox counts what waits for people, and stops early if that is much.
func (s *Scope) CountInbox(ctx context.Context) (protocol.InboxCount, error) {
	sel, err := s.selector(ctx, protocol.Reader, protocol.Selection{})
	if err != nil {
		return protocol.InboxCount{}, err
	}
	return query(ctx, s, func(v view) (protocol.InboxCount, error) {
		waiting := 0
		v.eachInterrupted(sel, func(c rows.Conversation) bool {
			waiting += len(v.HeadOrDamaged(c).OwnInterrupts())
			return waiting <= mostCounted
		})
		return protocol.InboxCount{Waiting: min(waiting, mostCounted), More: waiting > mostCounted}, nil
	})
}

// eachInterrupted visits the conversations that have interrupts, until visit returns false.
func (v view) eachInterrupted(sel selector, visit func(rows.Conversation) bool) {
	v.Scan(fsm.Prefix(rows.Interrupts+sel.prefix()), func(key string, _ fsm.Row) bool {
		c := rows.ParseConversation(key[len(rows.Interrupts):])
		return !sel.includes(c.Agent.ID) || !v.Exists(c.Agent) || visit(c)
	})
}

func (v view) eachWaiting(sel selector, visit func(protocol.Waiting)) {
	v.eachInterrupted(sel, func(c rows.Conversation) bool {
		head := v.readableHead(c)
		for _, interrupt := range head.OwnInterrupts() {
			question := head.Question(interrupt.ID)
			w := protocol.Waiting{AskedAt: question.Asked, Expires: question.Expires}
			w.Agent, w.Conversation, w.Interrupt = protocol.Ref{ID: string(c.Agent.ID)}, c.Name, interrupt
			if head.Run.Sender != "" {
				w.Sender = &protocol.Ref{ID: head.Run.Sender}
			}
			visit(w)
		}
		return true
	})
}

func waitingMentions(search string, w protocol.Waiting) bool {
	asked := w.Interrupt
	return search == "" || w.Sender != nil && mentions(search, w.Sender.ID) ||
		mentions(search, w.Agent.ID, w.Conversation, asked.Name, asked.Message, string(asked.Arguments))
}

// placeInInbox sorts as the inbox does.
func placeInInbox(w protocol.Waiting) string {
	return fmt.Sprintf("%020d\x00%s\x00%s\x00%s", w.AskedAt.UnixNano(), w.Agent.ID, w.Conversation, w.Interrupt.ID)
}

// inboxPage keeps the oldest of what it is offered: up to limit of them and, past the first, up to pageBytes.
type inboxPage struct {
	limit   int
	waiting []protocol.Waiting
	bytes   int
	// leftOut is the place of the oldest that did not fit. Nothing newer may join, or the next page would skip it.
	leftOut string
}

func (p *inboxPage) offer(w protocol.Waiting) {
	place := placeInInbox(w)
	if p.leftOut != "" && place > p.leftOut {
		return
	}
	at, _ := slices.BinarySearchFunc(p.waiting, place, func(held protocol.Waiting, place string) int {
		return cmp.Compare(placeInInbox(held), place)
	})
	p.waiting, p.bytes = slices.Insert(p.waiting, at, w), p.bytes+len(w.Interrupt.Arguments)
	for n := len(p.waiting); n > p.limit || n > 1 && p.bytes > pageBytes; n-- {
		newest := p.waiting[n-1]
		p.waiting, p.bytes = p.waiting[:n-1], p.bytes-len(newest.Interrupt.Arguments)
		p.leftOut = placeInInbox(newest)
	}
}
