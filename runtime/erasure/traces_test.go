package erasure_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/backup"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// traces has bytes to look for, by the path that wrote them.
type traces map[string][]byte

// marker returns new text that only one path writes. An index of words keeps it as it is.
func (ts traces) marker(path string) string {
	text := strings.ToLower(rand.Text()[:20]) + "0"
	ts[path] = []byte(text)
	return text
}

// in notes which of the traces some content holds.
func (ts traces) in(content []byte, where string, found map[string]string) {
	for path, trace := range ts {
		if bytes.Contains(content, trace) {
			found[path] = where
		}
	}
}

// find returns a place for each trace that is in a file of any node, in a table once it is decompressed, or in what
// the cluster can unseal from the bucket. It also says how many tables it opened.
func (ts traces) find(s *runtimetest.Fixture) (found map[string]string, tables int) {
	found = map[string]string{}
	for _, n := range s.Nodes {
		_ = filepath.WalkDir(n.Config.Dir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a file may go meanwhile
			ts.in(content, path, found)
			if strings.HasSuffix(path, ".sst") && eachItem(content, func(item []byte) { ts.in(item, path, found) }) {
				tables++
			}
			return nil
		})
	}
	// A backup has every object's bytes in place of its pointer.
	var sealed bytes.Buffer
	s.OK(s.Ops().Backup(s.Context(), &sealed))
	s.OK(must.Get(backup.NewReader(&sealed, s.Keys))(s.T).Packs(func(pack []byte) error {
		return fsm.Unpack(pack, func(key string, row fsm.Row) error {
			ts.in(row.Value, "the row or object "+key, found)
			return nil
		})
	}))
	return found, tables
}

// eachItem visits a table's keys and values, deleted ones too. It reports false for a table that is still being written.
func eachItem(table []byte, visit func([]byte)) bool {
	var options pebble.Options
	options.EnsureDefaults()
	reader, err := sstable.NewMemReader(table, options.MakeReaderOptions())
	if err != nil {
		return false
	}
	defer reader.Close()
	it, err := reader.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return false
	}
	defer it.Close()
	for kv := it.First(); kv != nil; kv = it.Next() {
		value, _, _ := kv.Value(nil)
		visit(kv.K.UserKey)
		visit(value)
	}
	return it.Error() == nil
}

// rowsUnder returns the rows under a prefix, as the cluster has them now.
func rowsUnder(s *runtimetest.Fixture, prefix string) []rows.Keyed {
	n := s.Running()[0]
	s.OK(n.Barrier(s.Context()))
	r := rows.NewReader(n.Store())
	page := r.Page(fsm.Prefix(prefix), 1<<20)
	s.OK(r.Err())
	return page
}

// sealedUnder takes for traces the ciphertext of each row under a prefix, which no search for the words would find.
func (ts traces) sealedUnder(s *runtimetest.Fixture, prefix string) {
	page := rowsUnder(s, prefix)
	if len(page) == 0 {
		s.T.Fatalf("nothing is sealed under %q", prefix)
	}
	for _, row := range page {
		ts["sealed "+row.Key] = row.Value[len(row.Value)-24:]
	}
}
