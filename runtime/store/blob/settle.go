package blob

import (
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Settle is one step of a walk that ends once nothing is left of the blobs whose owners were removed before it began.
// It goes on after a key, which is "" at first, and returns the last key that it could pass.
//
// It stops at an object that the sweep has yet to delete, and at an attachment for a conversation that has no head,
// which may as well be a new one's. The walk never turns back, so what others delete cannot keep it from its end.
func Settle(tx *rows.Tx, replica fsm.Reader, after string) (passed string, done bool) {
	r := rows.NewReader(replica) // what it passes stays passable, so it needs no checks
	defer func() { tx.Fail(r.Err()) }()
	// Uploads come first, since abandoning one leaves an object.
	prefix, settled := rows.Uploads, func(upload rows.Upload) bool { return settleUpload(tx, r, upload) }
	if after != "" && after < rows.Uploads {
		prefix, settled = rows.Objects, func(upload rows.Upload) bool { return inUse(r, upload) }
	}
	page := r.Page(fsm.Prefix(prefix).After(after), sweepObjects)
	for _, row := range page {
		if !settled(rows.ParseUpload(row.Key)) {
			return after, false
		}
		after = row.Key
	}
	if len(page) == 0 && prefix == rows.Uploads {
		return rows.Objects, false
	}
	return after, len(page) == 0
}

func settleUpload(tx *rows.Tx, r *rows.Reader, upload rows.Upload) bool {
	if !r.Exists(upload.Life()) {
		abandon(tx, upload)
		return true
	}
	c, _, _ := rows.ParseSeries(upload.Key)
	switch {
	case c.Agent.ID == "" || r.Get(c.Head()).Revision != 0:
		return true
	case strings.HasPrefix(upload.Key, c.Attachment("")):
		return false
	}
	abandon(tx, upload) // a segment of a conversation that has gone
	return true
}
