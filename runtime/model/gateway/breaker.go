package gateway

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	// tripAfter is how many failures in a row open a breaker.
	tripAfter = 3
	// A breaker stays open for firstRest, and twice as long after each trial that fails.
	firstRest   = 30 * time.Second
	longestRest = 5 * time.Minute
	maxBreakers = 4096
)

// circuit names an endpoint, a model and a key. One org's spent quota is not another's outage,
// and a corrected key or address is tried at once.
type circuit [sha256.Size]byte

func circuitOf(endpoint model.Endpoint, id string) circuit {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q",
		endpoint.Name, endpoint.BaseURL, endpoint.Key, endpoint.Headers, id))
}

// breakers remembers which circuits keep failing on this node. It is only advice on
// which model to try first, so it is not stored, and starts over when it is full.
type breakers struct {
	mu      sync.Mutex
	failing map[circuit]breaker
}

type breaker struct {
	failures int
	rest     time.Duration // 0 until it has opened
	until    time.Time
	onTrial  bool
}

func (b *breakers) open(c circuit, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Before(b.failing[c].until)
}

// begin makes the first call after a rest the trial, and keeps the breaker open for others meanwhile.
func (b *breakers) begin(c circuit, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if state := b.failing[c]; state.rest > 0 && !now.Before(state.until) {
		state.until, state.onTrial = now.Add(state.rest), true
		b.failing[c] = state
	}
}

// isOutage reports whether a failure would meet any other request too.
func isOutage(failure *model.Error) bool {
	if failure == nil {
		return false
	}
	return failure.Retryable || failure.Type == model.Unauthorized || failure.Type == model.QuotaExhausted
}

// end notes how a call went. A failure that is about one request shows that the circuit works.
func (b *breakers) end(c circuit, now time.Time, failure *model.Error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !isOutage(failure) {
		delete(b.failing, c)
		return
	}
	state := b.failing[c]
	state.failures++
	if state.onTrial {
		state.rest, state.onTrial = min(2*state.rest, longestRest), false
	}
	if state.failures >= tripAfter || failure.RetryAfter > firstRest {
		state.rest = max(state.rest, firstRest, min(failure.RetryAfter, longestRest))
		state.until = now.Add(state.rest)
	}
	if b.failing == nil || len(b.failing) >= maxBreakers {
		b.failing = map[circuit]breaker{}
	}
	b.failing[c] = state
}
