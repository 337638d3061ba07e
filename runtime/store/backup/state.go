package backup

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// carried reports whether a row belongs in a backup. The rest describe one cluster's machines, or a restore under way.
func carried(key string) bool {
	return !strings.HasPrefix(key, cluster.KeyPrefix) && !strings.HasPrefix(key, rows.Workers) &&
		!strings.HasPrefix(key, rows.Restoring)
}

// Save writes a backup of state, which must be a consistent view at the manifest's position.
func Save(to io.Writer, keys keyring.Keyring, manifest Manifest, state fsm.Reader) error {
	w, err := NewWriter(to, keys, manifest)
	if err != nil {
		return err
	}
	scanErr := state.Scan(fsm.Range{}, func(key string, row fsm.Row) bool {
		if carried(key) {
			err = w.Add(key, row)
		}
		return err == nil
	})
	if err := cmp.Or(err, scanErr); err != nil {
		return err
	}
	return w.Finish()
}

// Contents is what a backup was found to hold.
type Contents struct {
	Manifest
	KeyID                        string
	Rows, Agents, Tokens, Sealed int
	// Unreadable counts the sealed rows whose key is not in the keyring, as in a backup from the middle of a rotation.
	Unreadable int
	// Settings is the document as it is stored, or nil.
	Settings []byte
	Lineage  rows.Lineage
}

// Verify reads a whole backup. If it finds no fault, a cluster that has these keys can restore it.
func Verify(from io.Reader, keys keyring.Keyring) (Contents, error) {
	r, err := NewReader(from, keys)
	if err != nil {
		return Contents{}, err
	}
	v := verifier{Contents: Contents{Manifest: r.Manifest, KeyID: r.KeyID}, keyIDs: keys.IDs()}
	err = r.Packs(func(pack []byte) error { return fsm.Unpack(pack, v.check) })
	if errors.Is(err, fsm.ErrMalformedPack) {
		err = invalid("%w", err)
	}
	return v.Contents, err
}

type verifier struct {
	Contents
	keyIDs   []string
	previous string
}

func (v *verifier) check(key string, row fsm.Row) error {
	if key <= v.previous || !carried(key) || row.Revision > v.Position {
		return invalid("row %d is out of place", v.Rows+1)
	}
	v.previous = key
	v.Rows++
	switch {
	case strings.HasPrefix(key, rows.Agents):
		v.Agents++
	case strings.HasPrefix(key, rows.Tokens):
		v.Tokens++
	case key == rows.Settings:
		v.Settings = append([]byte{}, row.Value...)
	case key == rows.Origin:
		r := rows.NewReader(nil)
		r.Decode(key, row, &v.Lineage)
		if r.Err() != nil {
			return invalid("%w", r.Err())
		}
	case rows.IsSealed(key):
		v.Sealed++
		if !slices.Contains(v.keyIDs, vault.KeyID(row.Value)) {
			v.Unreadable++
		}
	}
	return nil
}
