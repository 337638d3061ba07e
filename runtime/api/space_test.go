//go:build unix

package api_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// diskUsed counts blocks, and those of a file with several links once.
func diskUsed(n *clustertest.Node) (bytes int64) {
	seen := map[uint64]bool{}
	_ = filepath.Walk(n.Config.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil { // the file has just gone
			return nil
		}
		if stat := info.Sys().(*syscall.Stat_t); !seen[stat.Ino] {
			seen[stat.Ino] = true
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}

func TestForgettingFreesDisk(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 1, runtimetest.Options{})
	ctx, n := c.Context(), c.Nodes[0]
	const agents = 8
	id := func(i int) protocol.AgentID { return protocol.AgentID(fmt.Sprint("acme/a", i)) }
	for i := range agents {
		must.Get(c.Root(n).Define(ctx, id(i), protocol.Definition{Model: "test:echo"}))(t)
		var text strings.Builder
		for text.Len() < 512<<10 {
			text.WriteString(rand.Text())
		}
		request := protocol.ReplyRequest{Ask: protocol.Ask{Content: text.String()}}
		must.Get(c.Root(n).Reply(ctx, protocol.Target{Agent: id(i)}, request))(t)
	}
	c.Stop(n) // which writes the tables
	c.Run(n)
	c.WaitReady()
	full := diskUsed(n)
	for i := range agents {
		if err := c.Root(n).Forget(ctx, id(i)); err != nil {
			t.Fatal(err)
		}
	}
	clustertest.Eventually(t, "three quarters to come back", func() bool { return diskUsed(n) < full/4 })
	t.Logf("from %d to %d bytes", full, diskUsed(n))
}
