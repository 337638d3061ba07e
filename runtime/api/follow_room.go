package api

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/admit"
)

const (
	// streamPageBytes is where a stream stops reading ahead of its reader.
	streamPageBytes = 16 << 10
	// freeUnsentBytes is what a stream may hold without asking, which covers a page of ordinary events.
	freeUnsentBytes = 2 * streamPageBytes
	// unsentCopies is how often an event is in memory while it is sent: as its row, decoded, and as a frame.
	unsentCopies = 3
)

// unsent is a stream's part of its org's memory for events that readers have not taken yet.
type unsent struct {
	lane  *admit.Lane
	org   string
	bytes int
	leave func() // nil while it holds none
}

// tryHold reports whether the stream may keep that many bytes. If not, it must drop them, await room and read again.
func (u *unsent) tryHold(bytes int) (ok bool) {
	if bytes <= max(u.bytes, freeUnsentBytes) {
		return true
	}
	u.release()
	if u.leave, ok = u.lane.TryEnter(u.org, unsentCopies*int64(bytes)); ok {
		u.bytes = bytes
	}
	return ok
}

// await leaves some slack, because an answer that is being written grows meanwhile.
func (u *unsent) await(ctx context.Context, bytes int) (err error) {
	bytes += bytes / 4
	if u.leave, err = u.lane.Enter(ctx, u.org, unsentCopies*int64(bytes)); err == nil {
		u.bytes = bytes
	}
	return err
}

func (u *unsent) release() {
	if u.leave != nil {
		u.leave()
		u.leave, u.bytes = nil, 0
	}
}
