package conversation

import (
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// longestQuiet is how long a conversation is quiet before its digest, unless it sleeps sooner.
const longestQuiet protocol.Seconds = 900

// askForDigest notes when a conversation with memory will have gone quiet. It reads nothing, so that a turn never
// waits for its replica: the leader drops the rows that a later message has outdated.
// A parent's digest covers what it delegated, and a conversation that expires is one request of a longer one.
func (s *step) askForDigest() {
	d, head := &s.c.definition, s.head
	if !d.Memory.Digests() || head.Run != nil || head.Began.Parent != nil || !head.Began.Expires.IsZero() {
		return
	}
	var quiet time.Duration
	switch sleeps := s.leave != nil && head.Owner == 0; {
	case sleeps:
	case len(s.out.Ended) == 0:
		return
	case d.IdleTimeout != nil:
		quiet = min(protocol.Seconds(*d.IdleTimeout), longestQuiet).Duration()
	default:
		quiet = longestQuiet.Duration()
	}
	s.Put(s.c.id.DigestAt(s.now.Add(quiet), head.Admitted), nil)
}
