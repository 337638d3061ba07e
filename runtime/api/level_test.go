package api_test

import (
	"bytes"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestNewFieldsAreStoredOnlyFromTheirLevel(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})
	stored := func(field string) (found bool) {
		node := c.Nodes[0]
		runtimetest.Equal(t, "the error", nil, node.Barrier(c.Context()))
		runtimetest.Equal(t, "the error", nil, node.Store().Scan(fsm.Range{}, func(_ string, row fsm.Row) bool {
			found = bytes.Contains(row.Value, []byte(`"`+field+`"`))
			return !found
		}))
		return found
	}
	converse := func(want bool) {
		k := newTalk(t, c, "")
		k.reply("", "hello")
		k.begin("")
		runtimetest.Equal(t, "the error", nil, k.root.Cancel(k.ctx, k.target, false))
		k.await(protocol.Idle)
		for _, field := range []string{"finish_reason", "estimated"} {
			runtimetest.Equal(t, field+" is stored", stored(field), want)
		}
	}
	converse(false)
	c.Upgrade()
	converse(true)
}

func TestRestoreNeedsTheBackupsLevelAndKeepsTheClusters(t *testing.T) {
	t.Parallel()
	older := runtimetest.Start(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})
	newer := runtimetest.Start(t, 1, runtimetest.Options{
		Cluster: func(cfg *cluster.Config) { cfg.Keys = older.Keys },
		Runtime: func(cfg *runtime.Config) { cfg.Keys = older.Keys },
	})
	restore := func(from, into *runtimetest.Cluster) error {
		var backup bytes.Buffer
		runtimetest.Equal(t, "the error", nil, from.Root(from.Nodes[0]).Backup(from.Context(), &backup))
		return into.Root(into.Nodes[0]).Restore(into.Context(), &backup)
	}
	runtimetest.Refused(t, restore(newer, older), protocol.UpgradeNeeded, "this backup", "nodes: a")
	runtimetest.Equal(t, "the error", nil, restore(older, newer))
	nodes, err := newer.Root(newer.Nodes[0]).Nodes(newer.Context())
	runtimetest.Equal(t, "the error", nil, err)
	runtimetest.Equal(t, "the level after a restore", nodes.Level, int(capability.Newest))
}
