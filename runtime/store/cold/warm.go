package cold

import (
	"context"
	"math"
	"slices"

	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Warm brings a conversation's history back to the nodes, from entry from on. A conversation does this as it wakes,
// so that its runs, and their failovers, need no bucket. It goes from the newest segment back, so it can stop anywhere.
func Warm(ctx context.Context, log store.Log, blobs *blob.Store, c rows.Conversation, from uint64) error {
	if !blobs.HasSegments() {
		return nil
	}
	r := rows.NewReader(log.Store())
	for _, segment := range slices.Backward(segmentsOf(r, c, rows.HistorySeries, c.Entries(from, math.MaxUint64))) {
		pack, err := blobs.Load(ctx, segment)
		if err != nil {
			return err
		}
		held, err := unpack(pack)
		if err != nil {
			return err
		}
		digest := blob.Digest(pack)
		err = commit(ctx, log, func(tx *rows.Tx) {
			var stored rows.Blob
			tx.Load(segment, &stored)
			if stored.Digest != digest { // it has been warmed, or cleared
				return
			}
			// Rows must stay newer than every segment, and the leader may just have made another.
			next := uint64(rows.SegmentEnd(segment)) + 1
			if next < tx.Head(c).History && tx.Get(c.Entry(next)).Revision == 0 {
				return
			}
			for _, row := range held {
				tx.Put(row.key, row.Value)
			}
			tx.DeleteBlob(segment, stored)
		})
		if err != nil {
			return err
		}
	}
	return r.Err()
}

func commit(ctx context.Context, log store.Log, build func(*rows.Tx)) error {
	_, err := store.Commit(ctx, log, store.Transaction{
		SkipIfNoWrites: true, Await: true,
		Build: func(tx *rows.Tx) error {
			build(tx)
			return nil
		},
	})
	return err
}
