package scheduler

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/backup"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	sweepInterval = time.Second
	// These bound how many forgotten agents, and conversations of theirs, one command removes.
	sweepAgents        = 64
	sweepConversations = 512
)

// sweepEvents removes the events that are older than Settings keeps them.
func (s *Scheduler) sweepEvents(tx *rows.Tx) (more bool) {
	return eventlog.Sweep(tx, wall.Now().Add(-settings.Retention(s.settings.Read(&tx.Reader).Settings)))
}

// sweepUsage removes the counters that no report or budget reads any more.
func sweepUsage(tx *rows.Tx) (more bool) {
	tx.SweepUsage(wall.Now())
	return false
}

// sweepForgotten removes the rows of agents that have been forgotten.
func sweepForgotten(tx *rows.Tx) (more bool) {
	agents, conversations := 0, 0
	tx.Scan(fsm.Prefix(rows.Forgotten), func(key string, _ fsm.Row) bool {
		agent := rows.ParseConversation(key[len(rows.Forgotten):]).Agent
		conversations += tx.SendFarewells(agent, wall.Now(), sweepConversations-conversations)
		more = conversations == sweepConversations
		if more {
			return false
		}
		// Only a head says where its conversation stands in the indexes, so those rows go with it.
		tx.Heads(agent, fsm.Prefix(agent.Heads()), func(c rows.Conversation, head rows.Head) bool {
			tx.Unindex(c, head)
			tx.Release(c, head.Reserved)
			tx.Delete(c.Head())
			conversations++
			more = conversations == sweepConversations
			return !more
		})
		if !more {
			tx.DeletePrefix(agent.Prefix())
			deleteFaults(tx, agent)
			tx.Delete(key)
			agents++
			more = agents == sweepAgents
		}
		return !more
	})
	return more
}

// deleteFaults looks first, because few agents have any, and each deleted range slows the store's reads.
func deleteFaults(tx *rows.Tx, agent rows.Agent) {
	tx.Scan(fsm.Prefix(agent.Faults()), func(string, fsm.Row) bool {
		tx.DeletePrefix(agent.Faults())
		return false
	})
}

// sweepStaged removes the packs of a restore whose node has died.
func (s *Scheduler) sweepStaged(tx *rows.Tx) (more bool) {
	var progress time.Time
	revision := tx.Load(rows.RestoreProgress, &progress)
	if revision != 0 && s.store.Now().Sub(progress) > backup.StagedLife {
		tx.DeletePrefix(rows.Restoring)
	}
	return false
}
