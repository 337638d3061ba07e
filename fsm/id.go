package fsm

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
)

// ID names an operation, so that it takes effect once: six bytes of log time in milliseconds, then random bytes.
type ID [16]byte

const (
	idTimeSize = 6
	maxIDTime  = 1<<(8*idTimeSize) - 1
)

func (id ID) String() string { return hex.EncodeToString(id[:]) }

func (id ID) millis() int64 { return int64(binary.BigEndian.Uint64(id[:]) >> 16) }

// firstID is the least ID of a millisecond.
func firstID(millis int64) (id ID) {
	binary.BigEndian.PutUint64(id[:], uint64(millis)<<16)
	return id
}

// NewID returns a fresh ID, stamped with [Store.Now].
func (s *Store) NewID() ID {
	id := firstID(s.Now().UnixMilli())
	rand.Read(id[idTimeSize:])
	return id
}

// Now is log time as this replica knows it. A leader should stamp its entries with it: log time then keeps moving,
// and results keep being swept, after a leader whose clock ran ahead.
func (s *Store) Now() time.Time { return s.clock.now() }

// logClock estimates log time as the newest stamp seen plus the monotonic time since, or the local clock if that is
// later. It errs late because only an early ID expires, and the stamps seen after a restart are as old as the outage.
type logClock struct {
	mu    sync.Mutex
	stamp time.Time
	seen  time.Time
}

func (c *logClock) observe(millis int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stamp, now := time.UnixMilli(millis), wall.Now()
	if c.seen.IsZero() || stamp.Sub(c.stamp) > now.Sub(c.seen) {
		c.stamp, c.seen = stamp, now
	}
}

func (c *logClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := wall.Now()
	if estimate := c.stamp.Add(now.Sub(c.seen)); estimate.After(now) {
		return estimate
	}
	return now
}
