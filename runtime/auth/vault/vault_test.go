package vault

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

func vaultOf(t *testing.T, keys ...string) (*Vault, []string) {
	t.Helper()
	ring, err := keyring.Parse(strings.Join(keys, ","))
	if err != nil {
		t.Fatal(err)
	}
	return New(ring), ring.IDs()
}

func TestSealedValueOpensOnlyWholeAndInItsPlace(t *testing.T) {
	v, _ := vaultOf(t, keyring.Generate())
	plain := []byte("hunter2-hunter2")
	sealed := v.Seal("acme/KEY", plain)
	if bytes.Contains(sealed, plain) || bytes.Equal(sealed, v.Seal("acme/KEY", plain)) {
		t.Error("sealing shows the value, or that two values are equal")
	}
	if got, err := v.Open("acme/KEY", sealed); err != nil || !bytes.Equal(got, plain) {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := v.Open("other/KEY", sealed); !errors.Is(err, ErrDamaged) {
		t.Errorf("in another place: %v", err)
	}
	for i := range sealed {
		altered := slices.Clone(sealed)
		altered[i] ^= 1
		for _, bad := range [][]byte{altered, sealed[:i]} {
			if _, err := v.Open("acme/KEY", bad); err == nil {
				t.Errorf("opened though damaged at byte %d", i)
			}
		}
	}
	sealed[0]++
	if _, err := v.Open("acme/KEY", sealed); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format: %v", err)
	}
}

func TestRotation(t *testing.T) {
	oldKey, newKey := keyring.Generate(), keyring.Generate()
	before, ids := vaultOf(t, oldKey)
	during, _ := vaultOf(t, newKey, oldKey)
	after, _ := vaultOf(t, newKey)

	sealed := before.Seal("row", []byte("value"))
	if _, err := after.Open("row", sealed); !errors.Is(err, ErrUnknownKey) || !strings.Contains(err.Error(), ids[0]) {
		t.Errorf("without its key: %v", err)
	}
	plain, err := during.Open("row", sealed)
	if err != nil {
		t.Fatal(err)
	}
	resealed := during.Seal("row", plain)
	if during.Current(sealed) || !during.Current(resealed) {
		t.Error("Current does not tell the old key's value from the new one's")
	}
	if got, err := after.Open("row", resealed); err != nil || string(got) != "value" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFormatOneStillOpens(t *testing.T) {
	v, _ := vaultOf(t, strings.Repeat("A", 43)+"=")
	sealed, _ := hex.DecodeString(
		"0108636137346266313044d404bc9ce66972e6ef179b73b764f7c34dc4fa42855d4cc4ccb54d11cc3eea11")
	if got, err := v.Open("row", sealed); err != nil || string(got) != "value" {
		t.Errorf("got %q, %v", got, err)
	}
}
