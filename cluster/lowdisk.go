package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
)

// handOverPause separates the attempts of a leader that is low on disk, since writes wait while one lasts.
const handOverPause = 10 * time.Second

func (n *Node) ownDiskIsLow() bool { return n.freeDisk.Load() < n.cfg.Tuning.MinFreeDisk }

// hasRoom reports whether another member is following the log, with disk to spare.
func (n *Node) hasRoom(id string) bool {
	state := n.peers.state(id)
	return n.connected(id) && state.silence < suspectAfter && state.pulse.inTouch && !state.pulse.lowOnDisk
}

// othersTakeWork reports whether clients would do better at another node than at this one, whose disk is low. If none
// would, the node stays ready, so that a load balancer still lets through the deletes that make room.
func (n *Node) othersTakeWork() bool {
	return n.ownDiskIsLow() && slices.ContainsFunc(n.knownPeers(), n.hasRoom)
}

// yieldWhenLow passes on the lead while the disk is low, if a quorum has room without this node.
func (n *Node) yieldWhenLow() {
	mayBeWedged := false
	for pause := diskInterval; sleep(n.serving, pause, nil); {
		pause = beat.Next(diskInterval)
		if mayBeWedged && n.IsLeader() {
			mayBeWedged = !n.checkNotWedged()
		}
		if !n.ownDiskIsLow() || !n.IsLeader() {
			continue
		}
		if heir := n.heirWithRoom(); heir != "" {
			n.log.Warn("handing over the lead, because the disk is nearly full", "to", n.nameOf(heir))
			if err := n.raft.HandOver(heir); err != nil {
				n.log.Warn("could not hand over the lead", "error", err)
				mayBeWedged = true
			}
			pause = handOverPause
		}
	}
}

// checkNotWedged reports whether this leader can commit. After a failed transfer, Raft may refuse every entry until
// the process ends (hashicorp/raft#696), so the node then stops and lets another lead.
func (n *Node) checkNotWedged() bool {
	_, err := n.appendEntry(nil)
	if errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		n.fail(errors.New("this node is stuck handing over the lead: start it again"))
	}
	return err == nil
}

// heirWithRoom returns the voter with room that is furthest along, or "" if such voters are no quorum.
func (n *Node) heirWithRoom() (heir string) {
	var furthest fsm.Position
	voters, withRoom := 0, 0
	for id, votes := range n.raft.Seats() {
		if !votes {
			continue
		}
		voters++
		if id != n.self.ID && n.hasRoom(id) {
			withRoom++
			if applied := n.peers.state(id).pulse.applied; applied >= furthest {
				heir, furthest = id, applied
			}
		}
	}
	if withRoom <= voters/2 {
		return ""
	}
	return heir
}
