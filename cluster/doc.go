// Package cluster turns machines into one replicated store with a roster of who is alive.
//
// A [Node] finds its peers by gossip, forms or joins a Raft group, and commits commands from any member by way of the
// leader. While it runs it holds an incarnation: a log position that the leader fences when the node falls silent.
// Work that must have one owner is committed under [Member.Alive], so a node that was fenced can write nothing more.
// The package knows nothing of what is stored, beyond its own rows, whose keys start with [KeyPrefix].
//
// It is internal to Wardrik and may change in any release.
package cluster
