package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/auth/vault"
)

// SealedPrefixes start the rows whose whole value is sealed by the vault, for the row's own key.
func SealedPrefixes() []string { return []string{Objects, Secrets, SignIns} }

// IsSealed reports whether key is under one of SealedPrefixes.
func IsSealed(key string) bool {
	return slices.ContainsFunc(SealedPrefixes(), func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// PutSealed is how a sealed value is stored. It fails for a key outside SealedPrefixes, which a rotation would miss.
func (tx *Tx) PutSealed(v *vault.Vault, key string, plain []byte) {
	if !IsSealed(key) {
		tx.Fail(fmt.Errorf("row %q is sealed, but is under none of the sealed prefixes", key))
		return
	}
	tx.Put(key, v.Seal(key, plain))
}
