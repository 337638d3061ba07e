package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// PoolOf names the agents that a list of patterns covers, for the budgets that they share.
// Stored rows are named by it, so what goes into it can never change.
func PoolOf(resources []string) string {
	patterns := slices.Compact(slices.Sorted(slices.Values(resources)))
	sum := sha256.Sum256([]byte(strings.Join(patterns, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Pools lists the pools of the shared budgets, each once. The caller must not change the list.
func (s *Stack) Pools() []string { return s.pools }
