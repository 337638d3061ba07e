package check

import (
	"slices"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
)

// logs: each counts from 1 with no gap or repeat, and is the same on every node.
func logs(h *history.History, fail report) {
	for _, agent := range h.Agents {
		digests := make([]uint64, len(agent.Log))
		for i, e := range agent.Log {
			digests[i] = e.Digest
		}
		for i, e := range agent.Log {
			if e.Sequence != i+1 {
				fail("event %d of %s has the sequence %d", i+1, agent.ID, e.Sequence)
				break
			}
		}
		for node, held := range agent.Copies {
			if !slices.Equal(held, digests) {
				fail("%s has another log of %s: %d events, against %d", node, agent.ID, len(held), len(digests))
			}
		}
	}
}

// replicas: all were hashed at one index, and have one hash.
func replicas(h *history.History, fail report) {
	if len(h.Replicas) < 2 {
		fail("%d were hashed, so none were compared", len(h.Replicas))
	}
	for _, r := range h.Replicas {
		if first := h.Replicas[0]; r.Index != first.Index || r.Hash != first.Hash {
			fail("%s has %.12s at index %d, and %s has %.12s at %d",
				first.Node, first.Hash, first.Index, r.Node, r.Hash, r.Index)
		}
	}
}

// readers: each got every stored event once and in order, and deltas that join to each whole answer.
func readers(h *history.History, fail report) {
	stored := map[string][]history.Event{}
	for _, agent := range h.Agents {
		stored[agent.ID] = agent.Log
	}
	for _, stream := range h.Streams {
		got, whole := follow(stream, stored, fail)
		for agent, log := range stored {
			if whole && (stream.Agent == "" || stream.Agent == agent) && got[agent] < len(log) {
				fail("the reader of %q got %d of the %d events of %s", stream.Agent, got[agent], len(log), agent)
			}
		}
	}
}

// follow counts each agent's events in a stream, up to its first fault.
func follow(stream history.Stream, stored map[string][]history.Event, fail report) (got map[string]int, whole bool) {
	got = map[string]int{}
	for _, seen := range stream.Events {
		log, i := stored[seen.Agent], got[seen.Agent]
		switch {
		case seen.Sequence != i+1:
			fail("the reader of %q got event %d of %s after event %d", stream.Agent, seen.Sequence, seen.Agent, i)
		case i >= len(log) || seen.Digest != log[i].Digest:
			fail("the reader of %q got an event %d of %s that is not in its log",
				stream.Agent, seen.Sequence, seen.Agent)
		case seen.Deltas != nil && log[i].Status == "ok" && *seen.Deltas != log[i].Text:
			fail("the reader of %q got the deltas %q for event %d, which says %q",
				stream.Agent, *seen.Deltas, seen.Sequence, log[i].Text)
		default:
			got[seen.Agent]++
			continue
		}
		return got, false
	}
	return got, true
}
