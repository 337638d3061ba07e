package api

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// checkBucketKept refuses Settings that would lose the way to stored objects. The endpoint and the keys may change,
// since a store can move with all that it holds.
func (svc *Service) checkBucketKept(tx *rows.Tx, next protocol.Settings) error {
	current := svc.settings.Read(&tx.Reader).ObjectStore
	if current == nil || next.ObjectStore != nil && next.ObjectStore.Bucket == current.Bucket {
		return nil
	}
	if left := blob.LeaveBucket(tx); !left {
		return protocol.Errorf(protocol.Conflict, "object_store: the bucket %q holds data, so it must stay; "+
			"to leave it, restore a backup into a new cluster", current.Bucket)
	}
	return nil
}
