package cluster_test

import (
	"context"
	"testing"
)

func TestAFollowerReadsItsOwnCommitWithNoFurtherEntry(t *testing.T) {
	c := start(t, 3, options{})
	follower := c.Follower()
	const commits = 40
	first := put(t, follower, "k", "v").Position
	last := first
	for range commits {
		last = put(t, follower, "k", "v").Position
		must(t, func(ctx context.Context) error { return follower.Await(ctx, last) })
	}
	// A barrier for each would make twice as many. The cluster may add a few of its own.
	if entries := last.Index() - first.Index(); entries > commits*3/2 {
		t.Errorf("%d commits took %d entries", commits, entries)
	}
}
