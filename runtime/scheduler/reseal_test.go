package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestTheLeaderResealsEverySealedRow(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 1, runtimetest.Options{})
	ctx, n := c.Context(), c.Nodes[0]
	old, next := keyring.Generate(), keyring.Generate()
	restart := func(keys ...string) *vault.Vault {
		c.Stop(n)
		n.Config.Keys = must.Get(keyring.Parse(strings.Join(keys, ",")))(t)
		c.Run(n)
		c.WaitReady()
		return vault.New(n.Config.Keys)
	}
	c.Wipe(n)
	sealer := restart(old)

	// More than one command's worth, under each prefix.
	const each = 300
	tx := rows.NewTx(n.Store(), n.Store().NewID())
	tx.Save(rows.BackupHolds, n.Store().Now().AddDate(1, 0, 0)) // or pointers of no blob would be swept
	for _, prefix := range rows.SealedPrefixes() {
		for i := range each {
			key := fmt.Sprint(prefix, "owner\x00", i)
			tx.PutSealed(sealer, key, []byte(key))
		}
	}
	runtimetest.Equal(t, "the outcome", must.Get(n.Commit(ctx, &tx.Command))(t).Outcome, fsm.Applied)
	tx.PutSealed(sealer, rows.Settings, nil)
	runtimetest.Equal(t, "sealing where no rotation looks fails", tx.Err() != nil, true)

	restart(next, old)
	clustertest.Eventually(t, "nothing is left to reseal", func() bool {
		return must.Get(c.Root(n).Nodes(ctx))(t).SealedByOlderKey == 0
	})
	sealer = restart(next)
	opened := 0
	for _, prefix := range rows.SealedPrefixes() {
		runtimetest.Equal(t, "the scan", n.Store().Scan(fsm.Prefix(prefix), func(key string, row fsm.Row) bool {
			runtimetest.Equal(t, "the value", string(must.Get(sealer.Open(key, row.Value))(t)), key)
			opened++
			return true
		}), nil)
	}
	runtimetest.Equal(t, "the rows that open", opened, each*len(rows.SealedPrefixes()))
}
