package channel

import (
	"context"
	"io"
	"net"
	"runtime"
	"sync"
)

// outboxLimit is the backlog at which senders wait.
const outboxLimit = 1 << 20

// An outbox gathers the frames that are waiting, so that they go out in one write.
type outbox struct {
	closed <-chan struct{}
	wake   chan struct{}

	mu      sync.Mutex
	waiting []byte
	taken   chan struct{} // if not nil, closed when the writer next takes what is waiting
}

func newOutbox(closed <-chan struct{}) *outbox {
	return &outbox{closed: closed, wake: make(chan struct{}, 1)}
}

// put queues f once there is room. After an error, f will never be written.
func (o *outbox) put(ctx context.Context, f frame) error {
	o.mu.Lock()
	for len(o.waiting) >= outboxLimit {
		if o.taken == nil {
			o.taken = make(chan struct{})
		}
		taken := o.taken
		o.mu.Unlock()
		select {
		case <-taken:
		case <-o.closed:
			return net.ErrClosed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		o.mu.Lock()
	}
	o.appendAndUnlock(f)
	return nil
}

// putNow queues a small frame whatever the backlog. There is at most one for each call and each pulse.
func (o *outbox) putNow(f frame) {
	o.mu.Lock()
	o.appendAndUnlock(f)
}

func (o *outbox) appendAndUnlock(f frame) {
	o.waiting = f.appendTo(o.waiting)
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// drain writes to w until that fails or the outbox is closed.
func (o *outbox) drain(w io.Writer) error {
	var batch []byte
	for {
		select {
		case <-o.wake:
		case <-o.closed:
			return net.ErrClosed
		}
		runtime.Gosched() // lets goroutines that are ready add their frames; costs nothing when idle
		o.mu.Lock()
		batch, o.waiting = o.waiting, batch[:0]
		if o.taken != nil {
			close(o.taken)
			o.taken = nil
		}
		o.mu.Unlock()
		if _, err := w.Write(batch); err != nil {
			return err
		}
		if cap(batch) > outboxLimit {
			batch = nil
		}
	}
}
