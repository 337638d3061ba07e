// Package keyring reads WARDRIK_KEY, a cluster's one secret, and derives every other key from it.
//
// It is internal to Wardrik and may change in any release.
package keyring

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

const size = 32

// A Keyring is an ordered list of root keys: the first seals, and any opens.
// It prints as its keys' IDs, never as their secrets.
type Keyring struct {
	// Pointers, so that printing a struct that holds a Keyring in an unexported field shows only addresses.
	roots []*[size]byte
}

// A Key is a secret derived for one purpose.
type Key struct {
	ID     string // a short public name of the root key, the same for every purpose
	Secret [size]byte
}

// Generate returns a new value for WARDRIK_KEY.
func Generate() string {
	var root [size]byte
	rand.Read(root[:])
	return base64.StdEncoding.EncodeToString(root[:])
}

// Parse reads a comma-separated list of keys. Its errors never show a key.
func Parse(list string) (Keyring, error) {
	if strings.TrimSpace(list) == "" {
		return Keyring{}, errors.New("the key is empty: make one with `wardrikd keygen`")
	}
	var k Keyring
	for i, text := range strings.Split(list, ",") {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil || len(raw) != size {
			return Keyring{}, fmt.Errorf(
				"key %d of the list is not %d bytes in base64: make one with `wardrikd keygen`", i+1, size)
		}
		root := (*[size]byte)(raw)
		if !slices.ContainsFunc(k.roots, func(r *[size]byte) bool { return *r == *root }) {
			k.roots = append(k.roots, root)
		}
	}
	return k, nil
}

// Derive returns one key for each root key, in order. Keys for different purposes are unrelated.
func (k Keyring) Derive(purpose string) []Key {
	keys := make([]Key, len(k.roots))
	for i, root := range k.roots {
		id := expand(root, "id")
		keys[i] = Key{ID: hex.EncodeToString(id[:4]), Secret: expand(root, "purpose "+purpose)}
	}
	return keys
}

// IDs returns the public names of the root keys, in order. The zero Keyring has none.
func (k Keyring) IDs() []string {
	var ids []string
	for _, key := range k.Derive("") {
		ids = append(ids, key.ID)
	}
	return ids
}

// Format prints the keys' IDs under any verb.
func (k Keyring) Format(f fmt.State, _ rune) { fmt.Fprint(f, strings.Join(k.IDs(), ",")) }

// Format prints the key's ID under any verb.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, k.ID) }

// LogValue keeps the secret out of structured logs.
func (k Key) LogValue() slog.Value { return slog.StringValue(k.ID) }

// expand fixes what sealed data and certificates depend on, so it can never change.
func expand(root *[size]byte, info string) [size]byte {
	secret, err := hkdf.Key(sha256.New, root[:], []byte("wardrik v1"), info, size)
	if err != nil {
		panic(err) // only for lengths that these constants rule out
	}
	return [size]byte(secret)
}
