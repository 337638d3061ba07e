package fsm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	tableSuffix    = ".sst"
	manifestPrefix = "MANIFEST-"
)

// A Pace is told of the bytes that background work has read. It may wait, and its error ends the work.
type Pace func(bytes int) error

// Scrub reads every block of the database's tables and of the newest snapshot. It leaves the store running, whatever
// it finds: each block is checked again when it is used.
func (s *Store) Scrub(pace Pace) error {
	if err := s.scrubDatabase(pace); err != nil {
		return err
	}
	return s.scrubSnapshot(pace)
}

func (s *Store) scrubDatabase(pace Pace) error {
	tables, err := s.tables()
	if err != nil {
		return err
	}
	for _, t := range tables {
		if damage := s.checkFile(t.dir, t.name); damage != nil {
			// A compaction may have removed it meanwhile.
			current, err := s.tables()
			if err != nil {
				return err
			}
			if slices.Contains(current, t) {
				return damage
			}
		}
		if err := pace(t.size); err != nil {
			return err
		}
	}
	return nil
}

type table struct {
	dir  directory
	name string
	size int
}

// tables lists the files that the current database reads.
func (s *Store) tables() (tables []table, err error) {
	db, err := s.acquireHealthy()
	if err != nil {
		return nil, err
	}
	defer db.release()
	levels, err := db.SSTables()
	for _, info := range slices.Concat(levels...) {
		tables = append(tables, table{s.dir.sub(db.name), info.BackingSSTNum.String() + tableSuffix, int(info.Size)})
	}
	return tables, err
}

func (s *Store) scrubSnapshot(pace Pace) error {
	newest, ok := s.snapshots.newestMeta()
	if !ok {
		return nil
	}
	id := newest.Raft.ID
	if _, kept := s.snapshots.pin(id); !kept {
		return nil
	}
	defer s.snapshots.unpin(id)
	home := s.snapshots.dir.sub(id)
	if _, err := readSnapshotMeta(home); err != nil {
		return err
	}
	err := s.checkFiles(home.sub(checkpointDir), func(bytes int) error {
		if current, _ := s.snapshots.newestMeta(); current.Raft.ID != id {
			return errSuperseded
		}
		return pace(bytes)
	})
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

// errSuperseded ends the scrub of a snapshot that nothing will read any more. A purge waits until it is let go of.
var errSuperseded = errors.New("there is a newer snapshot")

// checkFiles verifies every block of a checkpoint.
func (s *Store) checkFiles(checkpoint directory, pace Pace) error {
	names, err := checkpoint.fs.List(checkpoint.path)
	if err != nil {
		return Damaged(checkpoint.path, err)
	}
	for _, name := range names {
		info, err := checkpoint.fs.Stat(checkpoint.join(name))
		if err != nil {
			return Damaged(checkpoint.join(name), err)
		}
		if err := s.checkFile(checkpoint, name); err != nil {
			return err
		}
		if err := pace(int(info.Size())); err != nil {
			return err
		}
	}
	return nil
}

func fullSpeed(int) error { return nil }

// checkFile verifies the checksums of a file that Pebble has finished writing, if it is of a kind that has them.
func (s *Store) checkFile(dir directory, name string) error {
	switch {
	case strings.HasSuffix(name, tableSuffix):
		return Damaged(dir.join(name), checkTable(dir, name, s.pebbleOptions()))
	case strings.HasPrefix(name, manifestPrefix):
		return Damaged(dir.join(name), checkManifest(dir, name))
	}
	return nil
}

func checkTable(dir directory, name string, opts *pebble.Options) error {
	file, err := dir.fs.Open(dir.join(name))
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	opts.EnsureDefaults()
	// The reader has no block cache, so it reads the file.
	reader, err := sstable.NewReader(context.Background(), readable, opts.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(reader.ValidateBlockChecksums(), reader.Close())
}

// checkManifest is stricter than Pebble, which takes a bad record for the end of the file.
func checkManifest(dir directory, name string) error {
	file, err := dir.fs.Open(dir.join(name))
	if err != nil {
		return err
	}
	defer file.Close()
	for records := record.NewReader(file, 0); ; {
		next, err := records.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		if err != nil {
			return err
		}
	}
}

// sum covers what the tables' own checksums do not: the description, the files' names and sizes, and the contents of
// the small files.
func (m snapshotMeta) sum(checkpoint directory) (uint32, error) {
	m.Checksum = 0
	h := crc32.New(castagnoli)
	if err := json.NewEncoder(h).Encode(m); err != nil {
		return 0, err
	}
	names, err := checkpoint.fs.List(checkpoint.path)
	if err != nil {
		return 0, err
	}
	slices.Sort(names)
	for _, name := range names {
		info, err := checkpoint.fs.Stat(checkpoint.join(name))
		if err != nil {
			return 0, err
		}
		fmt.Fprintln(h, name, info.Size())
		if strings.HasSuffix(name, tableSuffix) {
			continue
		}
		file := &lazyFile{dir: checkpoint, name: name}
		_, err = io.Copy(h, file)
		file.close()
		if err != nil {
			return 0, err
		}
	}
	return h.Sum32(), nil
}

// verify passes a snapshot of the first release, which has no checksum.
func (m snapshotMeta) verify(checkpoint directory) error {
	if m.Checksum == 0 {
		return nil
	}
	sum, err := m.sum(checkpoint)
	if err == nil && sum != m.Checksum {
		return errChecksum
	}
	return err
}
