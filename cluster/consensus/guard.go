package consensus

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

// A guardedLog is the log as a running Raft sees it. Raft panics at some failures of its log, so at the first sign of
// damage the member is cut off instead: it applies, stores and sends nothing more, and cannot vote. What Raft is told
// after that reaches nobody.
type guardedLog struct {
	*Log
	cfg    *Config
	end    watched // the last entry that Raft has begun to store
	once   sync.Once
	damage atomic.Pointer[error]

	sendsAhead func(entries []*raft.Log) bool
}

// watch passes on an error. If it is damage, the member has been cut off by then.
func (l *guardedLog) watch(err error) error {
	if errors.Is(err, fsm.ErrDamaged) {
		l.once.Do(func() {
			l.damage.Store(&err)
			if l.cfg.OnDamage != nil {
				l.cfg.OnDamage(err)
			}
		})
	}
	return err
}

// unlessDamaged makes a call only while the log is sound.
func (l *guardedLog) unlessDamaged(call func() error) error {
	if damage := l.damage.Load(); damage != nil {
		return l.watch(*damage)
	}
	return l.watch(call())
}

func (l *guardedLog) GetLog(index uint64, into *raft.Log) error {
	err := l.unlessDamaged(func() error { return l.getExpected(index, into, l.cfg.Snapshots) })
	if errors.Is(err, fsm.ErrDamaged) {
		*into = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	return err
}

func (l *guardedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs refuses an entry that has changed since it was proposed. That is no damage here, and it is sent again.
func (l *guardedLog) StoreLogs(entries []*raft.Log) error {
	for _, entry := range entries {
		if entry.Type != raft.LogCommand || l.cfg.CheckEntry == nil {
			continue
		}
		if err := l.cfg.CheckEntry(entry.Data); err != nil {
			return fmt.Errorf("refuse entry %d: %w", entry.Index, err)
		}
	}
	if len(entries) > 0 {
		l.end.set(int64(entries[len(entries)-1].Index))
	}
	store := l.store.StoreLogs
	if l.sendsAhead(entries) {
		store = func(entries []*raft.Log) error { return l.storeAhead(entries, l.cfg.Logger) }
	}
	return l.unlessDamaged(func() error { return l.appendBy(store, entries) })
}

func (l *guardedLog) DeleteRange(from, to uint64) error {
	return l.unlessDamaged(func() error { return l.Log.DeleteRange(from, to) })
}

// Get and Set fail once the log is damaged, and Raft then grants no vote.
func (l *guardedLog) Get(key []byte) (value []byte, err error) {
	err = l.unlessDamaged(func() (err error) {
		value, err = l.Log.Get(key)
		return err
	})
	return value, err
}

func (l *guardedLog) Set(key, value []byte) error {
	return l.unlessDamaged(func() error { return l.Log.Set(key, value) })
}

func (l *guardedLog) SetUint64(key []byte, value uint64) error {
	err := l.unlessDamaged(func() error { return l.Log.SetUint64(key, value) })
	if errors.Is(err, fsm.ErrDamaged) {
		return nil
	}
	return err
}

// CutOff ends this member's part in Raft, because of damage that was found elsewhere.
func (g *Group) CutOff(damage error) { _ = g.log.watch(damage) }
