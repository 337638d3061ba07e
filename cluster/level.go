package cluster

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// Level is the cluster's capability level, as far as this replica knows. It is one atomic load. It never falls, and
// it is current after a Barrier or Await.
func (n *Node) Level() capability.Level { return n.store.Level() }

// A LevelError refuses something for which the cluster's capability level is too low.
type LevelError struct {
	Needed, Current capability.Level
	Behind          []string // the names of the members that lack the level
}

func (e *LevelError) Error() string {
	remedy := "it is about to rise, so try again"
	if len(e.Behind) > 0 {
		remedy = "upgrade or remove these nodes: " + strings.Join(e.Behind, ", ")
	}
	return fmt.Sprintf("needs capability level %d, and the cluster is at level %d; %s", e.Needed, e.Current, remedy)
}

// RequireLevel returns a *[LevelError] unless the cluster has reached a level. It refuses only after a barrier, so
// never because this replica is behind.
func (n *Node) RequireLevel(ctx context.Context, needed capability.Level) error {
	if n.Level() >= needed {
		return nil
	}
	if err := n.Barrier(ctx); err != nil {
		return err
	}
	if current := n.Level(); current < needed {
		return &LevelError{Needed: needed, Current: current, Behind: n.Roster().Below(needed)}
	}
	return nil
}

// Below names the members whose latest process lacks a level. One that is dead counts until it is removed or replaced.
func (r *Roster) Below(level capability.Level) (names []string) {
	for _, m := range r.members {
		if r.byID[m.ID].Level < level {
			names = append(names, m.Name)
		}
	}
	return names
}

// HoldingBack names the members that lack the highest level that any member supports.
func (r *Roster) HoldingBack() []string {
	highest := capability.Level1
	for _, m := range r.members {
		highest = max(highest, r.byID[m.ID].Level)
	}
	return r.Below(highest)
}

func levelUnsupported(committed, supported capability.Level) error {
	return fmt.Errorf(
		"the cluster is at capability level %d, and this wardrikd supports only level %d: run a newer one",
		committed, supported)
}

// commonLevel is the highest level that every member supports, once p is what the roster says of its member.
func (n *Node) commonLevel(roster *Roster, p profile) capability.Level {
	level := min(n.self.Level, p.Level)
	for _, m := range roster.members {
		if m.ID != p.ID && m.Name != p.Name {
			level = min(level, roster.byID[m.ID].Level)
		}
	}
	// The founders of a cluster have their seats before they are admitted.
	seats := n.raft.Seats()
	for _, card := range n.gossip.Peers() {
		if _, seated := seats[card.ID]; seated && roster.byID[card.ID] == nil {
			level = min(level, max(capability.Level(card.Level), capability.Level1))
		}
	}
	return level
}

// raiseLevel commits the level that every member supports, if that is higher, as it may be after a removal.
func (n *Node) raiseLevel() error {
	n.reseating.Lock()
	defer n.reseating.Unlock()
	if err := n.verifyLeader(n.ctx); err != nil {
		return err
	}
	roster := n.Roster()
	level := n.commonLevel(roster, n.self)
	if level <= roster.level {
		return nil
	}
	cmd := rosterCommand(fsm.Check{Key: changedRow, Revision: roster.revision})
	putLevel(cmd, level)
	return n.changeRoster(n.ctx, cmd)
}

// putLevel writes no row for the first level, which the first release must be able to run at.
func putLevel(cmd *fsm.Command, level capability.Level) {
	if level > capability.Level1 {
		cmd.Put(levelRow, []byte(strconv.Itoa(int(level))))
	}
}

func decodeLevel(row fsm.Row) (capability.Level, error) {
	if row.Revision == 0 {
		return capability.Level1, nil
	}
	level, err := strconv.Atoi(string(row.Value))
	if err != nil {
		return 0, fmt.Errorf("read the capability level: %w", err)
	}
	return capability.Level(level), nil
}

// adoptLevel binds this node's directory to a committed level.
func (n *Node) adoptLevel(level capability.Level) error {
	known := n.Level()
	if err := n.store.RaiseLevel(level); err != nil {
		return err
	}
	if n.Level() >= capability.Level2 {
		if err := n.raftLog.Protect(); err != nil {
			n.log.Warn("give the log checksums", "error", err) // the next change of the roster tries again
		}
	}
	if level > known && n.self.Starts > 1 {
		n.log.Info("the cluster's capability level has risen: older releases can no longer run in it", "capability",
			level)
	}
	return nil
}
