package consensus

import (
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

var quiet = slog.New(slog.DiscardHandler)

// heldSync is a file whose syncs wait to be let go.
type heldSync struct {
	vfs.File
	entered, released chan struct{}
	enter             sync.Once
}

func (h *heldSync) SyncData() error {
	h.enter.Do(func() { close(h.entered) })
	<-h.released
	return h.File.SyncData()
}

func holdSyncs(t *testing.T, s *store) (entered <-chan struct{}, release func()) {
	s.writing.Lock()
	defer s.writing.Unlock()
	held := &heldSync{File: s.journal.file, entered: make(chan struct{}), released: make(chan struct{})}
	s.journal.file, release = held, sync.OnceFunc(func() { close(held.released) })
	t.Cleanup(release)
	return held.entered, release
}

func electAmongThree(t *testing.T) (leader *Group, followers []*Group) {
	start := starter(t)
	for _, id := range []string{"a", "b", "c"} {
		g, _ := start(id, 1, 0, 2)
		followers = append(followers, g)
	}
	eventually(t, "a leader", func() bool {
		i := slices.IndexFunc(followers, func(g *Group) bool { return g.Barrier(0).Error() == nil })
		if i >= 0 {
			leader = followers[i]
			followers = slices.Delete(followers, i, i+1)
		}
		return i >= 0
	})
	return leader, followers
}

func TestAnEntryIsSentBeforeTheLeaderHasSyncedItAndCommittedOnlyAfter(t *testing.T) {
	leader, followers := electAmongThree(t)
	_, release := holdSyncs(t, leader.log.store)
	index := leader.LastIndex() + 1
	applied := leader.Apply([]byte("refund"), 0)
	for _, g := range followers {
		eventually(t, "the entry to reach a follower", func() bool { return g.LastIndex() >= index })
		id := raft.ServerID(g.cfg.ID)
		before := leader.transport.answers(id).heartbeats
		eventually(t, "its later answers", func() bool { return leader.transport.answers(id).heartbeats > before+1 })
	}
	if committed := leader.CommitIndex(); committed >= index {
		t.Errorf("entry %d is committed, and the leader has not synced entry %d", committed, index)
	}
	release()
	check(t, applied.Error())
}

func TestALoneVoterSyncsBeforeItCommits(t *testing.T) {
	leader, followers := electAmongThree(t)
	for _, g := range followers {
		check(t, leader.Demote(g.cfg.ID))
	}
	entered, release := holdSyncs(t, leader.log.store)
	before := leader.LastIndex()
	applied := leader.Apply([]byte("refund"), 0)
	<-entered
	if late := leader.log.syncing.Load(); late != nil && late.first > before {
		t.Error("it stored the entry ahead of its sync")
	}
	release()
	check(t, applied.Error())
}

func TestALeaderWhoseLateSyncHangsIsReplaced(t *testing.T) {
	leader, followers := electAmongThree(t)
	holdSyncs(t, leader.log.store)
	leader.Apply([]byte("refund"), 0)
	eventually(t, "another leader", func() bool {
		return slices.ContainsFunc(followers, func(g *Group) bool { return g.Barrier(0).Error() == nil })
	})
}

func TestALeaderWhoseLateSyncFailsIsReplacedAndFollowsOnceItsDiskWorks(t *testing.T) {
	leader, followers := electAmongThree(t)
	s := leader.log.store
	use := func(file vfs.File) {
		s.writing.Lock()
		defer s.writing.Unlock()
		s.journal.file = file
	}
	sound := s.journal.file
	use(unsyncable{sound})
	if leader.Apply([]byte("refund"), 0).Error() == nil {
		t.Fatal("it committed an entry that it could not sync")
	}
	eventually(t, "another leader", func() bool {
		return slices.ContainsFunc(followers, func(g *Group) bool { return g.Barrier(0).Error() == nil })
	})
	use(sound)
	eventually(t, "the old leader to follow", func() bool {
		return !leader.log.Stalled() && leader.LastIndex() == followers[0].LastIndex()
	})
}

// failsOnce is a file whose first sync fails.
type failsOnce struct {
	vfs.File
	failed bool
}

func (f *failsOnce) SyncData() error {
	if f.failed {
		return f.File.SyncData()
	}
	f.failed = true
	return errors.New("the disk failed")
}

func TestEntriesWhoseLateSyncFailedAreStoredAgainBeforeTheyCount(t *testing.T) {
	fs, path := vfs.NewCrashableMem(), filepath.Join(t.TempDir(), "raft.db")
	makeDurable(t, fs, filepath.Dir(path))
	s, err := openStore(fs, path)
	check(t, err)
	check(t, s.Protect())
	s.journal.file = &failsOnce{File: s.journal.file}
	check(t, s.storeAhead([]*raft.Log{{Index: 1, Term: 1}}, quiet))
	check(t, s.awaitSynced(1))
	if last, err := s.bolt.LastIndex(); last != 1 {
		t.Errorf("Bolt ends at %d, %v", last, err)
	}

	s.journal.file = unsyncable{s.journal.file}
	check(t, s.storeAhead([]*raft.Log{{Index: 2, Term: 1}}, quiet))
	check(t, s.awaitSynced(1))
	if s.awaitSynced(2) == nil || s.storeAhead([]*raft.Log{{Index: 3, Term: 1}}, quiet) == nil {
		t.Error("the log goes on, and nothing can be synced")
	}
	check(t, s.Close())
}

func TestALogIsNotProtectedOverEntriesThatItCouldNotSync(t *testing.T) {
	log, _ := disk(t, 1, 0, 1)
	sound := log.journal.file
	log.journal.file = unsyncable{sound}
	check(t, log.storeAhead([]*raft.Log{{Index: 2, Term: 1}}, quiet))
	if log.awaitSynced(2) == nil {
		t.Fatal("the sync did not fail")
	}
	log.journal.file = sound
	check(t, log.Protect())
	if log.Stalled() {
		t.Error("the mark vouches for an entry that was not stored again")
	}
}
