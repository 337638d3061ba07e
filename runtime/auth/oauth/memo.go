package oauth

import (
	"sync"
	"time"
)

// memo remembers values for a while. When it is full it starts over.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]memoEntry[T]
}

type memoEntry[T any] struct {
	value T
	until time.Time
}

func (m *memo[T]) get(key string) (value T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.entries[key]
	return entry.value, time.Now().Before(entry.until)
}

func (m *memo[T]) put(key string, value T, keep time.Duration) {
	const capacity = 4096
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= capacity {
		m.entries = map[string]memoEntry[T]{}
	}
	m.entries[key] = memoEntry[T]{value, time.Now().Add(keep)}
}
