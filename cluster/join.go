package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
)

const (
	refusedRemoved = "this node was removed from the cluster: to join again, start it with an empty --data directory"
	refusedCopy    = "another process has run as this member, so this data directory is a copy or an old image: join with an empty --data directory"
)

var errRosterChanged = errors.New("the membership changed meanwhile")

func nameTaken(name, addr string) string {
	return fmt.Sprintf(
		"the name %q belongs to a live node at %s: give this one another --name, or stop that one first", name, addr)
}

// A joinRequest comes from every process, new member or not. Repeating it changes nothing.
type joinRequest struct {
	Cluster string  `json:"cluster"`
	Profile profile `json:"profile"`
}

type joinReply struct {
	Refusal string `json:"refusal,omitempty"` // final; an error is worth another try
}

// verifyLeader proves that this node leads, and makes its roster current. It comes before any change of membership.
func (n *Node) verifyLeader(ctx context.Context) error {
	term := n.term.Load()
	if term.leader != n.self.ID {
		return errNotLeader
	}
	if _, err := n.sequencer.submit(ctx, term, nil); err != nil {
		return err
	}
	return n.syncRoster()
}

func (n *Node) serveJoin(ctx context.Context, request joinRequest) (joinReply, error) {
	n.reseating.Lock()
	defer n.reseating.Unlock()
	if err := n.verifyLeader(ctx); err != nil {
		return joinReply{}, err
	}
	if request.Cluster != n.ClusterID() {
		return joinReply{}, errors.New("this is another cluster's leader")
	}
	roster, p := n.Roster(), request.Profile
	if refusal, err := n.checkJoiner(roster, p); refusal != "" || err != nil {
		return joinReply{Refusal: refusal}, err
	}
	if known := roster.byID[p.ID]; known == nil || known.Boot != p.Boot || known.replaced() {
		cmd := joinCommand(roster, p)
		if level := n.commonLevel(roster, p); level > roster.level {
			putLevel(cmd, level) // with the admission, so that a new cluster never serves below it
		}
		if err := n.changeRoster(ctx, cmd); err != nil {
			return joinReply{}, err
		}
		if known == nil {
			n.log.Info("a member joined", "member", p.Name, "rpc", p.RPC)
		}
	}
	return joinReply{}, n.raft.Seat(p.ID)
}

func (n *Node) checkJoiner(roster *Roster, p profile) (refusal string, err error) {
	removed, err := n.store.Get(removedRows + p.ID)
	known := roster.byID[p.ID]
	switch {
	case err != nil:
		return "", err
	case p.Format != rowFormat:
		return "the cluster does not know this release's format version: run the same wardrikd as its members", nil
	case p.Level < roster.level:
		return levelUnsupported(roster.level, p.Level).Error(), nil
	case removed.Revision != 0:
		return refusedRemoved, nil
	case known != nil && known.Boot != p.Boot && known.Starts >= p.Starts:
		return refusedCopy, nil
	}
	holder, taken := roster.Named(p.Name)
	if !taken || holder.ID == p.ID {
		return "", nil
	}
	// A connection may linger after its machine has died, so only a holder that is heard from again is alive.
	before := n.channel.Contact(holder.ID).Reads
	sleep(n.ctx, suspectAfter, nil)
	contact := n.channel.Contact(holder.ID)
	if holder.ID == n.self.ID || contact.Reads > before+1 {
		return nameTaken(p.Name, holder.RPC), nil
	}
	if holder.Incarnation != 0 || !contact.Gone && n.peers.silence(holder.ID) < fenceAfter {
		return "", fmt.Errorf("the member named %s is not yet known to be dead", p.Name)
	}
	return "", nil
}

// joinCommand records a process, fences any earlier one of that member, and gives it its name. A dead member that
// had the name keeps its Raft seat until the newcomer can take over its vote.
func joinCommand(roster *Roster, p profile) *fsm.Command {
	cmd := rosterCommand(fsm.Check{Key: changedRow, Revision: roster.revision})
	if known := roster.byID[p.ID]; known != nil {
		known.releaseName(cmd)
	}
	value, _ := json.Marshal(p) // plain fields always encode
	cmd.Put(profileRows+p.ID, value)
	cmd.Put(nameRows+p.Name, []byte(p.ID))
	endIncarnation(cmd, p.ID)
	return cmd
}

func (n *Node) changeRoster(ctx context.Context, cmd *fsm.Command) error {
	applied, err := n.commitAndAwait(ctx, cmd)
	if err == nil && !applied {
		return errRosterChanged
	}
	return err
}
