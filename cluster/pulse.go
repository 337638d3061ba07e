package cluster

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
)

const diskInterval = time.Second

// A pulse is the state that a node sends each peer ten times a second. A later release may append to it.
type pulse struct {
	applied   fsm.Position
	freeDisk  uint64
	load      uint64
	inTouch   bool
	lowOnDisk bool
	damaged   bool
}

const (
	pulseInTouch = 1 << iota
	pulseLowOnDisk
	pulseDamaged
)

func (n *Node) pulse() pulse {
	free := n.freeDisk.Load()
	return pulse{
		applied: n.store.Applied(), freeDisk: free, inTouch: n.InTouch(), lowOnDisk: free < n.cfg.Tuning.MinFreeDisk,
		damaged: n.Damage() != "", load: n.ownLoad(),
	}
}

func (p pulse) encode() []byte {
	var flags byte
	if p.inTouch {
		flags |= pulseInTouch
	}
	if p.lowOnDisk {
		flags |= pulseLowOnDisk
	}
	if p.damaged {
		flags |= pulseDamaged
	}
	b := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{flags}, uint64(p.applied)), p.freeDisk)
	return binary.AppendUvarint(b, p.load)
}

func decodePulse(b []byte) pulse {
	if len(b) < 17 {
		return pulse{}
	}
	load, _ := binary.Uvarint(b[17:]) // the first release sends none
	return pulse{
		inTouch: b[0]&pulseInTouch != 0, lowOnDisk: b[0]&pulseLowOnDisk != 0, damaged: b[0]&pulseDamaged != 0,
		applied: fsm.Position(binary.BigEndian.Uint64(b[1:])), freeDisk: binary.BigEndian.Uint64(b[9:]), load: load,
	}
}

// LowOnDisk reports whether this node or the leader has so little free space that new work should be refused.
// Commits still go through, so that work can finish and rows can be deleted.
func (n *Node) LowOnDisk() bool {
	return n.freeDisk.Load() < n.cfg.Tuning.MinFreeDisk || n.peers.state(n.term.Load().leader).pulse.lowOnDisk
}

func (n *Node) watchDisk() {
	for sleep(n.ctx, beat.Next(diskInterval), nil) {
		n.measureDisk()
	}
}

func (n *Node) measureDisk() {
	// a file system that will not say is not taken for full
	free, mark := uint64(math.MaxInt64), n.cfg.Tuning.MinFreeDisk
	if usage, err := vfs.Default.GetDiskUsage(n.cfg.Dir); err == nil {
		free = max(usage.AvailBytes, 1)
	}
	if was := n.freeDisk.Swap(free); free < mark && (was == 0 || was >= mark) {
		n.log.Warn("the disk is nearly full: new work is refused until space is freed", "dir", n.cfg.Dir,
			"free_bytes", free)
	}
}
