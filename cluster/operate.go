package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
)

// SetDraining starts or ends a member's drain, which outlasts restarts.
func (n *Node) SetDraining(ctx context.Context, name string, on bool) error {
	for {
		r, err := n.named(ctx, name)
		if err != nil {
			return err
		}
		cmd := rosterCommand(r.unchanged())
		if on {
			cmd.Put(drainRows+r.ID, nil)
		} else {
			cmd.Delete(drainRows + r.ID)
		}
		if applied, err := n.commitAndAwait(ctx, cmd); applied || err != nil {
			return err
		}
	}
}

// Leave makes this process read as draining for the rest of its life. The next one does not.
func (n *Node) Leave(ctx context.Context) error {
	n.leaving.Store(true)
	for {
		own := n.Roster().own
		if own == nil || own.leaving {
			return nil
		}
		cmd := rosterCommand(own.member().Alive())
		cmd.Put(leavingRows+own.ID, nil)
		if _, err := n.commitAndAwait(ctx, cmd); err != nil {
			return err
		}
	}
}

// ResetMembers adds to cmd the writes that fence every incarnation and end every drain, as restoring a backup must.
// Each live node then commits a new incarnation.
func ResetMembers(cmd *fsm.Command) {
	for _, rows := range []string{incarnationRows, leavingRows, drainRows} {
		cmd.DeletePrefix(rows)
	}
	cmd.Put(changedRow, []byte{rowFormat})
}

// Remove takes a member out of the cluster for good. If it is running, it fails.
func (n *Node) Remove(ctx context.Context, name string) error {
	r, err := n.named(ctx, name)
	if err != nil {
		return err
	}
	var removed bool
	if err := n.askLeader(ctx, methodRemove, r.ID, &removed); err != nil {
		return err
	}
	if !removed {
		return ErrWouldLoseQuorum
	}
	return nil
}

func (n *Node) serveRemove(ctx context.Context, id string) (removed bool, err error) {
	n.reseating.Lock()
	defer n.reseating.Unlock()
	if err := n.verifyLeader(ctx); err != nil {
		return false, err
	}
	switch {
	case n.Roster().byID[id] == nil: // by an earlier attempt
		return true, nil
	case n.failuresTolerated(id) < 0:
		return false, nil
	case id == n.self.ID: // the caller asks again, of the next leader
		return false, cmp.Or(n.handOver(), errNotLeader)
	}
	n.log.Info("removing a member", "member", n.nameOf(id))
	return true, n.removeMember(id)
}

func (n *Node) named(ctx context.Context, name string) (*record, error) {
	if err := n.Barrier(ctx); err != nil {
		return nil, err
	}
	roster := n.Roster()
	m, ok := roster.Named(name)
	if !ok {
		return nil, fmt.Errorf("%w: %q", ErrUnknownMember, name)
	}
	return roster.byID[m.ID], nil
}
