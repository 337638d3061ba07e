package wardrik

import "github.com/wardrikd/wardrik/cluster"

// ErrRebuild is in the chain of [Node.Err] when the node stopped because it found
// its disk damaged. [Open] it again, and it rebuilds itself from the other nodes.
var ErrRebuild = cluster.ErrRebuild
