package api

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxSkipSeeks is the most agents and conversations whose own logs are asked for their next event.
const maxSkipSeeks = 2048

// eventScan is a reading of a log that leaves some events out.
type eventScan struct {
	eventlog.Log
	// org is whose share the reading uses.
	org string
	// few is set while the log is everyone's and its reader may want so few conversations that their own logs
	// can say where the next event is.
	few *selector
}

func (s *Scope) scanOf(v view, c rows.Conversation) *eventScan {
	return &eventScan{Log: eventlog.Of(v.Source(s.svc.node.ClusterID()), c), org: c.Agent.ID.Org()}
}

func (s *Scope) scanAll(v view, sel selector) *eventScan {
	scan := &eventScan{Log: eventlog.All(v.Source(s.svc.node.ClusterID()), sel.includes), org: OrgOf(s, "")}
	if len(sel.Agents) > 0 || sel.prefix() != "" {
		scan.few = &sel
	}
	return scan
}

// page reads on past what the filter leaves out, so that it is empty only at the end of the log.
// It does so on its org's share of the cores, except for the first stretch of one conversation's log.
func (s *Scope) page(ctx context.Context, v view, scan *eventScan, filter eventFilter) (protocol.Events, error) {
	pacer := s.svc.admission.Pace(scan.org)
	defer pacer.Pause()
	if scan.Source.Agent == "" {
		if err := pacer.Proceed(ctx); err != nil {
			return protocol.Events{}, err
		}
	}
	page := scan.read(v, filter.after, filter.limit, filter.back, filter.wants)
	for page.More && len(page.Events) == 0 && v.Err() == nil {
		if err := pacer.Proceed(ctx); err != nil {
			return protocol.Events{}, err
		}
		page = scan.read(v, page.Next, filter.limit, filter.back, filter.wants)
	}
	shown := make([]protocol.Event, len(page.Events))
	for i, event := range page.Events {
		var err error
		shown[i], err = filter.show(event)
		v.Fail(err)
	}
	return protocol.Events{Events: shown, Next: page.Next.Encode()}, nil
}

// read reads one bounded stretch. If that has nothing for the reader, it skips to where there may be something.
func (scan *eventScan) read(
	v view, from eventlog.Cursor, limit int, back bool, want func(protocol.EventType) bool,
) eventlog.Page {
	read := scan.Read
	if back {
		read = scan.ReadBack
	}
	page := read(v.Reader, from, limit, want)
	if !page.More || len(page.Events) > 0 || scan.few == nil {
		return page
	}
	switch next, known := v.nextStep(*scan.few, page.Next.Position, back); {
	case !known:
		scan.few = nil
	case next == 0 && back:
		page.More = false
	case next == 0:
		page.Next, page.More = eventlog.End(v.position), false
	case back:
		page.Next = eventlog.End(next)
	default:
		page.Next = eventlog.End(next - 1)
	}
	return page
}

// nextStep is the nearest position beyond from at which a selected agent has events, or 0 if there is none.
// It is not known if there are too many conversations to ask.
func (v view) nextStep(sel selector, from fsm.Position, back bool) (next fsm.Position, known bool) {
	seeks := 0
	v.agents(sel, "", func(agent rows.Agent) bool {
		v.Conversations(agent, func(c rows.Conversation) bool {
			keys := fsm.Prefix(c.Events()).After(c.Events() + from.Key())
			if back {
				keys = fsm.Prefix(c.Events()).Before(c.Events() + from.Key())
				keys.Reverse = true
			}
			if key, found := v.FirstKey(keys); found {
				if at := fsm.PositionOf(key); next == 0 || back == (at > next) {
					next = at
				}
			}
			seeks++
			return seeks < maxSkipSeeks
		})
		seeks++
		return seeks < maxSkipSeeks
	})
	return next, seeks < maxSkipSeeks
}
