package rows

import (
	"github.com/wardrikd/wardrik/fsm"
)

// FirstKeys returns up to limit keys from the start of a range.
func FirstKeys(store *fsm.Store, keys fsm.Range, limit int) (batch []string, err error) {
	err = store.Scan(keys, func(key string, _ fsm.Row) bool {
		batch = append(batch, key)
		return len(batch) < limit
	})
	return batch, err
}
