package fsm

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const (
	snapshotsDir  = "snapshots"
	metaFile      = "meta.json"
	checkpointDir = "files"
	tempSuffix    = ".tmp"
)

// Snapshots returns the snapshot store that Raft must be given together with this FSM.
func (s *Store) Snapshots() raft.SnapshotStore { return s.snapshots }

// snapshotMeta is the contents of meta.json.
type snapshotMeta struct {
	Version int `json:"version"`
	// Position is one that the checkpoint has reached. Raft's index may be greater, by entries that the store never
	// sees, or less, by entries applied while the snapshot was being taken.
	Position Position          `json:"position"`
	Raft     raft.SnapshotMeta `json:"raft"`
	Checksum uint32            `json:"checksum,omitempty"` // the first release neither writes it nor minds it
}

// snapshotStore keeps snapshots as checkpoints, whether they were taken here or received. IDs sort by Raft index.
type snapshotStore struct {
	store     *Store
	dir       directory
	committed atomic.Uint64

	mu     sync.Mutex
	kept   map[string]*keptSnapshot
	newest string // the greatest ID, where Raft starts from
	latest string // the ID committed last, which Raft may be about to open
}

type keptSnapshot struct {
	snapshotMeta
	readers int
}

// loadSnapshots keeps the newest snapshot, and removes the rest and whatever a crash left unfinished.
func (s *Store) loadSnapshots() error {
	ss := &snapshotStore{store: s, dir: s.dir.sub(snapshotsDir), kept: map[string]*keptSnapshot{}}
	s.snapshots = ss
	if err := ss.dir.create(); err != nil {
		return err
	}
	// The last process may have been killed between naming a snapshot and syncing the name.
	if err := ss.dir.sync(); err != nil {
		return err
	}
	names, err := ss.dir.fs.List(ss.dir.path)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range slices.Backward(names) {
		if ss.newest != "" || strings.HasSuffix(name, tempSuffix) {
			s.discard(ss.dir.sub(name))
		} else if isSnapshotID(name) {
			meta, err := readSnapshotMeta(ss.dir.sub(name))
			if err != nil {
				return err
			}
			ss.kept[name], ss.newest = &keptSnapshot{snapshotMeta: meta}, name
		}
	}
	return nil
}

func newSnapshotID(index, term uint64) string {
	return fmt.Sprintf("%020d-%020d-%s", index, term, randomName())
}

func isSnapshotID(name string) bool {
	_, err := fmt.Sscanf(name, "%d-%d-%s", new(uint64), new(uint64), new(string))
	return err == nil
}

// readSnapshotMeta also verifies all of the snapshot but the contents of its tables.
func readSnapshotMeta(dir directory) (meta snapshotMeta, err error) {
	f, err := dir.fs.Open(dir.join(metaFile))
	if err != nil {
		return meta, Damaged(dir.path, err)
	}
	defer f.Close()
	err = json.NewDecoder(f).Decode(&meta)
	if damage := meta.verify(dir.sub(checkpointDir)); damage != nil {
		return meta, Damaged(dir.path, damage)
	}
	if meta.Version != snapshotVersion && (err == nil || meta.Version != 0) {
		err = unknownVersion("the snapshot", meta.Version, snapshotVersion)
	}
	return meta, Damaged(dir.path, err)
}

// Create implements [raft.SnapshotStore].
func (ss *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if err := ss.store.health(); err != nil {
		return nil, err
	}
	id := newSnapshotID(index, term)
	k := &sink{snapshots: ss, temp: ss.dir.sub(id + tempSuffix)}
	k.meta = snapshotMeta{Version: snapshotVersion, Raft: raft.SnapshotMeta{
		Version: version, ID: id, Index: index, Term: term,
		Configuration: configuration.Clone(), ConfigurationIndex: configurationIndex,
	}}
	if err := k.temp.create(); err != nil {
		return nil, fmt.Errorf("create snapshot: %w", err)
	}
	return k, nil
}

// List implements [raft.SnapshotStore]. It offers only the newest: Raft's log no longer reaches back to any other.
func (ss *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta, ok := ss.newestMeta(); ok {
		return []*raft.SnapshotMeta{&meta.Raft}, nil
	}
	return nil, nil
}

func (ss *snapshotStore) newestMeta() (snapshotMeta, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.newest == "" {
		return snapshotMeta{}, false
	}
	return ss.kept[ss.newest].snapshotMeta, true
}

// Open implements [raft.SnapshotStore]. The snapshot's files stay until the reader is closed. Each is verified
// before it is sent, and damage stops the store.
func (ss *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, ok := ss.pin(id)
	if !ok {
		return nil, nil, fmt.Errorf("open snapshot %s: it is not kept", id)
	}
	r := &snapshotReader{
		checkpoint: ss.dir.sub(id).sub(checkpointDir),
		position:   meta.Position,
		unpin:      sync.OnceFunc(func() { ss.unpin(id) }),
	}
	var err error
	r.streamReader, err = newStreamReader(r.checkpoint, meta.Position)
	if err == nil && r.size != meta.Raft.Size {
		err = fmt.Errorf("it has %d bytes, and had %d when it was made", r.size, meta.Raft.Size)
	}
	if err == nil {
		err = meta.verify(r.checkpoint)
	}
	if err != nil {
		r.unpin()
		return nil, nil, ss.store.failIfDamaged(Damaged(r.checkpoint.path, err))
	}
	for _, file := range r.files {
		file.check = func() error { return ss.store.failIfDamaged(ss.store.checkFile(file.dir, file.name)) }
	}
	return &meta.Raft, r, nil
}

func (ss *snapshotStore) unpin(id string) { ss.update(func() { ss.kept[id].readers-- }) }

func (ss *snapshotStore) pin(id string) (snapshotMeta, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	kept, ok := ss.kept[id]
	if !ok {
		return snapshotMeta{}, false
	}
	kept.readers++
	return kept.snapshotMeta, true
}

// add starts to offer a snapshot that is durable.
func (ss *snapshotStore) add(meta snapshotMeta) {
	ss.committed.Add(1)
	ss.update(func() {
		id := meta.Raft.ID
		ss.kept[id] = &keptSnapshot{snapshotMeta: meta}
		ss.newest, ss.latest = max(ss.newest, id), id
	})
}

// update makes a change under the lock, then removes the snapshots that nobody needs after it.
func (ss *snapshotStore) update(change func()) {
	var unused []string
	ss.mu.Lock()
	change()
	maps.DeleteFunc(ss.kept, func(id string, kept *keptSnapshot) bool {
		if id == ss.newest || id == ss.latest || kept.readers > 0 {
			return false
		}
		unused = append(unused, id)
		return true
	})
	ss.mu.Unlock()
	for _, id := range unused {
		ss.store.discard(ss.dir.sub(id))
	}
}

// snapshotReader is the stream of a kept snapshot.
type snapshotReader struct {
	*streamReader
	checkpoint directory
	position   Position
	unpin      func()
}

func (r *snapshotReader) Close() error {
	r.close()
	r.unpin()
	return nil
}
