package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Events returns a page of a conversation's stored events.
func (s *Scope) Events(ctx context.Context, target protocol.Target, q protocol.EventQuery) (protocol.Events, error) {
	filter, err := parseEventQuery(q, protocol.EventTypes())
	if err != nil {
		return protocol.Events{}, err
	}
	return readChat(ctx, s, target, func(v view, c rows.Conversation) (protocol.Events, error) {
		return s.scanOf(v, c).page(v, s.narrow(filter)), nil
	})
}

// AllEvents returns a page of the stored events of many agents, in commit order.
func (s *Scope) AllEvents(
	ctx context.Context, selection protocol.Selection, q protocol.EventQuery,
) (protocol.Events, error) {
	sel, err := s.selector(ctx, protocol.Reader, selection)
	filter, queryErr := parseEventQuery(q, protocol.EventTypes())
	if err = cmp.Or(err, queryErr); err != nil {
		return protocol.Events{}, err
	}
	return query(ctx, s, func(v view) (protocol.Events, error) {
		return s.scanAll(v, sel).page(v, filter), nil
	})
}

// Head returns the place after every event that has been acknowledged.
func (s *Scope) Head(ctx context.Context) (protocol.Cursor, error) {
	if err := s.require(ctx, protocol.Reader); err != nil {
		return "", err
	}
	return query(ctx, s, func(v view) (protocol.Cursor, error) { return eventlog.End(v.position).Encode(), nil })
}

// Audit returns a page of who did what.
func (s *Scope) Audit(ctx context.Context, q protocol.EventQuery) (protocol.Events, error) {
	filter, err := parseEventQuery(q, eventlog.ActTypes())
	if err = cmp.Or(s.authorizeOperator(ctx), err); err != nil {
		return protocol.Events{}, err
	}
	return query(ctx, s, func(v view) (protocol.Events, error) {
		scan := eventScan{Log: eventlog.Audit(v.Source(s.svc.node.ClusterID()))}
		return scan.page(v, filter), nil
	})
}

// eventFilter is an EventQuery that has been checked.
type eventFilter struct {
	after eventlog.Cursor
	limit int
	types []protocol.EventType
	back  bool
	// chatter, unless nil, is all that the reader may see.
	chatter *chatterView
}

func parseEventQuery(q protocol.EventQuery, known []protocol.EventType) (filter eventFilter, err error) {
	for _, kind := range q.Types {
		// The Elixir original has events of steps, and its clients ask for them.
		neverSent := strings.HasPrefix(string(kind), "wardrik.step.")
		if !slices.Contains(known, kind) && !neverSent {
			return filter, protocol.Errorf(protocol.InvalidRequest,
				"types: there is no event %.80q; give full names, such as %s", kind, known[0])
		}
	}
	filter.types, filter.back = q.Types, q.NewestFirst
	filter.after, err = eventlog.ParseCursor(q.After)
	if err == nil {
		filter.limit, err = pageSize(q.Limit, protocol.DefaultPageSize)
	}
	return filter, err
}

func (f eventFilter) wants(kind protocol.EventType) bool {
	if f.chatter != nil && !f.chatter.shows(kind) {
		return false
	}
	return len(f.types) == 0 || slices.Contains(f.types, kind) || kind == protocol.EventEventsDropped
}

// show gives an event that the filter wants as its reader may see it.
func (f eventFilter) show(event protocol.Event) (protocol.Event, error) {
	if f.chatter == nil {
		return event, nil
	}
	return f.chatter.event(event)
}
