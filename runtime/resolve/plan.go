package resolve

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// What a definition gets where it says nothing.
const (
	defaultIdleTimeout       = 900
	defaultMaxIterations     = 25
	defaultRetries           = 6
	defaultMaxWait           = 60
	defaultStreamIdleTimeout = 300
	defaultCompactAt         = 0.6
	defaultCompactKeep       = 0.25
)

// maxPinBytes leaves room for a message in the step that starts its run. Each source's tools have a bound, but not their sum.
const maxPinBytes = 4 << 20

// Plan is a pin, made ready to follow. It is immutable, and shared by all runs that pin the same.
type Plan struct {
	turn.Plan
	Pin rows.Pin
	// Encoded is the pin's row, and Hash its name in a head.
	Encoded []byte
	Hash    string
}

// Definition is an agent's definition at one revision.
type Definition struct {
	protocol.Definition
	Revision fsm.Position
}

// IdleAfter is how long the agent stays awake with nothing to do.
func (d Definition) IdleAfter() time.Duration {
	return protocol.Seconds(valueOr(d.IdleTimeout, defaultIdleTimeout)).Duration()
}

// Memo spares a conversation from planning again while nothing has changed.
type Memo struct {
	from [3]fsm.Position // the revisions of the definition, Settings and the workers' offers
	plan *Plan
}

// Plan returns what a run that starts now would pin, and has tx check that it is
// current. It returns nil if some server's tools are not known yet: see Prepare.
func (rs *Resolver) Plan(tx *rows.Tx, agent rows.Agent, sender string, d Definition, memo *Memo) *Plan {
	tx.Require(agent.Definition(), d.Revision)
	current := rs.Settings(&tx.Reader)
	offers := rs.knownOffers(tx, current, agent.ID, sender, d.Tools)
	from := [...]fsm.Position{d.Revision, current.Revision, offers.workersRevision}
	switch {
	case offers.incomplete:
		return nil
	case from == memo.from && !offers.fromServers:
		return memo.plan
	}

	pin := rows.Pin{Definition: d.Definition, Policies: current.PoliciesOf(agent.ID, d.Definition)}
	pin.Tools, _ = choose(d.Tools, offers.specs)
	current.pinModels(&pin, d.Definition)
	pin.Definition.Policy = nil
	pin.Definition.Triggers = nil // no run needs them, and their prompts may be long
	if err := current.Check(agent.ID, d.Definition).Err(); err != nil {
		pin.Broken = protocol.Errorf(protocol.InvalidRequest, "the definition no longer fits Settings: %v", err)
		pin.Policies = nil
	}
	plan := rs.Follow(&tx.Reader, pin)
	if plan != nil && len(plan.Encoded) > maxPinBytes {
		pin.Tools = nil
		pin.Broken = protocol.Errorf(protocol.InvalidRequest,
			"tools: with their descriptions and schemas the definition is %d bytes, and the limit is %d; name fewer", len(plan.Encoded), maxPinBytes)
		plan = rs.Follow(&tx.Reader, pin)
	}
	if tx.Err() == nil {
		*memo = Memo{from: from, plan: plan}
	}
	return plan
}

// pinModels pins a definition's models, with their windows and the settings that are about them.
func (s *Settings) pinModels(pin *rows.Pin, d protocol.Definition) {
	pinned := &pin.Definition
	pinned.Model, pinned.Fallback = cmp.Or(d.Model, s.Defaults.Model), d.Fallback
	pinned.ModelOptions, pinned.Compaction = d.ModelOptions, d.Compaction
	pin.Window, pin.FallbackWindows = s.rate(pinned.Model).Window, map[string]int{}
	for _, name := range d.Fallback {
		pin.FallbackWindows[name] = s.rate(name).Window
	}
}

// Remodel returns a run's plan with the models that the definition names now, and has tx check that they
// are current. All else stays pinned, so the models stay too if the pinned budgets could not count the new ones.
func (rs *Resolver) Remodel(tx *rows.Tx, agent rows.Agent, d Definition, plan *Plan) *Plan {
	tx.Require(agent.Definition(), d.Revision)
	current, pin := rs.Settings(&tx.Reader), plan.Pin
	if len(current.checkModels(agent.ID, d.Definition, pin.Policies)) > 0 {
		return plan
	}
	current.pinModels(&pin, d.Definition)
	return cmp.Or(rs.Follow(&tx.Reader, pin), plan)
}

// WithOutput returns a plan with one message's output in place of the definition's, or nil once r has failed.
func (rs *Resolver) WithOutput(r *rows.Reader, plan *Plan, output *protocol.Output) *Plan {
	pin := plan.Pin
	pin.Definition.Output = output
	return rs.Follow(r, pin)
}

// Follow returns the plan of a pin, or nil once r has failed.
func (rs *Resolver) Follow(r *rows.Reader, pin rows.Pin) *Plan {
	encoded, err := rows.Encode(pin)
	r.Fail(err)
	digest := sha256.Sum256(encoded)
	hash := base64.RawURLEncoding.EncodeToString(digest[:15])
	if plan := rs.plans.get(hash); plan != nil && r.Err() == nil {
		return plan
	}
	stack, err := policy.Compile(pin.Policies...)
	if r.Fail(err); r.Err() != nil {
		return nil
	}
	plan := &Plan{Plan: limits(pin), Pin: pin, Encoded: encoded, Hash: hash}
	plan.Policy, plan.Tools = stack, tool.NewSet(pin.Tools)
	if output := pin.Definition.Output; output != nil {
		plan.Output = tool.NewOutput(output.Schema)
	}
	rs.plans.put(plan)
	return plan
}

// limits reads a pinned definition's numbers, with their defaults.
func limits(pin rows.Pin) turn.Plan {
	d := pin.Definition
	retries, compaction := valueOr(d.Retries, protocol.Retries{}), valueOr(d.Compaction, protocol.Compaction{})
	plan := turn.Plan{
		Models:        models(pin),
		Overhead:      overhead(pin),
		Broken:        pin.Broken,
		Timeout:       valueOr(d.Timeout, 0).Duration(),
		MaxIterations: int(min(valueOr(d.MaxIterations, defaultMaxIterations), math.MaxInt32)),
		Retries:       valueOr(retries.Attempts, defaultRetries),
		MaxWait:       valueOr(retries.MaxWait, defaultMaxWait).Duration(),
		OnExhausted:   turn.Exhaustion(retries.OnExhausted),
	}
	if !compaction.Off {
		plan.CompactAt, plan.CompactKeep = compactionShares(compaction)
	}
	return plan
}

// models lists a pin's models in the order to try them. compaction.window
// replaces the first one's window, and holds for a fallback unless its own is smaller.
func models(pin rows.Pin) []turn.Model {
	d := pin.Definition
	given := valueOr(d.Compaction, protocol.Compaction{}).Window
	var list []turn.Model
	add := func(name string, window int) {
		provider, _, _ := settings.SplitModel(name)
		list = append(list, turn.Model{Name: name, Provider: provider, Window: window})
	}
	add(d.Model, valueOr(given, pin.Window))
	for _, name := range d.Fallback {
		own := cmp.Or(pin.FallbackWindows[name], valueOr(given, 0))
		add(name, min(own, valueOr(given, own)))
	}
	return list
}

func overhead(pin rows.Pin) int {
	size := len(pin.Definition.Instructions)
	for _, spec := range pin.Tools {
		size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return size / turn.BytesPerToken
}

// compactionShares keeps the default for keep below a low at.
func compactionShares(c protocol.Compaction) (at, keep float64) {
	at = valueOr(c.At, defaultCompactAt)
	return at, valueOr(c.Keep, min(defaultCompactKeep, at/2))
}

// planCache shares plans by hash. When it is full it starts over: runs keep the plans that they hold.
type planCache struct {
	mu    sync.Mutex
	plans map[string]*Plan
	bytes int
}

func (c *planCache) get(hash string) *Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plans[hash]
}

func (c *planCache) put(plan *Plan) {
	const capacity, overhead = 16 << 20, 2 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plans == nil || c.bytes > capacity {
		c.plans, c.bytes = map[string]*Plan{}, 0
	}
	c.plans[plan.Hash] = plan
	c.bytes += len(plan.Encoded) + overhead
}
