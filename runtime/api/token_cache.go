package api

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// tokenCache spares requests the decoding of their tokens. The replica still says whether each one stands.
type tokenCache [256]atomic.Pointer[storedToken]

// storedToken is shared: never change it. Its revision is 0 if there is no such token.
type storedToken struct {
	rows.Token
	key      string
	revision fsm.Position
}

var tokenSeed = maphash.MakeSeed()

func (c *tokenCache) load(r *rows.Reader, key string) *storedToken {
	slot := &c[maphash.String(tokenSeed, key)%uint64(len(c))]
	if held := slot.Load(); held != nil && held.key == key && held.revision == r.Revision(key) {
		return held
	}
	token := &storedToken{key: key}
	token.revision = r.Load(key, &token.Token)
	if token.revision != 0 && r.Err() == nil {
		slot.Store(token)
	}
	return token
}
