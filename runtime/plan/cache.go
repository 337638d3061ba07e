package plan

import (
	"crypto/sha256"
	"encoding/base64"
	"sync"

	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Cache makes plans, and shares those that are the same. When it is full it starts over: runs
// keep the plans that they hold. Its zero value is ready, and it is safe for concurrent use.
type Cache struct {
	mu    sync.Mutex
	plans map[string]*Plan
	bytes int
}

// Follow returns the plan of a pin.
func (c *Cache) Follow(pin rows.Pin) (*Plan, error) {
	encoded, err := rows.Encode(pin)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	hash := base64.RawURLEncoding.EncodeToString(digest[:15])
	if plan := c.get(hash); plan != nil {
		return plan, nil
	}
	stack, err := policy.CompileShared(pin.Pools, pin.Policies...)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Plan: limits(pin), Pin: pin, Encoded: encoded, Hash: hash}
	plan.Policy, plan.Tools = stack, tool.NewSet(pin.Tools)
	plan.ToolOptions, plan.Outside = pin.Definition.ToolOptions, pin.Outside
	plan.Missing = tool.Unmatched(pin.Definition.Tools, pin.Tools)
	plan.Unavailable = tool.Unmatched(plan.ToolOptions.Required(), pin.Tools)
	if output := pin.Definition.Output; output != nil {
		plan.Output = tool.NewOutput(output.Schema)
	}
	c.put(plan)
	return plan, nil
}

func (c *Cache) get(hash string) *Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plans[hash]
}

func (c *Cache) put(plan *Plan) {
	const capacity, overhead = 16 << 20, 2 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plans == nil || c.bytes > capacity {
		c.plans, c.bytes = map[string]*Plan{}, 0
	}
	c.plans[plan.Hash] = plan
	c.bytes += len(plan.Encoded) + overhead
}
