package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

// A specimen is the files of a protected log, with most entries in Bolt and the newest in the journal.
type specimen struct {
	path    string
	files   map[string][]byte // by suffix
	entries []*raft.Log
}

func newSpecimen(t *testing.T) *specimen {
	s := &specimen{path: filepath.Join(t.TempDir(), "raft.db"), files: map[string][]byte{}}
	log, err := OpenLog(s.path)
	check(t, err)
	check(t, log.Protect())
	check(t, errors.Join(log.SetUint64([]byte("CurrentTerm"), 7), log.Set([]byte("LastVoteCand"), []byte("b"))))
	for index := range uint64(120) {
		entry := &raft.Log{Index: index + 1, Term: 7, Data: fmt.Appendf(nil, "the entry numbered %03d", index+1)}
		s.entries = append(s.entries, entry)
		check(t, log.StoreLog(entry))
		if entry.Index == 100 {
			check(t, log.drain())
		}
	}
	check(t, log.Close())
	for _, suffix := range []string{"", journalSuffix} {
		s.files[suffix], err = os.ReadFile(s.path + suffix)
		check(t, err)
	}
	return s
}

// openWith changes one file, and reports whether that is found. If not, the log must be just as it was.
func (s *specimen) openWith(t *testing.T, suffix string, change func([]byte) []byte) (found bool) {
	t.Helper()
	for name, content := range s.files {
		if name == suffix {
			content = change(bytes.Clone(content))
		}
		check(t, os.WriteFile(s.path+name, content, 0o600))
	}
	log, err := OpenLog(s.path)
	if err == nil {
		defer log.Close()
		err = log.Verify(raft.NewInmemSnapshotStore(), func(int) error { return nil })
	}
	if errors.Is(err, fsm.ErrDamaged) {
		return true
	}
	check(t, err)
	for _, want := range s.entries {
		var got raft.Log
		check(t, log.GetLog(want.Index, &got))
		if got.Term != want.Term || got.Type != want.Type || !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("entry %d has changed unnoticed", want.Index)
		}
	}
	term, _ := log.GetUint64([]byte("CurrentTerm"))
	if vote, _ := log.Get([]byte("LastVoteCand")); term != 7 || string(vote) != "b" {
		t.Fatalf("the vote has become %q in term %d", vote, term)
	}
	return false
}

func flipAt(at, bit int) func([]byte) []byte {
	return func(b []byte) []byte {
		b[at] ^= 1 << bit
		return b
	}
}

func TestNoFlippedBitChangesTheLogUnnoticed(t *testing.T) {
	s, r := newSpecimen(t), rand.New(rand.NewPCG(1, 0))
	for suffix, content := range s.files {
		found := 0
		for tries := 0; tries < 60; {
			at := r.IntN(len(content))
			if tries%2 == 0 { // where pages have their headers
				at = at&^4095 + r.IntN(96)
			}
			if !bytes.ContainsFunc(content[at&^15:][:16], func(r rune) bool { return r != 0 }) {
				continue
			}
			tries++
			if s.openWith(t, suffix, flipAt(at, r.IntN(8))) {
				found++
			}
		}
		if found < 5 { // much of each file is out of use
			t.Errorf("only %d flips in raft.db%s mattered", found, suffix)
		}
	}
}

func TestATornTailIsToldFromDamage(t *testing.T) {
	s := newSpecimen(t)
	last := bytes.Index(s.files[journalSuffix], []byte("numbered 120"))
	if !s.openWith(t, journalSuffix, flipAt(last, 0)) {
		t.Error("the loss of the last acknowledged entry passed for a torn tail")
	}
	// The same bytes, had the power failed before the sync returned.
	s.entries = s.entries[:119]
	if s.openWith(t, journalSuffix, func(b []byte) []byte {
		copy(b[markAt:], encodeMark(119))
		return flipAt(last, 0)(b)
	}) {
		t.Error("a torn tail passed for damage")
	}
}

func TestAShortFileIsDamage(t *testing.T) {
	s := newSpecimen(t)
	for suffix := range s.files {
		for _, size := range []int{0, 100, 4096, 3 * 4096} {
			if !s.openWith(t, suffix, func(b []byte) []byte { return b[:size] }) {
				t.Errorf("raft.db%s opened with %d bytes", suffix, size)
			}
		}
	}
}
