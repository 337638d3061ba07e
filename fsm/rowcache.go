package fsm

import (
	"bytes"
	"maps"
	"sync"
)

const (
	maxCachedRows      = 1 << 14
	maxCachedKeySize   = 512
	maxCachedValueSize = 1 << 10
)

// rowCache holds the rows that commands checked or added to lately, absent ones too. They are also the rows that
// those commands' senders read, so it spares most reads of the database. It changes no outcome, and replicas need
// not agree on what it holds.
//
// It changes only under Store.writing, so the applier reads it without the lock.
type rowCache struct {
	mu   sync.RWMutex
	rows map[string]*cachedRow
}

type cachedRow struct {
	Row
	// large means that the value was left out.
	large bool
	// since is the end of the entry that loaded or changed the row. Readers may see it once that is applied.
	since Position
}

func newRowCache() *rowCache { return &rowCache{rows: map[string]*cachedRow{}} }

func (r *cachedRow) set(row Row, since Position) {
	r.Revision, r.since, r.large = row.Revision, since, len(row.Value) > maxCachedValueSize
	r.Value = r.Value[:0]
	if !r.large {
		r.Value = append(r.Value, row.Value...)
	}
}

// get answers a reader of a replica that has applied that far, if it can.
func (c *rowCache) get(key string, applied Position) (Row, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	switch cached := c.rows[key]; {
	case cached == nil || cached.large || cached.since > applied:
		return Row{}, false
	case cached.Revision == 0:
		return Row{}, true
	default:
		return Row{Value: bytes.Clone(cached.Value), Revision: cached.Revision}, true
	}
}

// revision is get for the revision alone, which a large row has too.
func (c *rowCache) revision(key string, applied Position) (Position, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if cached := c.rows[key]; cached != nil && cached.since <= applied {
		return cached.Revision, true
	}
	return 0, false
}

// add starts afresh when the cache is full. The rows that matter are back after one read each.
func (c *rowCache) add(key []byte, row Row, since Position) {
	if len(key) > maxCachedKeySize {
		return
	}
	if len(c.rows) == maxCachedRows {
		c.clear()
	}
	cached := &cachedRow{}
	cached.set(row, since)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows[string(key)] = cached
}

// update must be told of every write, before the database is.
func (c *rowCache) update(key []byte, row Row, since Position) {
	if cached := c.rows[string(key)]; cached != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		cached.set(row, since)
	}
}

// drop forgets the rows in a range, and keeps the rest: one org's large delete must not cost all others their reads.
func (c *rowCache) drop(r Range) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.rows, func(key string, _ *cachedRow) bool { return r.contains(key) })
}

func (c *rowCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.rows)
}
