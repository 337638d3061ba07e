package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	joinTimeout    = 10 * time.Second
	stepPause      = 20 * time.Millisecond
	joinRetry      = 50 * time.Millisecond
	rejoinPause    = time.Second
	firstComeback  = 500 * time.Millisecond
	lastComeback   = 8 * time.Second
	steadyLifetime = 20 * time.Second
)

// Incarnation waits until this process has a live incarnation, which its own store has applied. The context ends
// when that incarnation is fenced or the node closes. A fenced node commits a new incarnation by itself.
func (n *Node) Incarnation(ctx context.Context) (Member, context.Context, error) {
	for n.ctx.Err() == nil {
		r := n.Roster()
		if r.own != nil {
			if l := r.lives[r.own.incarnation]; l.ctx.Err() == nil {
				return r.own.member(), l.ctx, nil
			}
		}
		select {
		case <-r.changed:
		case <-n.ctx.Done():
		case <-ctx.Done():
			return Member{}, nil, ctx.Err()
		}
	}
	return Member{}, nil, context.Cause(n.ctx)
}

// rejoinBackoff spaces out incarnations that keep being fenced, as they are on a network that half works.
type rejoinBackoff struct {
	born      time.Time // of the incarnation in hand; zero if none
	delay     time.Duration
	notBefore time.Time
}

// fenced lets the first fence in a while pass with no delay, and doubles it for each that follows soon.
func (c *rejoinBackoff) fenced(now time.Time) {
	if now.Sub(c.born) >= steadyLifetime {
		c.delay = 0
	}
	c.born, c.notBefore = time.Time{}, now.Add(c.delay)
	c.delay = min(max(2*c.delay, firstComeback), lastComeback)
}

// keepIncarnation joins, commits an incarnation, and does so again whenever it has to.
func (n *Node) keepIncarnation() {
	var back rejoinBackoff
	var nextJoin time.Time
	for {
		roster, pause := n.Roster(), stepPause
		own := roster.byID[n.self.ID]
		if roster.own != nil && back.born.IsZero() {
			back.born = time.Now()
		} else if roster.own == nil && !back.born.IsZero() && n.serving.Err() == nil {
			n.log.Warn("this node was fenced, and its work has gone to others")
			n.counters.fenced.Add(1)
			back.fenced(time.Now())
		}
		switch {
		case own == nil || own.Boot != n.self.Boot || own.replaced() || !n.InTouch():
			// Joining again is also how a node that hears from no leader learns that it was removed.
			if time.Now().After(nextJoin) {
				nextJoin = time.Now().Add(joinRetry)
				if n.join() {
					nextJoin = time.Now().Add(rejoinPause)
				}
			}
		case roster.own != nil:
			pause = beat.Next(rejoinPause)
		case time.Now().After(back.notBefore):
			n.beginIncarnation(own)
		}
		if !sleep(n.serving, pause, roster.changed) {
			return
		}
	}
}

// join asks the leader to admit this process. Until Raft names a leader, it asks everyone.
func (n *Node) join() (admitted bool) {
	request, term := joinRequest{Cluster: n.ClusterID(), Profile: n.self}, n.term.Load()
	if request.Cluster == "" {
		return false
	}
	candidates := []string{term.leader}
	if term.leader == "" {
		candidates = n.knownPeers()
	}
	ctx, stop := within(n.serving, term.ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	for _, id := range candidates {
		var reply joinReply
		if !n.connected(id) || n.ask(ctx, id, methodJoin, request, &reply) != nil {
			continue
		}
		if reply.Refusal != "" {
			n.fail(errors.New(reply.Refusal))
		}
		return true
	}
	return false
}

func (n *Node) beginIncarnation(own *record) {
	cmd := rosterCommand(own.unchanged(), fsm.Check{Key: nameRows + own.Name, Revision: own.nameRevision})
	cmd.Require(incarnationRows+own.ID, 0)
	cmd.Put(incarnationRows+own.ID, nil)
	if n.leaving.Load() {
		cmd.Put(leavingRows+own.ID, nil)
	}
	if _, err := n.commitAndAwait(n.serving, cmd); err != nil {
		n.log.Debug("commit incarnation", "error", err)
	}
}
