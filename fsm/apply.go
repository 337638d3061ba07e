package fsm

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

var _ raft.BatchingFSM = (*Store)(nil)

// Apply is [Store.ApplyBatch] for one entry.
func (s *Store) Apply(log *raft.Log) any { return s.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch applies committed entries atomically, and answers each with an *[EntryResult]. A store that is closed
// or has failed applies nothing, and answers each with an error.
func (s *Store) ApplyBatch(logs []*raft.Log) []any {
	answers := make([]any, 0, len(logs))
	for start, i := 0, 0; i < len(logs); i++ {
		// A batch ends where a hash is asked for, so that each replica can show the state as it is there.
		wantsHash := asksForHash(logs[i])
		if !wantsHash && i < len(logs)-1 {
			continue
		}
		results, err := s.apply(logs[start : i+1])
		for j := range i + 1 - start {
			if err != nil {
				answers = append(answers, err)
			} else {
				answers = append(answers, &results[j])
			}
		}
		if wantsHash && err == nil {
			s.offerView(logs[i].Index)
		}
		start = i + 1
	}
	return answers
}

func (s *Store) apply(logs []*raft.Log) ([]EntryResult, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	db, err := s.acquireHealthy()
	if err != nil {
		return nil, err
	}
	defer db.release()

	a := db.applier
	a.begin(db.NewIndexedBatch())
	defer a.end()
	results := make([]EntryResult, len(logs))
	for i, log := range logs {
		results[i].Results, err = a.applyEntry(log)
		if err != nil {
			return nil, s.fail(fmt.Errorf("apply log entry %d: %w", log.Index, s.blameDatabase(err)))
		}
		results[i].LastWrite, results[i].Index, results[i].Term = a.lastWrite, log.Index, log.Term
	}
	if a.applied == s.Applied() {
		return results, nil
	}
	if err := a.commit(); err != nil {
		return nil, s.fail(fmt.Errorf("write state: %w", err))
	}
	if a.successor != nil {
		if err := s.adoptDatabase(a); err != nil {
			return nil, s.fail(err)
		}
		return results, nil
	}
	s.publish(a.progress)
	s.watches.notify(&a.changes)
	return results, nil
}

// applier turns entries into one indexed batch, so that each command reads the writes of those before it. It uses
// no clock and no randomness. Its buffers are reused from batch to batch.
type applier struct {
	progress
	store     *Store
	batch     *pebble.Batch
	successor *database // the one that batch is for, once a command has replaced the state
	changes   changes
	cache     *rowCache
	recent    recentIDs
	commands  []command
	unpacked  []byte // the batch's entries, which changes points into
	key       []byte
	value     []byte
}

func newApplier(store *Store, db pebble.Reader) (*applier, error) {
	p, err := readProgress(db)
	if err != nil {
		return nil, err
	}
	recent, err := loadRecentIDs(db)
	return &applier{progress: p, store: store, cache: newRowCache(), recent: recent}, err
}

func (a *applier) begin(batch *pebble.Batch) { a.batch = batch }

func (a *applier) commit() error {
	a.value = a.appendTo(a.value[:0])
	if err := a.batch.Set([]byte(progressKey), a.value, nil); err != nil {
		return err
	}
	return a.batch.Commit(pebble.NoSync)
}

// end lets go of the batch and of the entries' memory.
func (a *applier) end() {
	a.batch.Close()
	if a.successor != nil {
		a.successor.abandon()
	}
	a.batch, a.successor = nil, nil
	a.changes.reset()
	clear(a.commands[:cap(a.commands)])
	a.unpacked = a.unpacked[:0]
}

// reusedBytes is room for the entries of most batches.
const reusedBytes = 256 << 10

// room returns memory for an entry, which lasts until the batch ends.
func (a *applier) room(size int) []byte {
	start := len(a.unpacked)
	if start+size > reusedBytes {
		return make([]byte, size)
	}
	a.unpacked = slices.Grow(a.unpacked, size)[:start+size]
	return a.unpacked[start : start+size : start+size]
}

func (a *applier) applyEntry(log *raft.Log) ([]Result, error) {
	if log.Index > maxIndex {
		return nil, fmt.Errorf("the index is beyond the last of an era, %d", maxIndex)
	}
	end := position(a.era, log.Index, lastSlot)
	if end <= a.applied {
		return nil, nil
	}
	a.applied = end
	if log.Type != raft.LogCommand {
		return nil, nil
	}
	e, err := decodeEntry(log.Data, a.commands, a.room)
	if err != nil {
		return nil, err
	}
	a.commands = e.commands
	a.logTime = max(a.logTime, min(e.stamp, maxIDTime))
	results := make([]Result, len(e.commands))
	for slot := range e.commands {
		results[slot], err = a.applyCommand(&e.commands[slot], position(a.era, log.Index, slot))
		if err != nil {
			return nil, err
		}
	}
	a.applied = position(a.era, log.Index, lastSlot) // a command may have begun an era
	return results, a.sweepResults()
}

func (a *applier) applyCommand(c *command, at Position) (Result, error) {
	sum := digestOf(c)
	if earlier, err := a.recall(c.id, sum); err != nil || earlier.Outcome != 0 {
		return earlier, err
	}
	if a.hasExpired(c) {
		return Result{Outcome: Expired, Position: at}, nil
	}
	result, err := a.runChecks(c, at)
	if err != nil || !c.hasWrites() {
		return result, err
	}
	if result.Outcome == Applied {
		result, err = a.enterEra(c, result)
		if err != nil {
			return Result{}, err
		}
	}
	if result.Outcome == Applied {
		for w := range c.eachWrite() {
			if err := a.write(w, result.Position); err != nil {
				return Result{}, err
			}
		}
		a.lastWrite = result.Position
	}
	return result, a.remember(c.id, sum, result)
}

func (a *applier) runChecks(c *command, at Position) (Result, error) {
	index := 0
	for key, want := range c.eachCheck() {
		if got, err := a.revision(key); err != nil || got != want {
			return Result{Outcome: Refused, Position: at, FailedCheck: index}, err
		}
		index++
	}
	return Result{Outcome: Applied, Position: at}, nil
}
