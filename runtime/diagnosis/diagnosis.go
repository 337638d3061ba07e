// Package diagnosis says what is wrong with a cluster, for `wardrikd status` and the dashboard.
//
// It is internal to Wardrik and may change in any release.
package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/words"
)

// worryingLag is more entries than a busy node that keeps up is ever behind.
const worryingLag = 5000

// Report is the state of a cluster in words. Problems need someone to act; notes do not.
type Report struct {
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// New returns a Report with nothing in it.
func New() Report { return Report{Problems: []string{}, Notes: []string{}} }

// Problemf adds a problem.
func (d *Report) Problemf(format string, args ...any) {
	d.Problems = append(d.Problems, fmt.Sprintf(format, args...))
}

// Notef adds a note.
func (d *Report) Notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Of examines a cluster that serves.
func Of(cluster protocol.Nodes) Report {
	d := New()
	for _, n := range cluster.Nodes {
		d.checkNode(n)
	}
	switch n := len(cluster.Nodes); {
	case cluster.FailuresTolerated > 0:
	case n < 3:
		d.Notef("A cluster of %s stops if one fails. It takes three to survive that.", words.Count(n, "node"))
	case slices.ContainsFunc(cluster.Nodes, isRebuilding):
		d.Problemf("One more failure will stop the cluster until the rebuild has ended. Restart nothing meanwhile.")
	default:
		d.Problemf("One more failure will stop the cluster.")
	}
	if !slices.ContainsFunc(cluster.Nodes, func(n protocol.Node) bool { return n.Status == "alive" }) {
		d.Problemf("No node takes agents. End a drain with `wardrikd node undrain`.")
	}
	if versions := groups(cluster.Nodes, func(n protocol.Node) string { return n.Version }); len(versions) > 1 {
		d.Notef("The nodes run different releases: %s.", strings.Join(versions, "; "))
	}
	if len(cluster.HeldBackBy) > 0 {
		d.Notef("The cluster stays at capability level %d, without the newer features, until you upgrade or remove %s.",
			cluster.Level, strings.Join(cluster.HeldBackBy, ", "))
	}
	for _, lacking := range cluster.MissingTools {
		d.Problemf("The turns of %s lack %s. Start its worker or server, or change its definition.",
			lacking.Agent, strings.Join(lacking.Patterns, ", "))
	}
	d.checkKeys(cluster)
	d.checkQuarantines(cluster)
	for _, problem := range cluster.ChannelProblems {
		d.Problemf("The channel %s.", problem)
	}
	for _, agent := range cluster.Unattributed {
		d.Notef("The triggers of %s use the sign-ins of %s, but its definition records no author. "+
			"Read it, and have them or root define it again.", agent, agent.Owner())
	}
	return d
}

// isRebuilding reports whether a node has given up its vote for damage, and is in touch.
func isRebuilding(n protocol.Node) bool {
	return n.Damaged && n.Role == "nonvoter" && n.Status != "dead"
}

func (d *Report) checkNode(n protocol.Node) {
	if isRebuilding(n) && !n.LowOnDisk { // it is neither ready nor up to date, and that needs nobody
		d.Notef("%s found a damaged file, which its log names, and is rebuilding itself from the others.", n.Name)
		return
	}
	switch n.Status {
	case "dead":
		d.Problemf("%s is down. Start it or, if it is gone for good, run `wardrikd node remove %[1]s`.", n.Name)
		return
	case "suspect":
		d.Problemf("%s has stopped answering. Check its machine and the network to %s.", n.Name, n.RPC)
	case "draining":
		d.Notef("%s is draining, and takes no agents until it restarts or, if it was drained, until `wardrikd node undrain %[1]s`.", n.Name)
	}
	if n.Damaged {
		d.Problemf("%s has a damaged file, which its log names. It rebuilds itself once the others have a quorum without "+
			"it. If they never can, take a backup now, and restore it into empty directories.", n.Name)
	}
	if n.LowOnDisk {
		d.Problemf("%s has only %s of disk free, and refuses new work. Free some, or grow the disk.", n.Name, words.Bytes(n.FreeDisk))
	}
	if n.Lag > worryingLag {
		d.Problemf("%s is %d entries behind the leader. If that does not fall, check its disk and network.", n.Name, n.Lag)
	}
}

// checkKeys says how far a change of key has come.
func (d *Report) checkKeys(cluster protocol.Nodes) {
	known := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n protocol.Node) bool { return len(n.KeyIDs) == 0 })
	first := groups(known, func(n protocol.Node) string { return n.KeyIDs[0] })
	spare := slices.ContainsFunc(known, func(n protocol.Node) bool { return len(n.KeyIDs) > 1 })
	switch left := cluster.SealedByOlderKey; {
	case len(first) > 1:
		d.Notef("The nodes seal with different keys: %s. Keep both in WARDRIK_KEY until all have the same one first.", strings.Join(first, "; "))
	case left > 0 && spare:
		d.Notef("The leader has yet to reseal %s with the first key. Keep the old key in WARDRIK_KEY until it has.", words.Count(left, "secret"))
	case left > 0:
		d.Problemf("No node has the key that sealed %s. Put the old key back at the end of WARDRIK_KEY.", words.Count(left, "secret"))
	case spare:
		d.Notef("Everything is sealed with the key %s, which every node has first. If that is the new key, the old one may leave WARDRIK_KEY.", known[0].KeyIDs[0])
	}
}

// groups lists each value of a property, as in "v1.0.0 on a, b".
func groups(nodes []protocol.Node, property func(protocol.Node) string) (described []string) {
	names := map[string][]string{}
	for _, n := range nodes {
		if value := property(n); value != "" {
			names[value] = append(names[value], n.Name)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(names)) {
		described = append(described, value+" on "+strings.Join(names[value], ", "))
	}
	return described
}

// checkQuarantines names the conversations that no node could run.
func (d *Report) checkQuarantines(cluster protocol.Nodes) {
	for _, q := range cluster.Quarantines {
		what := q.Agent.ID
		if q.Conversation != "" {
			what = fmt.Sprintf("The conversation %q of %s", q.Conversation, q.Agent.ID)
		}
		d.Problemf("%s is quarantined, because %s. The log of %s has the details. Cancel it to have it tried again, "+
			"clear it, or forget the agent.", what, q.Cause, q.Node)
	}
	if unnamed := cluster.Quarantined - len(cluster.Quarantines); unnamed > 0 {
		d.Problemf("Quarantined, and not named here: %s.", words.Count(unnamed, "conversation"))
	}
}
