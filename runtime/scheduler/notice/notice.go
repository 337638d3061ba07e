// Package notice says which events an agent tells whom, and posts them, signed
// by Standard Webhooks. The outbox that they wait in is the caller's.
//
// It is internal to Wardrik and may change in any release.
package notice

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
)

const (
	maxTargets = 16

	// retryFor is how long after its first failure a notice is still tried.
	retryFor = time.Hour
	maxWait  = 5 * time.Minute
	// MaxAge bounds the outbox of a target that takes notices more slowly than they come.
	MaxAge = 24 * time.Hour
)

// occasion is the word in notify.on for a kind of event, or "".
func occasion(kind protocol.EventType) string {
	switch kind {
	case protocol.EventRunInterrupted:
		return "parked"
	case protocol.EventRunFailed:
		return "failed"
	case protocol.EventRunCompleted:
		return "finished"
	}
	return ""
}

// Targets lists who is to be told of an event.
func Targets(n *protocol.Notify, kind protocol.EventType) []string {
	if n == nil {
		return nil
	}
	on := n.On
	if on == nil {
		on = []string{"parked", "failed"}
	}
	if !slices.Contains(on, occasion(kind)) {
		return nil
	}
	return n.To
}

// Lookup returns a target of Settings, if the agent may use it. For a room of a channel, that is empty.
func Lookup(s protocol.Settings, agent protocol.AgentID, name string) (protocol.NotifyTarget, bool) {
	if channel, _, isRoom := settings.SplitRoom(name); isRoom {
		return protocol.NotifyTarget{}, settings.HasChannel(s, channel, agent)
	}
	target, listed := s.Notify[name]
	return target, listed && access.Permits(target.Resources, agent)
}

// Check adds the problems that a definition's notify has whatever Settings says.
func Check(n *protocol.Notify, problems *protocol.Problems) {
	if n == nil {
		return
	}
	if len(n.To) > maxTargets {
		problems.Addf("notify", "has %d targets, and the limit is %d", len(n.To), maxTargets)
	}
	if len(n.To) == 0 && len(n.On) > 0 {
		problems.Addf("notify.to", "must name a target from Settings")
	}
	for i, word := range n.On {
		if !slices.Contains([]string{"parked", "failed", "finished"}, word) {
			problems.Addf(fmt.Sprintf("notify.on[%d]", i), "must be parked, failed or finished")
		}
	}
}

// CheckTargets adds a problem for each target that the agent may not use. One
// that is another's reads as one that does not exist.
func CheckTargets(n *protocol.Notify, s protocol.Settings, agent protocol.AgentID, problems *protocol.Problems) {
	if n == nil {
		return
	}
	for _, name := range n.To {
		if _, ok := Lookup(s, agent, name); !ok {
			problems.Addf("notify", "this agent has no target %.64q; add it to notify in Settings", name)
		}
	}
}

// Retry returns when to try again after the given number of failures, the first
// of them at first. The waits double from a second, each shortened by up to half.
func Retry(failures int, first, now time.Time) (at time.Time, again bool) {
	wait := min(time.Second<<min(failures-1, 16), maxWait)
	return now.Add(wait - rand.N(wait/2)), now.Sub(first) < retryFor
}
