package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// worryingLag is more entries than a busy node that keeps up is ever behind.
const worryingLag = 5000

// diagnosis is the state of a cluster in words. Problems need someone to act; notes do not.
type diagnosis struct {
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

func newDiagnosis() diagnosis { return diagnosis{Problems: []string{}, Notes: []string{}} }

func (d *diagnosis) problem(format string, args ...any) {
	d.Problems = append(d.Problems, fmt.Sprintf(format, args...))
}

func (d *diagnosis) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d diagnosis) show(term console) {
	term.say("")
	if len(d.Problems) == 0 {
		term.say("All is well.")
	}
	for _, problem := range d.Problems {
		term.say("Problem: %s", problem)
	}
	for _, note := range d.Notes {
		term.say("Note: %s", note)
	}
}

func diagnose(cluster protocol.Nodes) diagnosis {
	d := newDiagnosis()
	for _, n := range cluster.Nodes {
		d.checkNode(n)
	}
	switch n := len(cluster.Nodes); {
	case cluster.FailuresTolerated > 0:
	case n < 3:
		d.note("A cluster of %s stops if one fails. It takes three to survive that.", count(n, "node"))
	default:
		d.problem("One more failure will stop the cluster.")
	}
	if !slices.ContainsFunc(cluster.Nodes, func(n protocol.Node) bool { return n.Status == "alive" }) {
		d.problem("No node takes agents. End a drain with `wardrikd node undrain`.")
	}
	if versions := groups(cluster.Nodes, func(n protocol.Node) string { return n.Version }); len(versions) > 1 {
		d.note("The nodes run different releases: %s.", strings.Join(versions, "; "))
	}
	if len(cluster.HeldBackBy) > 0 {
		d.note("The cluster stays at capability level %d, without the newer features, until you upgrade or remove %s.",
			cluster.Level, strings.Join(cluster.HeldBackBy, ", "))
	}
	for _, lacking := range cluster.MissingTools {
		d.problem("The turns of %s lack %s. Start its worker or server, or change its definition.",
			lacking.Agent, strings.Join(lacking.Patterns, ", "))
	}
	d.checkKeys(cluster)
	d.checkQuarantines(cluster)
	for _, agent := range cluster.Unattributed {
		d.note("The triggers of %s use the sign-ins of %s, but its definition records no author. "+
			"Read it, and have them or root define it again.", agent, agent.Owner())
	}
	return d
}

func (d *diagnosis) checkNode(n protocol.Node) {
	switch n.Status {
	case "dead":
		d.problem("%s is down. Start it or, if it is gone for good, run `wardrikd node remove %[1]s`.", n.Name)
		return
	case "suspect":
		d.problem("%s has stopped answering. Check its machine and the network to %s.", n.Name, n.RPC)
	case "draining":
		d.note("%s is draining, and takes no agents until it restarts or, if it was drained, until `wardrikd node undrain %[1]s`.", n.Name)
	}
	if n.Damaged {
		d.problem("%s has a damaged file, which its log names. It rebuilds itself once the others have a quorum without "+
			"it. If they never can, take a backup now, and restore it into empty directories.", n.Name)
	}
	if n.LowOnDisk {
		d.problem("%s has only %s of disk free, and refuses new work. Free some, or grow the disk.", n.Name, byteSize(n.FreeDisk))
	}
	if n.Lag > worryingLag {
		d.problem("%s is %d entries behind the leader. If that does not fall, check its disk and network.", n.Name, n.Lag)
	}
}

// checkKeys says how far a change of key has come.
func (d *diagnosis) checkKeys(cluster protocol.Nodes) {
	known := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n protocol.Node) bool { return len(n.KeyIDs) == 0 })
	first := groups(known, func(n protocol.Node) string { return n.KeyIDs[0] })
	spare := slices.ContainsFunc(known, func(n protocol.Node) bool { return len(n.KeyIDs) > 1 })
	switch left := cluster.SealedByOlderKey; {
	case len(first) > 1:
		d.note("The nodes seal with different keys: %s. Keep both in WARDRIK_KEY until all have the same one first.", strings.Join(first, "; "))
	case left > 0 && spare:
		d.note("The leader has yet to reseal %s with the first key. Keep the old key in WARDRIK_KEY until it has.", count(left, "secret"))
	case left > 0:
		d.problem("No node has the key that sealed %s. Put the old key back at the end of WARDRIK_KEY.", count(left, "secret"))
	case spare:
		d.note("Everything is sealed with the key %s, which every node has first. If that is the new key, the old one may leave WARDRIK_KEY.", known[0].KeyIDs[0])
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

func diagnoseOutage(views []nodeView) diagnosis {
	d := newDiagnosis()
	for _, view := range views {
		switch {
		case view.Readiness == nil:
			d.problem("%s does not answer: %s.", view.URL, view.Error)
		case view.Ready:
			d.problem("%s is ready now, but could not describe the cluster. Try again.", view.Name)
		default:
			d.problem("%s is not ready: %s.", view.Name, view.Reason)
		}
	}
	d.note("A cluster serves while more than half of its voters are in touch. Start those that are down, or mend the network between them.")
	// What a node has applied is no guide: an acknowledged write can be in its log and not applied yet.
	d.note("Only if most of them are lost for good, stop the survivors, and compare their logs with `wardrikd recover --dry-run`.")
	return d
}
