package rows

import (
	"cmp"
	"time"
)

const (
	// Origin holds a Lineage, once the state has been restored or recovered.
	Origin = "O"
	// Workers starts the offers of workers, which belong to their sockets.
	Workers = "w"

	// Restoring starts the rows of the restore under way. The row of that very key is written as the restore
	// begins, so its revision names the restore.
	Restoring = "R"
	// RestoreProgress holds the time at which the restore last staged something.
	RestoreProgress = Restoring + "t"
	// Staged starts the packs of rows that will replace the state, in order.
	Staged = Restoring + "p"
)

// StagedPack holds one of the packs.
func StagedPack(n uint64) string { return Staged + number(n) }

// Lineage is where the state came from. It changes only as an era begins, which fences every incarnation.
type Lineage struct {
	// Cluster is the ID of the first cluster that held the state. Events name it as their source.
	Cluster string `json:"cluster"`
	// Rewound is when the state was last restored or recovered. Another cluster may have acted on whatever is older.
	Rewound time.Time `json:"rewound"`
}

// Lineage is zero for a state that has always lived in this cluster.
func (r *Reader) Lineage() (lineage Lineage) {
	r.Load(Origin, &lineage)
	return lineage
}

// Source is the cluster that events name, given the ID of this one. It stays the same through restores and recoveries.
func (r *Reader) Source(own string) string { return cmp.Or(r.Lineage().Cluster, own) }
