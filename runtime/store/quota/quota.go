// Package quota measures what each org stores, and refuses new work past a quota in Settings.
//
// Nothing is counted as it is written, so no turn has a row to contend for and no count can drift. A node adds up an
// org's rows in its own replica when it is asked about that org, as often as a small share of one core allows.
//
// It is internal to Wardrik and may change in any release.
package quota

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// A measure is paid for with a rest of restFactor times its length, for each org that the node measures. So they
	// take a twentieth of a core in all. An org may run up to credit in debt, which keeps a small one's figure exact.
	restFactor = 20
	credit     = 10 * time.Second
	// patience is how long new work waits for a measure, before it goes by the last one.
	patience = 250 * time.Millisecond
	// fastestFill is more bytes a second than the log takes. An org with much room needs no measure for a while.
	fastestFill = 256 << 20
	// keptFor is how long the figure of an org that nobody asks about is kept.
	keptFor = time.Hour
)

// Meter is one node's measures. It is safe for concurrent use.
type Meter struct {
	node     *cluster.Node
	settings *config.Cache
	ctx      context.Context
	running  sync.WaitGroup

	mu   sync.Mutex
	orgs map[string]*org
}

type org struct {
	last measure
	// paid is when the rests for its measures so far are over.
	paid time.Time
	// underWay, unless nil, is closed when the measure in progress ends.
	underWay chan struct{}
}

type measure struct {
	protocol.Storage
	// settings is the revision whose quotas it has.
	settings fsm.Position
	at       time.Time
	took     time.Duration
	err      error
}

// New returns a Meter that measures until ctx ends.
func New(ctx context.Context, node *cluster.Node, settings *config.Cache) *Meter {
	return &Meter{ctx: ctx, node: node, settings: settings, orgs: map[string]*org{}}
}

// Wait returns once the measures in progress have ended. Call it after the context has.
func (m *Meter) Wait() {
	m.mu.Lock() // whoever holds it may have seen the context live, and be about to start one
	m.orgs = map[string]*org{}
	m.mu.Unlock()
	m.running.Wait()
}

// Check refuses new work for an agent that a used-up quota counts. With no quota it costs nothing.
func (m *Meter) Check(ctx context.Context, agent protocol.AgentID) error {
	return m.CheckWith(ctx, agent, 0)
}

// CheckWith is Check for work that has already stored some bytes where no measure looks.
func (m *Meter) CheckWith(ctx context.Context, agent protocol.AgentID, unmeasured int64) error {
	current := m.settings.Read(rows.NewReader(m.node.Store()))
	counts := func(q protocol.Quota) bool { return access.Permits(q.Resources, agent) }
	if !slices.ContainsFunc(current.Quotas, counts) {
		return nil
	}
	last, underWay := m.refresh(agent.Org(), current.Revision, true)
	if underWay != nil && last.took < patience {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		last = m.await(ctx, agent.Org(), underWay)
	}
	for _, q := range current.Quotas { // not the measure's, since one may have been raised or dropped since
		used := unmeasured
		same := func(use protocol.QuotaUse) bool { return slices.Equal(use.Resources, q.Resources) }
		if i := slices.IndexFunc(last.Quotas, same); i >= 0 {
			used += last.Quotas[i].Used
		}
		if used >= q.Bytes && counts(q) {
			return protocol.Errorf(protocol.QuotaExceeded,
				"%s stores %d bytes, and its quota is %d; delete conversations, files or agents, or have it raised",
				cmp.Or(agent.Org(), protocol.Deployment), used, q.Bytes)
		}
	}
	return nil
}

// Storage returns the newest figure that the node can afford for an org, which is "" for the agents outside any.
func (m *Meter) Storage(ctx context.Context, name string) (protocol.Storage, error) {
	last, underWay := m.refresh(name, m.settings.Read(rows.NewReader(m.node.Store())).Revision, false)
	if underWay != nil {
		last = m.await(ctx, name, underWay)
	}
	return last.Storage, cmp.Or(ctx.Err(), m.ctx.Err(), last.err)
}

func (m *Meter) await(ctx context.Context, name string, underWay <-chan struct{}) (last measure) {
	select {
	case <-underWay:
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.orgs[name]; o != nil {
		last = o.last
	}
	return last
}

// refresh begins a measure if one is due. If lazy, none is due while the org cannot have used up a quota.
func (m *Meter) refresh(name string, settings fsm.Position, lazy bool) (last measure, underWay <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.orgs[name]
	if o == nil {
		maps.DeleteFunc(m.orgs, func(_ string, o *org) bool {
			return o.underWay == nil && time.Since(o.paid) > keptFor
		})
		o = new(org)
		m.orgs[name] = o
	}
	due := time.Until(o.paid) < credit && (!lazy || o.last.mayBeFull())
	if o.underWay == nil && m.ctx.Err() == nil && (due || o.last.settings != settings) {
		o.underWay = make(chan struct{})
		m.running.Go(func() { m.record(o, m.measure(name)) })
	}
	return o.last, o.underWay
}

func (last measure) mayBeFull() bool {
	written := time.Since(last.at).Seconds() * fastestFill
	return len(last.Quotas) == 0 || slices.ContainsFunc(last.Quotas, func(use protocol.QuotaUse) bool {
		return float64(use.Bytes-use.Used) <= written
	})
}

func (m *Meter) record(o *org, taken measure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.paid.Before(taken.at) {
		o.paid = taken.at
	}
	o.paid = o.paid.Add(taken.took * restFactor * time.Duration(len(m.orgs)))
	if taken.err == nil {
		o.last = taken
	} else {
		o.last.err = taken.err
	}
	close(o.underWay)
	o.underWay = nil
}

func (m *Meter) measure(name string) (taken measure) {
	// What the caller has just deleted must count, though it went through another node.
	err := m.node.QuietBarrier(m.ctx)
	r := rows.NewReader(m.node.Store())
	r.Fail(err)
	current := m.settings.Read(r)
	taken.at, taken.settings = time.Now(), current.Revision
	taken.Storage = protocol.Storage{Org: cmp.Or(name, protocol.Deployment), Quotas: []protocol.QuotaUse{}}
	keys := fsm.Prefix(rows.Agents)
	if name != "" {
		keys = fsm.Prefix(rows.Agents + name + "/")
	}
	used := map[int]int64{} // by the quota's place in Settings
	r.Agents(keys, func(agent rows.Agent) bool {
		if agent.ID.Org() != name {
			return true
		}
		bytes := r.StoredBytes(agent)
		taken.Bytes += bytes
		for i, q := range current.Quotas {
			if access.Permits(q.Resources, agent.ID) {
				used[i] += bytes
			}
		}
		r.Fail(m.ctx.Err())
		return true
	})
	for _, i := range slices.Sorted(maps.Keys(used)) {
		taken.Quotas = append(taken.Quotas, protocol.QuotaUse{Quota: current.Quotas[i], Used: used[i]})
	}
	taken.took, taken.err = time.Since(taken.at), r.Err()
	return taken
}
