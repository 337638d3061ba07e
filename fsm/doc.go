// Package fsm holds the replicated state: ordered rows on Pebble, changed only by commands from the Raft log.
//
// A [Command] is a list of checks on rows' revisions, then a list of writes. Every replica judges it alike, applies
// it whole or not at all, and applies it once however often it is sent. The package knows nothing of what rows mean,
// and has no network.
//
// Pebble's write-ahead log is off, because the Raft log is the write-ahead log. Each batch of writes carries the
// position that it reaches, so a crash takes the store back to some earlier position, and Raft's replay carries it
// forward again. A snapshot makes the store durable before Raft may cut its log.
//
// A data directory holds:
//
//	LOCK                  held while the store is open
//	marker.format.*       the version of this layout
//	marker.state.*        the name of the current database
//	state-*/              the database; a restore builds the next one beside it
//	snapshots/ID/         meta.json, and a checkpoint of hard links in files/
//
// This package is internal to Wardrik and may change in any release.
package fsm
