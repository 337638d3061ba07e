// Package cold keeps what is seldom read in the bucket: old events, and the history and runs of conversations that
// have long been asleep.
//
// Consecutive rows of one rows.Series are packed, with their keys and revisions, into a blob called a segment. A
// series' segments are all older than its remaining rows. [Through] shows them as the rows that they were, so
// readers and their cursors cannot tell the difference.
//
// It is internal to Wardrik and may change in any release.
package cold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// segmentsCached bounds the segments that one reader keeps. A timeline reads the same two for item after item.
const segmentsCached = 8

// Through returns a reader of a consistent view that also finds the rows in segments: by Get, and by a Scan within
// one series. It is not safe for concurrent use.
func Through(ctx context.Context, blobs *blob.Store, view fsm.Reader) fsm.Reader {
	if !blobs.HasSegments() {
		return view
	}
	return &reader{ctx: ctx, blobs: blobs, view: view, cached: map[string][]keyedRow{}}
}

type reader struct {
	ctx    context.Context
	blobs  *blob.Store
	view   fsm.Reader
	cached map[string][]keyedRow
}

type keyedRow struct {
	key string
	fsm.Row
}

func (r *reader) Get(key string) (fsm.Row, error) {
	row, err := r.view.Get(key)
	if err != nil || row.Revision != 0 {
		return row, err
	}
	_, err = r.scanSegments(fsm.Range{From: key, To: key + "\x00"}, func(_ string, found fsm.Row) bool {
		row = found
		return false
	})
	return row, err
}

func (r *reader) Scan(keys fsm.Range, visit func(string, fsm.Row) bool) error {
	first, second := r.scanSegments, r.scanRows
	if keys.Reverse {
		first, second = second, first
	}
	more, err := first(keys, visit)
	if more && err == nil {
		_, err = second(keys, visit)
	}
	return err
}

func (r *reader) scanRows(keys fsm.Range, visit func(string, fsm.Row) bool) (more bool, err error) {
	more = true
	err = r.view.Scan(keys, func(key string, row fsm.Row) bool {
		more = visit(key, row)
		return more
	})
	return more, err
}

func (r *reader) scanSegments(keys fsm.Range, visit func(string, fsm.Row) bool) (more bool, err error) {
	c, series, ok := rows.ParseSeries(keys.From)
	if !ok || keys.To == "" {
		return true, nil
	}
	hot := rows.NewReader(r.view)
	if series == rows.EventSeries { // a segment stays until retention has passed its last batch
		keys = keys.After(c.Events() + eventlog.SweptFrom(hot, c).Key())
	}
	segments := segmentsOf(hot, c, series, keys)
	if keys.Reverse {
		slices.Reverse(segments)
	}
	for _, segment := range segments {
		held, err := r.open(segment)
		if err != nil {
			return false, err
		}
		inOrder := slices.All(held)
		if keys.Reverse {
			inOrder = slices.Backward(held)
		}
		for _, row := range inOrder {
			if row.key < keys.From || row.key >= keys.To {
				continue
			}
			if !visit(row.key, fsm.Row{Value: slices.Clone(row.Value), Revision: row.Revision}) {
				return false, nil
			}
		}
	}
	return true, hot.Err()
}

// segmentsOf returns the keys of the segments that may have rows in a range, oldest first.
func segmentsOf(r *rows.Reader, c rows.Conversation, series rows.Series, keys fsm.Range) (segments []string) {
	if keys.From >= keys.To {
		return nil
	}
	all := fsm.Prefix(c.Segments(series))
	all.From += fmt.Sprintf("%x", strings.TrimPrefix(keys.From, c.Series(series)))
	r.Blobs(all, func(key string, _ rows.Blob) bool {
		segments = append(segments, key)
		return c.Series(series)+rows.SegmentEnd(key).Key()+"\x00" < keys.To
	})
	return segments
}

func (r *reader) open(segment string) ([]keyedRow, error) {
	if held, cached := r.cached[segment]; cached {
		return held, nil
	}
	pack, err := r.blobs.Read(r.ctx, rows.NewReader(r.view), segment)
	if err != nil {
		return nil, err
	}
	held, err := unpack(pack)
	if err != nil {
		return nil, err
	}
	if len(r.cached) == segmentsCached {
		clear(r.cached)
	}
	r.cached[segment] = held
	return held, nil
}

func unpack(pack []byte) (held []keyedRow, err error) {
	err = fsm.Unpack(pack, func(key string, row fsm.Row) error {
		held = append(held, keyedRow{key, row})
		return nil
	})
	return held, err
}
