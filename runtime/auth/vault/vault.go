// Package vault seals secrets before they enter the log, so that no disk,
// snapshot or backup holds one that can be read without WARDRIK_KEY.
//
// It is internal to Wardrik and may change in any release.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

// A sealed value is a header (the version, the length of the key's ID, that ID),
// then AES-256-GCM's random nonce, ciphertext and tag. The tag also covers the
// header and the place.
const version = 1

var (
	// ErrUnknownKey means that the key that sealed a value is not in the keyring.
	ErrUnknownKey = errors.New("sealed by a key that this node lacks")
	// ErrDamaged means that a value was altered, or sealed for another place.
	ErrDamaged = errors.New("the sealed value is damaged, or belongs elsewhere")
)

// Vault seals with the first key of a keyring and opens with any. It is safe for concurrent use.
type Vault struct {
	keys []key
}

type key struct {
	header []byte
	aead   cipher.AEAD
}

// New returns the vault of a keyring, which must hold a key, as any parsed one does.
func New(keys keyring.Keyring) *Vault {
	v := &Vault{}
	for _, k := range keys.Derive("vault") {
		header := append([]byte{version, byte(len(k.ID))}, k.ID...)
		v.keys = append(v.keys, key{header: header, aead: newAEAD(k.Secret)})
	}
	if len(v.keys) == 0 {
		panic("vault: the keyring is empty")
	}
	return v
}

func newAEAD(secret [32]byte) cipher.AEAD {
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		panic(err) // only for a key of another length
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only for another cipher than AES
	}
	return aead
}

// Seal encrypts plain for place, the key of the row that will hold it. Copied
// to another row, it does not open. Rows are written with rows.Tx.PutSealed, so that a rotation finds them.
func (v *Vault) Seal(place string, plain []byte) []byte {
	k := v.keys[0]
	return k.aead.Seal(slices.Clone(k.header), nil, plain, k.bind(place))
}

// Open returns what was sealed for place.
func (v *Vault) Open(place string, sealed []byte) ([]byte, error) {
	for _, k := range v.keys {
		if body, ok := bytes.CutPrefix(sealed, k.header); ok {
			plain, err := k.aead.Open(nil, nil, body, k.bind(place))
			if err != nil {
				return nil, ErrDamaged
			}
			return plain, nil
		}
	}
	switch {
	case len(sealed) > 0 && sealed[0] > version:
		return nil, fmt.Errorf("sealed in format %d, and this release reads %d: upgrade this node", sealed[0], version)
	case KeyID(sealed) == "":
		return nil, ErrDamaged
	}
	return nil, fmt.Errorf("%w: add the key with ID %q to WARDRIK_KEY, after a comma, or set the value again",
		ErrUnknownKey, KeyID(sealed))
}

// KeyID names the key that sealed a value. It is empty if the value has no header that this release can read.
func KeyID(sealed []byte) string {
	if len(sealed) < 2 || sealed[0] != version || len(sealed) < 2+int(sealed[1]) {
		return ""
	}
	return string(sealed[2 : 2+int(sealed[1])])
}

// Current reports whether the first key sealed the value, so that a rotation has nothing to do for it.
func (v *Vault) Current(sealed []byte) bool { return bytes.HasPrefix(sealed, v.keys[0].header) }

func (k key) bind(place string) []byte { return slices.Concat(k.header, []byte(place)) }
