package blob

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Bucket is a store of objects. Each call ends in a bounded time. Its errors hold no secret.
type Bucket interface {
	Put(ctx context.Context, name string, data []byte) error
	// Get returns at most limit bytes of an object, or ErrMissing.
	Get(ctx context.Context, name string, limit int) ([]byte, error)
	// Delete succeeds if the object is not there.
	Delete(ctx context.Context, name string) error
	List(ctx context.Context, prefix string) iter.Seq2[string, error]
}

// Buckets returns the bucket that Settings names now, or ErrNoBucket.
type Buckets func() (Bucket, error)

// The ways in which an object cannot be had.
var (
	ErrNoBucket   = errors.New("there is no object_store in Settings")
	ErrMissing    = errors.New("the object is missing")
	ErrBucketDown = errors.New("the object store cannot be used")
)

// An object is objectVersion, and then AES-256-GCM's nonce, ciphertext and tag. The tag also covers the version.
const (
	objectVersion  = 1
	objectOverhead = 1 + 12 + 16
	keySize        = 32
)

// pointer says where an object is, and opens it. It is stored sealed, so a new cluster key rewrites no object, and an
// object whose pointer is gone can never be read.
type pointer struct {
	Name string `json:"name"`
	Key  []byte `json:"key"`
}

func (p pointer) aead() (cipher.AEAD, error) {
	block, err := aes.NewCipher(p.Key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (s *Store) openPointer(upload rows.Upload, sealed []byte) (p pointer, err error) {
	plain, err := s.vault.Open(upload.Pointer(), sealed)
	if err != nil {
		return p, fmt.Errorf("open the pointer of %q: %w", upload.Key, err)
	}
	return p, json.Unmarshal(plain, &p)
}

// folder starts the names of this cluster's objects, so that clusters can share a bucket. A name says nothing else.
func (s *Store) folder() string { return "wardrik/" + s.node.ClusterID() + "/" }

// down is the error for a bucket that did not do as it was asked.
func down(cause error) error {
	told := protocol.Errorf(protocol.Unavailable, "this data is in the object store, which cannot be used: %v", cause)
	return downError{told}
}

type downError struct{ told *protocol.Error }

func (e downError) Error() string   { return e.told.Error() }
func (e downError) Unwrap() []error { return []error{e.told, ErrBucketDown} }

// HasBucket reports whether Settings names a bucket.
func (s *Store) HasBucket() bool {
	_, err := s.buckets()
	return !errors.Is(err, ErrNoBucket)
}

// StageObject is Stage for bytes that belong in the bucket or nowhere, under any key. It reads the object back.
func (s *Store) StageObject(ctx context.Context, key string, data []byte) (rows.StagedBlob, error) {
	bucket, err := s.buckets()
	if errors.Is(err, ErrNoBucket) {
		return rows.StagedBlob{}, err
	} else if err != nil {
		return rows.StagedBlob{}, down(err)
	}
	staged := newStaged(key, data)
	if err := s.writeObject(ctx, bucket, staged.Upload(), data); err != nil {
		s.Discard(ctx, staged)
		return rows.StagedBlob{}, err
	}
	return staged, nil
}

// writeObject commits the pointer first, so that whoever erases the blob's owner knows of every object. Nothing
// reads through that pointer until the blob is kept.
func (s *Store) writeObject(ctx context.Context, bucket Bucket, upload rows.Upload, data []byte) error {
	p := pointer{Name: s.folder() + upload.ID, Key: make([]byte, keySize)}
	rand.Read(p.Key)
	aead, err := p.aead()
	if err != nil {
		return err
	}
	plain, err := json.Marshal(p)
	if err != nil {
		return err
	}
	pending, err := s.extend(ctx, upload, 0, func(tx *rows.Tx) {
		tx.Get(rows.Settings) // so that no object is begun in a bucket that has just been taken away
		if !s.HasBucket() {
			tx.Fail(ErrNoBucket)
		}
		tx.PutSealed(s.vault, upload.Pointer(), plain)
		tx.Put(rows.NewestObject, nil)
	})
	if err != nil {
		return err
	}

	header := []byte{objectVersion}
	object := aead.Seal(append(make([]byte, 0, len(data)+objectOverhead), header...), nil, data, header)
	if err := bucket.Put(ctx, p.Name, object); err != nil {
		return down(err)
	}
	stored, err := bucket.Get(ctx, p.Name, len(object)+1)
	switch {
	case err != nil:
		return down(err)
	case !bytes.Equal(stored, object):
		return down(errors.New("it gave back other bytes than it was given"))
	}
	return s.node.Await(ctx, pending)
}

func (s *Store) readObject(ctx context.Context, upload rows.Upload, sealed []byte, size int) ([]byte, error) {
	p, err := s.openPointer(upload, sealed)
	if err != nil {
		return nil, err
	}
	aead, err := p.aead()
	if err != nil {
		return nil, err
	}
	bucket, err := s.buckets()
	if err != nil {
		return nil, down(err)
	}
	object, err := bucket.Get(ctx, p.Name, size+objectOverhead+1)
	switch {
	case errors.Is(err, ErrMissing):
		return nil, lost(p.Name, "is missing from the bucket")
	case err != nil:
		return nil, down(err)
	case len(object) == 0 || object[0] != objectVersion:
		return nil, lost(p.Name, "has been altered, or is of a format that this build does not know")
	}
	data, err := aead.Open(nil, nil, object[1:], object[:1])
	if err != nil {
		return nil, lost(p.Name, "has been altered")
	}
	return data, nil
}

func lost(name, how string) error {
	return protocol.Errorf(protocol.Internal, "the object %s %s; put it back from a copy of the bucket", name, how)
}

// MoveToBucket makes an object of a blob that is in chunks. It does nothing to one that is an object.
func (s *Store) MoveToBucket(ctx context.Context, key string, blob rows.Blob) error {
	chunked := rows.Upload{Key: key, ID: blob.Upload}
	if row, err := s.node.Store().Get(chunked.Pointer()); err != nil || row.Revision != 0 {
		return err
	}
	data, err := s.Load(ctx, key)
	if protocol.TypeOf(err) == protocol.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	staged, err := s.StageObject(ctx, key, data)
	if err != nil {
		return err
	}
	defer s.Discard(ctx, staged)
	return s.commit(ctx, func(tx *rows.Tx) {
		var current rows.Blob
		tx.Load(key, &current)
		if current != blob || current.Digest != staged.Blob.Digest {
			return
		}
		if tx.ReplaceBlob(staged) {
			tx.DeletePrefix(chunked.Chunks())
		}
	})
}

// LeaveBucket abandons the uploads to the bucket that are under way, and checks that no other begins before tx. It
// reports false if some blob is an object, and then tx must not commit.
func LeaveBucket(tx *rows.Tx) (left bool) {
	tx.Get(rows.NewestObject)
	left = true
	tx.Scan(fsm.Prefix(rows.Objects), func(key string, _ fsm.Row) bool {
		upload := rows.ParseUpload(key)
		if tx.Get(upload.Pending()).Revision != 0 {
			abandon(tx, upload)
			return true
		}
		left = !inUse(&tx.Reader, upload)
		return left
	})
	return left
}

// inUse reports whether an upload is pending or kept. It only ever goes from the first to the second.
func inUse(r *rows.Reader, upload rows.Upload) bool {
	if r.Get(upload.Pending()).Revision != 0 {
		return true
	}
	var blob rows.Blob
	r.Load(upload.Key, &blob)
	return blob.Upload == upload.ID
}

// HasObjects reports whether the bucket may hold an object of a blob under a prefix, such as an agent's.
func HasObjects(r *rows.Reader, prefix string) (found bool) {
	r.Scan(fsm.Prefix(rows.Objects+prefix), func(string, fsm.Row) bool {
		found = true
		return false
	})
	return found
}
