package runtime

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/rows"
	"github.com/wardrikd/wardrik/runtime/vault"
)

// sealedPrefixes start the rows whose whole value is sealed by the vault, for the row's own key.
func sealedPrefixes() []string { return []string{rows.Secrets} }

// countSealedByOthers counts the rows that some other key than this one has sealed.
func countSealedByOthers(r *rows.Reader, keyID string) (count int) {
	for _, prefix := range sealedPrefixes() {
		r.Scan(fsm.Prefix(prefix), func(_ string, row fsm.Row) bool {
			if vault.KeyID(row.Value) != keyID {
				count++
			}
			return true
		})
	}
	return count
}
