package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

const resendPause = 20 * time.Millisecond

// Commit puts a command in the log and returns its result, which the local replica may not show yet. It sends the
// same bytes again across changes of leader until the outcome is known. A command with no ID is given one.
// After any error but a malformed command's, the outcome is unknown.
func (n *Node) Commit(ctx context.Context, cmd *fsm.Command) (fsm.Result, error) {
	encoded, err := n.encode(cmd)
	if err != nil {
		return fsm.Result{}, err
	}
	n.counters.bytes.Add(uint64(len(encoded)))
	began := time.Now()
	r, err := n.propose(ctx, [][]byte{encoded})
	if err != nil {
		n.counters.failed.Add(1)
		return fsm.Result{}, err
	}
	n.recentCommits.note(began, r.Results[0].Position)
	n.counters.committed(r.Results[0].Outcome, time.Since(began))
	return r.Results[0], nil
}

func (n *Node) encode(cmd *fsm.Command) ([]byte, error) {
	if cmd.ID == (fsm.ID{}) {
		cmd.ID = n.store.NewID()
	}
	encoded := cmd.Encode()
	return encoded, fsm.Validate(encoded)
}

// commitAndAwait commits, then waits until the local roster shows the outcome. It reports whether the checks held.
func (n *Node) commitAndAwait(ctx context.Context, cmd *fsm.Command) (applied bool, err error) {
	result, err := n.Commit(ctx, cmd)
	if err != nil {
		return false, err
	}
	return result.Outcome == fsm.Applied, n.Await(ctx, result.Position)
}

// Barrier returns once the local replica shows every write that was acknowledged, on any node, before the call.
func (n *Node) Barrier(ctx context.Context) error {
	r, err := n.propose(ctx, nil)
	if err != nil {
		return err
	}
	return n.Await(ctx, r.LastWrite)
}

// Await returns once the local replica and the roster have reached a committed position.
func (n *Node) Await(ctx context.Context, p fsm.Position) error {
	for n.store.Applied() < p {
		term := n.term.Load()
		if err := n.blocked(ctx, term); err != nil {
			return err
		}
		if n.raft.CommitIndex() < p.Index() {
			n.hurryTo(p.Index())
		}
		waiting, cancel := within(ctx, term.ctx)
		err := n.store.WaitApplied(waiting, p)
		interrupted := waiting.Err() != nil
		cancel()
		if err != nil && !interrupted {
			return err
		}
	}
	return n.syncRoster()
}

// hurryTo has Raft learn soon that an entry is committed. It tells followers only with the next one, or on a timer.
func (n *Node) hurryTo(index uint64) {
	if known := n.forwarded.Load(); known != nil && known.Index >= index && known.Term == n.raft.CurrentTerm() {
		n.raft.Learn(*known)
		return
	}
	select {
	case n.hurry <- struct{}{}:
	default:
	}
}

// hurryCommits sends a barrier when asked.
func (n *Node) hurryCommits() {
	for {
		select {
		case <-n.hurry:
			_, _ = n.propose(n.ctx, nil) // whoever asked meets the same failure
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) propose(ctx context.Context, commands [][]byte) (out receipt, err error) {
	err = n.withLeader(ctx, func(term *leaderTerm) (err error) {
		if term.leader == n.self.ID {
			out, err = n.sequencer.submit(ctx, term, commands)
		} else {
			out, err = n.forwarder.submit(ctx, term, commands)
		}
		return err
	})
	return out, err
}

// withLeader repeats attempt until it succeeds, ctx ends or the quorum is lost.
func (n *Node) withLeader(ctx context.Context, attempt func(*leaderTerm) error) error {
	for {
		term := n.term.Load()
		if err := n.blocked(ctx, term); err != nil {
			return err
		}
		if term.leader != "" && attempt(term) == nil {
			return nil
		}
		sleep(ctx, resendPause, term.ctx.Done())
	}
}

// blocked returns the reason, if any, to stop waiting for the log.
func (n *Node) blocked(ctx context.Context, term *leaderTerm) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case n.ctx.Err() != nil:
		return context.Cause(n.ctx)
	case term.noQuorum:
		return ErrNoQuorum
	}
	return nil
}

// stamp is the time for a new entry.
func (n *Node) stamp() time.Time {
	if n.cfg.Tuning.Now != nil {
		return n.cfg.Tuning.Now()
	}
	return n.store.Now()
}

func (n *Node) encodeEntry(commands [][]byte) []byte {
	entry := fsm.EncodeEntry(n.stamp(), commands)
	if n.Level() < capability.Level2 {
		return entry
	}
	return fsm.SealEntry(entry)
}

// appendEntry commits one entry through the local Raft, which must be the leader.
func (n *Node) appendEntry(commands [][]byte) (receipt, error) {
	future := n.raft.Apply(n.encodeEntry(commands), 0)
	if err := future.Error(); err != nil {
		return receipt{}, err
	}
	applied, ok := future.Response().(*fsm.EntryResult)
	if !ok {
		return receipt{}, fmt.Errorf("apply entry: %v", future.Response())
	}
	return *applied, nil
}
