package api

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// eventScan is a reading of a log that leaves some events out.
type eventScan struct {
	eventlog.Log
	// org is whose share a stream of it uses.
	org string
	// few is set if the log is everyone's, and its reader wants only some orgs or agents.
	few  *selector
	skip *skip // under way since the last stretch that had something
}

func (s *Scope) scanOf(v view, c rows.Conversation) *eventScan {
	return &eventScan{Log: eventlog.Of(v.Source(s.svc.node.ClusterID()), c), org: c.Agent.ID.Org()}
}

func (s *Scope) scanAll(v view, sel selector) *eventScan {
	scan := &eventScan{Log: eventlog.All(v.Source(s.svc.node.ClusterID()), sel.includes), org: OrgOf(s, "")}
	if len(sel.Agents) > 0 || sel.orgPrefixes() != nil {
		scan.few = &sel
	}
	return scan
}

// page reads on past what the filter leaves out, so that it is empty only at the end of the log.
func (scan *eventScan) page(v view, filter eventFilter) protocol.Events {
	page := scan.read(v, filter.after, filter.limit, filter.back, filter.wants)
	for page.More && len(page.Events) == 0 && v.Err() == nil {
		page = scan.read(v, page.Next, filter.limit, filter.back, filter.wants)
	}
	shown := make([]protocol.Event, len(page.Events))
	for i, event := range page.Events {
		var err error
		shown[i], err = filter.show(event)
		v.Fail(err)
	}
	return protocol.Events{Events: shown, Next: page.Next.Encode()}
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
		scan.skip = nil
		return page
	}
	if scan.skip == nil {
		scan.skip = &skip{
			sel: *scan.few, orgs: scan.few.orgPrefixes(), back: back, from: page.Next.Position, through: v.position,
		}
	}
	if scan.skip.step(v) {
		scan.skip.advance(v, &page)
		scan.skip = nil
	}
	return page
}
