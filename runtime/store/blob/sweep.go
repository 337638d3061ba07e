package blob

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// sweepRows bounds the rows that one call of a sweep looks at, and sweepObjects the objects that it deletes.
	sweepRows    = 4096
	sweepObjects = 256
)

// Sweep returns the leader's job, which removes abandoned uploads and the objects that no blob has. Each call goes on
// from the last. Because it asks whether an object's blob is still there, nothing that deletes rows need tell it.
func (s *Store) Sweep() func(context.Context) {
	var after string
	return func(ctx context.Context) {
		err := s.commit(ctx, s.sweepExpired)
		if err == nil {
			after, err = s.sweepPointers(ctx, after)
		}
		if err != nil {
			s.log.Debug("sweep blobs", "error", err)
		}
	}
}

func (s *Store) sweepExpired(tx *rows.Tx) {
	now := s.node.Store().Now()
	for _, prefix := range []string{rows.Uploads, rows.BackupHolds} {
		tx.Scan(fsm.Prefix(prefix), func(key string, row fsm.Row) bool {
			var deadline time.Time
			tx.Decode(key, row, &deadline)
			if now.After(deadline) {
				tx.Require(key, row.Revision)
				tx.Delete(key)
				if prefix == rows.Uploads {
					tx.DeletePrefix(rows.ParseUpload(key).Chunks())
				}
			}
			return len(tx.Checks) < sweepObjects
		})
	}
}

// sweepPointers returns the key after which the next call should look.
func (s *Store) sweepPointers(ctx context.Context, after string) (next string, err error) {
	unused, next, err := s.findUnused(after)
	if err != nil || len(unused) == 0 {
		return next, err
	}
	// A backup that begins after this barrier has none of these blobs, and one that began before has its hold.
	if err := s.node.Barrier(ctx); err != nil {
		return after, err
	}
	if holds, err := rows.FirstKeys(s.node.Store(), fsm.Prefix(rows.BackupHolds), 1); err != nil || len(holds) > 0 {
		return after, err
	}
	var deleted []string
	for key, sealed := range unused {
		if err = s.deleteObject(ctx, rows.ParseUpload(key), sealed); err != nil {
			break
		}
		deleted = append(deleted, key)
	}
	return next, errors.Join(err, s.commit(ctx, func(tx *rows.Tx) {
		for _, key := range deleted {
			tx.Delete(key)
		}
	}))
}

func (s *Store) deleteObject(ctx context.Context, upload rows.Upload, sealed []byte) error {
	bucket, err := s.buckets()
	if errors.Is(err, ErrNoBucket) { // the object is out of reach, and without its pointer nobody can read it
		return nil
	} else if err != nil {
		return err
	}
	p, err := s.openPointer(upload, sealed)
	if err != nil { // its key is lost
		p.Name = s.folder() + upload.ID
	}
	return bucket.Delete(ctx, p.Name)
}

// findUnused returns pointers whose upload is neither pending nor kept. Such an upload never becomes either, so an old
// replica's word is good enough.
func (s *Store) findUnused(after string) (sealed map[string][]byte, next string, err error) {
	view := s.node.Store().View()
	defer view.Close()
	r, seen := rows.NewReader(view), 0
	sealed = map[string][]byte{}
	r.Scan(fsm.Prefix(rows.Objects).After(after), func(key string, row fsm.Row) bool {
		if !inUse(r, rows.ParseUpload(key)) {
			sealed[key] = row.Value
		}
		seen++
		if seen == sweepRows || len(sealed) == sweepObjects {
			next = key
		}
		return next == ""
	})
	return sealed, next, r.Err()
}

// SweepOrphans deletes this cluster's objects that have no pointer. A write that reaches the bucket after its upload
// was given up leaves one, and so does a restore.
func (s *Store) SweepOrphans(ctx context.Context) error {
	bucket, err := s.buckets()
	if err != nil {
		return err
	}
	// A pointer is committed before its object is written, so the listing comes first.
	orphans := map[string]bool{}
	for name, err := range bucket.List(ctx, s.folder()) {
		if err != nil {
			return err
		}
		orphans[strings.TrimPrefix(name, s.folder())] = true
		if len(orphans) == listedAtOnce {
			if err := s.deleteUnlessPointedTo(ctx, bucket, orphans); err != nil {
				return err
			}
			clear(orphans)
		}
	}
	return s.deleteUnlessPointedTo(ctx, bucket, orphans)
}

// listedAtOnce bounds the names that are held while the pointers are searched.
const listedAtOnce = 200_000

func (s *Store) deleteUnlessPointedTo(ctx context.Context, bucket Bucket, uploads map[string]bool) error {
	if err := s.node.Barrier(ctx); err != nil {
		return err
	}
	err := s.node.Store().Scan(fsm.Prefix(rows.Objects), func(key string, _ fsm.Row) bool {
		delete(uploads, rows.ParseUpload(key).ID)
		return len(uploads) > 0
	})
	if err != nil {
		return err
	}
	for id := range uploads {
		if err := bucket.Delete(ctx, s.folder()+id); err != nil {
			return err
		}
	}
	return nil
}
