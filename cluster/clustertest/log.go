package clustertest

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/fsm"
)

// ReadLog returns each entry of commands in a stopped node's Raft log, without its compression.
func ReadLog(t testing.TB, dir string) (bodies [][]byte) {
	t.Helper()
	log, err := consensus.OpenLog(filepath.Join(dir, "raft.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	err = errors.Join(firstErr, lastErr)
	for index := max(first, 1); index <= last && err == nil; index++ {
		var entry raft.Log
		err = log.GetLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand {
			var body []byte
			_, body, err = fsm.UnpackEntry(entry.Data)
			bodies = append(bodies, body)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return bodies
}
