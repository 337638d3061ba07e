package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func keysOf(t testing.TB, list ...string) keyring.Keyring {
	keys, err := keyring.Parse(strings.Join(list, ","))
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

type stored struct {
	key string
	fsm.Row
}

// state is rows in the order given, as a store's view has them.
type state []stored

func (state) Get(string) (fsm.Row, error) { return fsm.Row{}, errors.ErrUnsupported }

func (s state) Scan(_ fsm.Range, visit func(string, fsm.Row) bool) error {
	for _, row := range s {
		if !visit(row.key, row.Row) {
			break
		}
	}
	return nil
}

func at(revision fsm.Position, key string, value []byte) stored {
	return stored{key, fsm.Row{Revision: revision, Value: value}}
}

func save(t testing.TB, keys keyring.Keyring, s state) []byte {
	var file bytes.Buffer
	if err := Save(&file, keys, Manifest{Cluster: "lost", Position: 9}, s); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// noise is n bytes that do not compress.
func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

func expectInvalid(t *testing.T, what string, file []byte, keys keyring.Keyring, words string) {
	t.Helper()
	if _, err := Verify(bytes.NewReader(file), keys); !errors.Is(err, ErrInvalid) ||
		!strings.Contains(err.Error(), words) {
		t.Fatalf("%s: got %v, want a refusal with %q", what, err, words)
	}
}

func TestRowsComeBackAndMachinesStayBehind(t *testing.T) {
	old, next := keyring.Generate(), keyring.Generate()
	secret := rows.Secret("acme", "KEY")
	carried := state{
		at(1, rows.AgentKey("acme/a"), []byte("generation")),
		at(2, secret, vault.New(keysOf(t, old)).Seal(secret, nil)),
		at(3, rows.Tokens+"1", []byte{}),
		at(4, "a1", noise(fsm.MaxCommandSize-100)),
		at(9, "a2", noise(packBytes)),
	}
	file := save(t, keysOf(t, next, old), append(slices.Clone(carried), at(5, "c/name/a", nil),
		at(6, rows.Workers+"1", nil), at(7, rows.StagedPack(1), nil)))

	r, err := NewReader(iotest.HalfReader(bytes.NewReader(file)), keysOf(t, old, next))
	if err != nil {
		t.Fatal(err)
	}
	var got state
	err = r.Packs(func(pack []byte) error {
		return fsm.Unpack(pack, func(key string, row fsm.Row) error {
			got = append(got, at(row.Revision, key, bytes.Clone(row.Value)))
			return nil
		})
	})
	same := func(a, b stored) bool {
		return a.key == b.key && a.Revision == b.Revision && bytes.Equal(a.Value, b.Value)
	}
	if err != nil || !slices.EqualFunc(got, carried, same) {
		t.Fatalf("read %d rows of %d, or other ones: %v", len(got), len(carried), err)
	}
	found, err := Verify(bytes.NewReader(file), keysOf(t, next))
	if summary := fmt.Sprint(found.Rows, found.Agents, found.Tokens, found.Sealed, found.Unreadable); err != nil ||
		summary != "5 1 1 1 1" {
		t.Fatalf("found %s, %v", summary, err)
	}
	expectInvalid(t, "another key", file, keysOf(t, old), keysOf(t, next).IDs()[0])
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	keys := keysOf(t, keyring.Generate())
	file := save(t, keys, state{at(1, "a1", []byte("one")), at(2, "a2", []byte("two"))})
	for i := range file {
		expectInvalid(t, fmt.Sprint("cut at ", i), file[:i], keys, "cut short")
		if err := CheckComplete(bytes.NewReader(file[:i])); !errors.Is(err, ErrInvalid) {
			t.Fatalf("cut at %d passes as complete: %v", i, err)
		}
		for _, bit := range []byte{0x01, 0x80} {
			altered := slices.Clone(file)
			altered[i] ^= bit
			expectInvalid(t, fmt.Sprint("a change at ", i), altered, keys, "")
		}
	}
	expectInvalid(t, "a longer file", append(slices.Clone(file), '\n'), keys, "past its end")
	expectInvalid(t, "another kind of file", []byte(`{"error": "unauthorized"}`), keys, "does not start as")
	expectInvalid(t, "a later format", []byte(magic+"\x7f"), keys, "format version 127")
}

func TestFramesCannotBeMovedDroppedOrBorrowed(t *testing.T) {
	keys := keysOf(t, keyring.Generate())
	split := func() (parts [][]byte) {
		file := save(t, keys, state{at(1, "a1", make([]byte, packBytes)), at(2, "a2", make([]byte, packBytes))})
		s := scanner{from: bytes.NewReader(file)}
		for _, err := s.header(); err == nil; _, _, err = s.frame() {
			parts = append(parts, file[len(slices.Concat(parts...)):s.offset])
		}
		return parts
	}
	p, other := split(), split() // the header, the manifest, two packs and the end
	if _, err := Verify(bytes.NewReader(slices.Concat(p[0], p[1], p[2], p[3], p[4])), keys); err != nil {
		t.Fatal(err)
	}
	expectInvalid(t, "swapped", slices.Concat(p[0], p[1], p[3], p[2], p[4]), keys, "altered")
	expectInvalid(t, "dropped", slices.Concat(p[0], p[1], p[2], p[4]), keys, "altered")
	expectInvalid(t, "repeated", slices.Concat(p[0], p[1], p[2], p[2], p[3], p[4]), keys, "altered")
	expectInvalid(t, "borrowed", slices.Concat(p[0], p[1], p[2], other[3], p[4]), keys, "altered")
	expectInvalid(t, "out of order", save(t, keys, state{at(1, "a2", nil), at(1, "a1", nil)}), keys, "out of place")
	expectInvalid(t, "from the future", save(t, keys, state{at(10, "a1", nil)}), keys, "out of place")
}

func TestAFailedReadIsNotTheBackupsFault(t *testing.T) {
	keys := keysOf(t, keyring.Generate())
	broken := io.MultiReader(bytes.NewReader(save(t, keys, nil)[:headerSize+6]), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := Verify(broken, keys); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrInvalid) {
		t.Fatalf("got %v", err)
	}
}

// FuzzVerify tries its bytes as a file, in place of a file's frames, and as a pack that the right key has sealed.
func FuzzVerify(f *testing.F) {
	keys := keysOf(f, keyring.Generate())
	good := save(f, keys, state{at(1, "a1", []byte("one"))})
	f.Add(good)
	f.Add(good[headerSize:])
	f.Add(fsm.AppendPacked(fsm.AppendPacked(nil, rows.Secret("o", "n"), fsm.Row{Revision: 1}), rows.Origin,
		fsm.Row{Revision: 2, Value: []byte("{}")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, slices.Concat(good[:headerSize], data)} {
			if !bytes.Equal(file, good) {
				expectInvalid(t, "bytes that the key did not seal", file, keys, "")
			}
		}
		var sealed bytes.Buffer
		w, err := NewWriter(&sealed, keys, Manifest{Position: 1 << 60})
		if err != nil {
			t.Fatal(err)
		}
		w.pack = data
		if err := w.Finish(); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(&sealed, keys); err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatalf("a sealed pack fails as if it could not be read: %v", err)
		}
	})
}
