// Package blob stores byte strings that are too large for a row: as an object if Settings names a bucket, and else as
// chunks that keep Raft entries small.
//
// A blob's key lies under the prefix of the agent or conversation that owns it, so deleting that prefix deletes the
// blob. Writing one takes two steps. [Store.Stage] stores the bytes where nobody sees them, and rows.Tx.KeepBlob makes
// them visible in the command that first refers to them. [Store.Sweep] removes what was never kept, and the objects
// of blobs that are gone.
//
// It is internal to Wardrik and may change in any release.
package blob

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	chunkBytes = 256 << 10
	// chunksAtOnce is how many chunks a node has on their way into the log. So however many uploads there are, a
	// heartbeat or a turn waits behind little.
	chunksAtOnce = 2
	// uploadLife is how long an upload may go without progress before it is abandoned.
	uploadLife = 5 * time.Minute
	// tidyTime bounds the removal of an upload whose caller has left.
	tidyTime = 5 * time.Second
)

// Node is the cluster, as blobs need it.
type Node interface {
	store.Log
	ClusterID() string
}

// Store is one node's way to the cluster's blobs. It is safe for concurrent use.
type Store struct {
	// Share, if set before the first use, waits until an org may send the log that many bytes.
	Share func(ctx context.Context, org string, bytes int64) (leave func(), err error)

	node    Node
	vault   *vault.Vault
	buckets Buckets
	log     *slog.Logger
	writing chan struct{}
}

// New returns a node's Store.
func New(node Node, sealer *vault.Vault, buckets Buckets, log *slog.Logger) *Store {
	return &Store{node: node, vault: sealer, buckets: buckets, log: log, writing: make(chan struct{}, chunksAtOnce)}
}

// Digest names bytes by their content.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Abandoned is the error for a staged blob that could not be kept.
func Abandoned() error {
	return protocol.Errorf(protocol.Unavailable, "the upload was abandoned before it was complete; send it again")
}

// Stage stores the bytes of the blob at key, which must name them by their Digest. If that blob exists, it stores
// nothing. While the bucket is down it stores chunks, which are moved there later. Unless it fails, call Discard
// once the command that may keep the blob has ended.
func (s *Store) Stage(ctx context.Context, key string, data []byte) (rows.StagedBlob, error) {
	staged := rows.StagedBlob{Key: key}
	r := rows.NewReader(s.node.Store())
	if r.Load(key, &staged.Blob) != 0 {
		return staged, r.Err()
	}
	staged, err := s.StageObject(ctx, key, data)
	if !errors.Is(err, ErrNoBucket) && !errors.Is(err, ErrBucketDown) {
		return staged, err
	}
	staged = newStaged(key, data)
	if err := s.writeChunks(ctx, staged.Upload(), data); err != nil {
		s.Discard(ctx, staged)
		return rows.StagedBlob{}, err
	}
	return staged, nil
}

// StageAnother adds a blob to those that one command will keep, unless it is among them.
func (s *Store) StageAnother(
	ctx context.Context, staged []rows.StagedBlob, key string, data []byte,
) ([]rows.StagedBlob, error) {
	if slices.ContainsFunc(staged, func(each rows.StagedBlob) bool { return each.Key == key }) {
		return staged, nil
	}
	added, err := s.Stage(ctx, key, data)
	if err != nil {
		return staged, err
	}
	return append(staged, added), nil
}

func newStaged(key string, data []byte) rows.StagedBlob {
	return rows.StagedBlob{Key: key, Blob: rows.Blob{Size: len(data), Digest: Digest(data), Upload: rand.Text()}}
}

func (s *Store) writeChunks(ctx context.Context, upload rows.Upload, data []byte) error {
	pending, err := s.extend(ctx, upload, 0, func(*rows.Tx) {})
	for n, chunk := range slices.Collect(slices.Chunk(data, chunkBytes)) {
		if err != nil {
			return err
		}
		pending, err = s.writeChunk(ctx, upload, pending, n, chunk)
	}
	if err != nil {
		return err
	}
	return s.node.Await(ctx, pending)
}

// writeChunk waits for its org's share first, so that one org's uploads do not queue ahead of another's.
func (s *Store) writeChunk(
	ctx context.Context, upload rows.Upload, pending fsm.Position, n int, chunk []byte,
) (fsm.Position, error) {
	if s.Share != nil {
		leave, err := s.Share(ctx, upload.Agent().Org(), int64(len(chunk)))
		if err != nil {
			return 0, err
		}
		defer leave()
	}
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return s.extend(ctx, upload, pending, func(tx *rows.Tx) { tx.Put(upload.Chunk(n), chunk) })
}

// extend commits a step of an upload, and puts off its deadline. pending is the position of the step before. The
// check on it means that nothing is added to an upload that has been removed.
func (s *Store) extend(
	ctx context.Context, upload rows.Upload, pending fsm.Position, write func(*rows.Tx),
) (fsm.Position, error) {
	return store.Commit(ctx, s.node, store.Transaction{
		Guards: []store.Guard{{Check: fsm.Check{Key: upload.Pending(), Revision: pending}, Err: Abandoned()}},
		Build: func(tx *rows.Tx) error {
			tx.Save(upload.Pending(), s.node.Store().Now().Add(uploadLife))
			write(tx)
			return nil
		},
	})
}

// Discard removes the staged blobs that have not been kept. What it cannot remove, the sweep will.
func (s *Store) Discard(ctx context.Context, staged ...rows.StagedBlob) {
	if len(staged) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	if s.node.Barrier(ctx) != nil {
		return
	}
	_ = s.commit(ctx, func(tx *rows.Tx) {
		for _, each := range staged {
			abandon(tx, each.Upload())
		}
	})
}

func abandon(tx *rows.Tx, upload rows.Upload) {
	if tx.Get(upload.Pending()).Revision != 0 {
		tx.Delete(upload.Pending())
		tx.DeletePrefix(upload.Chunks())
	}
}

func (s *Store) commit(ctx context.Context, build func(*rows.Tx)) error {
	_, err := store.Commit(ctx, s.node, store.Transaction{
		SkipIfNoWrites: true, Await: true,
		Build: func(tx *rows.Tx) error {
			build(tx)
			return nil
		},
	})
	return err
}

// Read returns the bytes of the blob at key, and never any others. r must be a consistent view.
func (s *Store) Read(ctx context.Context, r *rows.Reader, key string) ([]byte, error) {
	var blob rows.Blob
	if r.Load(key, &blob) == 0 && r.Err() == nil {
		return nil, protocol.Errorf(protocol.NotFound, "the bytes have been deleted")
	}
	upload := rows.Upload{Key: key, ID: blob.Upload}
	var data []byte
	var err error
	if sealed := r.Get(upload.Pointer()); sealed.Revision != 0 {
		data, err = s.readObject(ctx, upload, sealed.Value, blob.Size)
	} else {
		data = make([]byte, 0, blob.Size)
		r.Scan(fsm.Prefix(upload.Chunks()), func(_ string, row fsm.Row) bool {
			data = append(data, row.Value...)
			return true
		})
		err = r.Err()
	}
	switch {
	case err != nil:
		return nil, err
	case Digest(data) != blob.Digest:
		return nil, fmt.Errorf("%w: the bytes of %q do not match their digest", rows.ErrDamaged, key)
	}
	return data, nil
}

// Load is Read on the replica as it is.
func (s *Store) Load(ctx context.Context, key string) ([]byte, error) {
	view := s.node.Store().View()
	defer view.Close()
	return s.Read(ctx, rows.NewReader(view), key)
}

// HasSegments is false only if no view that is open on this replica has a segment.
func (s *Store) HasSegments() bool {
	row, err := s.node.Store().Get(rows.AnySegments)
	return err != nil || row.Revision != 0
}

// Bytes is the size of the blobs under a prefix that holds nothing else, such as a conversation's Blobs.
func Bytes(r *rows.Reader, prefix string) (total int64) {
	r.Blobs(fsm.Prefix(prefix), func(_ string, blob rows.Blob) bool {
		total += int64(blob.Size)
		return true
	})
	return total
}
