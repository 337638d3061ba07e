package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// holdLife is how long the hold of a backup whose node has died keeps objects from being deleted.
const holdLife = 2 * time.Minute

// Hold keeps every object in the bucket until release is called. A backup takes one before it opens its view.
func (s *Store) Hold(ctx context.Context) (release func(), err error) {
	if !s.HasBucket() {
		return func() {}, nil
	}
	key := rows.BackupHolds + rand.Text()
	renew := func(tx *rows.Tx) { tx.Save(key, s.node.Store().Now().Add(holdLife)) }
	if err := s.commit(ctx, renew); err != nil {
		return nil, err
	}
	held, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for held.Err() == nil {
			select {
			case <-time.After(holdLife / 4):
				_ = s.commit(held, renew) // if the hold lapses, the backup fails on the object that it misses
			case <-held.Done():
			}
		}
	}()
	return func() {
		cancel()
		<-done
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
		defer cancel()
		_ = s.commit(ctx, func(tx *rows.Tx) { tx.Delete(key) }) // else it expires
	}, nil
}

// Whole shows a consistent view as a cluster with no bucket would have it: objects are chunks, and have no pointers.
// It is for one Scan of everything, as a backup makes.
func (s *Store) Whole(ctx context.Context, view fsm.Reader) fsm.Reader { return whole{view, ctx, s} }

type whole struct {
	fsm.Reader
	ctx   context.Context
	blobs *Store
}

func (w whole) Scan(keys fsm.Range, visit func(string, fsm.Row) bool) error {
	r := rows.NewReader(w.Reader)
	// Pointers sort as their blobs do, so this is the first blob from here on that may have one.
	next, found := firstWithPointer(r, "")
	var fetched chunks
	var failure error
	more := true
	err := w.Reader.Scan(keys, func(key string, row fsm.Row) bool {
		if strings.HasPrefix(key, rows.Objects) || strings.HasPrefix(key, rows.BackupHolds) {
			return true
		}
		more = fetched.visitBefore(key, visit) && visit(key, row)
		if found && next < key {
			next, found = firstWithPointer(r, key)
		}
		if more && found && next == key {
			fetched, failure = w.fetch(r, key, row)
		}
		return more && failure == nil
	})
	if err := errors.Join(err, failure, r.Err()); err != nil || !more {
		return err
	}
	fetched.visitBefore("\xff", visit)
	return nil
}

func firstWithPointer(r *rows.Reader, from string) (key string, found bool) {
	keys := fsm.Prefix(rows.Objects)
	keys.From += from
	r.Scan(keys, func(pointer string, _ fsm.Row) bool {
		key = rows.ParseUpload(pointer).Key
		found = key >= from
		return !found
	})
	return key, found
}

func (w whole) fetch(r *rows.Reader, key string, row fsm.Row) (chunks, error) {
	var blob rows.Blob
	r.Decode(key, row, &blob)
	upload := rows.Upload{Key: key, ID: blob.Upload}
	if r.Get(upload.Pointer()).Revision == 0 {
		return chunks{}, r.Err()
	}
	data, err := w.blobs.Read(w.ctx, r, key)
	return chunks{upload: upload, revision: row.Revision, pieces: slices.Collect(slices.Chunk(data, chunkBytes))}, err
}

// chunks are the rows of an object, which wait for their place among those of other uploads.
type chunks struct {
	upload   rows.Upload
	revision fsm.Position
	pieces   [][]byte
}

func (c *chunks) visitBefore(key string, visit func(string, fsm.Row) bool) (more bool) {
	if c.pieces == nil || key < c.upload.Chunks() {
		return true
	}
	for n, piece := range c.pieces {
		if !visit(c.upload.Chunk(n), fsm.Row{Value: piece, Revision: c.revision}) {
			return false
		}
	}
	c.pieces = nil
	return true
}
