package fsm

import "github.com/cockroachdb/pebble/v2"

// Range is the keys in [From, To). An empty To sets no upper bound, so the zero Range is every row.
type Range struct {
	From, To string
	Reverse  bool // visit the greatest key first
}

// Prefix is the range of the keys that start with p.
func Prefix(p string) Range {
	for i := len(p) - 1; i >= 0; i-- {
		if p[i] != 0xff {
			return Range{From: p, To: p[:i] + string([]byte{p[i] + 1})}
		}
	}
	return Range{From: p}
}

// After narrows r to the keys greater than key.
func (r Range) After(key string) Range {
	r.From = max(r.From, key+"\x00")
	return r
}

// Before narrows r to the keys less than key.
func (r Range) Before(key string) Range {
	key = max(key, firstCallerKey) // an empty To would lift the bound
	if r.To == "" || key < r.To {
		r.To = key
	}
	return r
}

func (r Range) endsAfter(key string) bool { return r.To == "" || key < r.To }

func (r Range) isEmpty() bool { return !r.endsAfter(max(r.From, firstCallerKey)) }

func (r Range) contains(key string) bool { return r.From <= key && r.endsAfter(key) }

func (r Range) overlaps(other Range) bool { return r.endsAfter(other.From) && other.endsAfter(r.From) }

// bounds confines an iterator to the callers' rows in r, which must not be empty.
func (r Range) bounds() *pebble.IterOptions {
	bounds := &pebble.IterOptions{LowerBound: []byte(max(r.From, firstCallerKey))}
	if r.To != "" {
		bounds.UpperBound = []byte(r.To)
	}
	return bounds
}
