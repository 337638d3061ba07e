package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/gossip"
)

const (
	formInterval = 50 * time.Millisecond
	// A founder acts within foundingTime of asking for pledges, which bind for much longer.
	foundingTime = 3 * time.Second
	pledgeTime   = 15 * time.Second
)

// formation is how a new node comes to have a cluster: it adopts one that it sees, or takes part in founding one.
// A founder needs a pledge from every node that it sees, and a node has one pledge out at a time, so two founders
// that see a node in common cannot both succeed.
type formation struct {
	mu        sync.Mutex
	identity  identity
	seeds     seedAnswers // nil before the first round
	pledge    pledge
	pledgedAt time.Time
	waiting   string // what for, in words
}

type pledge struct {
	Founder string `json:"founder"`
	Attempt string `json:"attempt"`
}

// founded ends an attempt.
type founded struct {
	pledge
	Cluster string `json:"cluster"` // empty if it failed
}

// ClusterID is the cluster's random, permanent ID. It is empty until a new node has found its cluster.
func (n *Node) ClusterID() string {
	n.formation.mu.Lock()
	defer n.formation.mu.Unlock()
	return n.formation.identity.Cluster
}

func (n *Node) formerCluster() string {
	n.formation.mu.Lock()
	defer n.formation.mu.Unlock()
	return n.formation.identity.Former
}

func (f *formation) setSeeds(answers seedAnswers) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seeds = answers
}

func (f *formation) progress() (seeds seedAnswers, waiting string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seeds, f.waiting
}

func (n *Node) form() {
	var logged string
	for n.ClusterID() == "" {
		waiting := n.tryToForm()
		n.formation.mu.Lock()
		n.formation.waiting = waiting
		n.formation.mu.Unlock()
		if waiting != "" && waiting != logged && n.uptime() > time.Second {
			n.log.Info(waiting)
			logged = waiting
		}
		if !sleep(n.ctx, formInterval, nil) {
			return
		}
	}
}

// tryToForm takes one step towards having a cluster, and returns what is still awaited.
func (n *Node) tryToForm() string {
	if len(n.cfg.Join) == 0 && n.cfg.Expect <= 1 && !n.isRebuilding() {
		n.bootstrap(nil)
		return ""
	}
	seeds, _ := n.formation.progress() // before the peers, so that those include every seed that answered
	peers := n.gossip.Peers()
	current := func(c gossip.Card) bool {
		return c.Cluster != "" && !slices.ContainsFunc(peers, func(heir gossip.Card) bool {
			return heir.Former == c.Cluster
		})
	}
	if i := slices.IndexFunc(peers, current); i >= 0 {
		n.adopt(peers[i].Cluster, nil)
		return ""
	}
	if n.isRebuilding() { // it had a cluster, and an empty one must not take its place
		return n.rebuildProblem()
	}
	names, expect, first := map[string]bool{n.self.Name: true}, n.cfg.Expect, true
	for _, c := range peers {
		if c.Name == n.self.Name && n.connected(c.ID) &&
			cmp.Or(cmp.Compare(c.Started, n.opened.UnixMilli()), cmp.Compare(c.ID, n.self.ID)) < 0 {
			n.fail(errors.New(nameTaken(c.Name, c.RPC)))
		}
		names[c.Name], expect, first = true, max(expect, c.Expect), first && (c.Expect == 0 || c.ID > n.self.ID)
	}
	switch {
	case expect == 0:
		return "waiting for a cluster to answer at " + strings.Join(n.cfg.Join, ", ") + " (a new one needs --expect)"
	case len(names) < expect:
		return fmt.Sprintf("waiting for %d nodes to form a cluster: %d found", expect, len(names))
	case len(n.cfg.Join) > 0 && !seeds.majority():
		return "waiting for more than half of the --join addresses to answer before forming a cluster"
	case n.cfg.Expect > 0 && first && len(names) == len(peers)+1:
		n.bootstrap(peers)
	}
	return "forming a cluster"
}

// bootstrap starts a cluster with peers, if every one of them is new and pledges itself.
func (n *Node) bootstrap(peers []gossip.Card) {
	ids := []string{n.self.ID}
	for _, c := range peers {
		ids = append(ids, c.ID)
	}
	result := founded{pledge: pledge{Founder: n.self.ID, Attempt: randomID()}}
	if n.askAll(ids, methodPledge, result.pledge) {
		if id := randomID(); n.adopt(id, ids[:min(len(ids), maxVoters)]) {
			result.Cluster = id
			n.log.Info("formed a new cluster", "cluster", id, "nodes", len(ids))
		}
	}
	n.askAll(ids, methodFounded, result) // whoever misses this learns by gossip, or waits out its pledge
}

// askAll reports whether every node agreed within foundingTime.
func (n *Node) askAll(ids []string, method string, request any) bool {
	deadline := time.Now().Add(foundingTime)
	ctx, cancel := context.WithDeadline(n.ctx, deadline)
	defer cancel()
	agreed := make([]bool, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() { _ = n.ask(ctx, id, method, request, &agreed[i]) }) // no answer is no agreement
	}
	calls.Wait()
	return !slices.Contains(agreed, false) && time.Now().Before(deadline)
}

func (n *Node) servePledge(_ context.Context, p pledge) (bool, error) {
	seesCluster := slices.ContainsFunc(n.gossip.Peers(), func(c gossip.Card) bool { return c.Cluster != "" })
	f := &n.formation
	f.mu.Lock()
	defer f.mu.Unlock()
	bound := f.pledge.Founder != p.Founder && time.Since(f.pledgedAt) < pledgeTime
	uninformed := f.seeds == nil && len(n.cfg.Join) > 0 // its own seeds may yet show it a cluster
	if f.identity.Cluster != "" || bound || uninformed || n.isRebuilding() ||
		seesCluster && p.Founder != n.self.ID {
		return false, nil
	}
	f.pledge, f.pledgedAt = p, time.Now()
	return true, nil
}

func (n *Node) serveFounded(_ context.Context, result founded) (bool, error) {
	if result.Cluster != "" {
		return n.adopt(result.Cluster, nil), nil
	}
	f := &n.formation
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pledge == result.pledge {
		f.pledgedAt = time.Time{}
	}
	return true, nil
}

// adopt binds the data directory to a cluster, unless it has one. The founder passes the first voters.
// Raft's connections are refused until then, so a log never exists without the ID of its cluster.
func (n *Node) adopt(cluster string, voters []string) bool {
	f := &n.formation
	f.mu.Lock()
	if f.identity.Cluster != "" {
		f.mu.Unlock()
		return false
	}
	bound := f.identity
	bound.Cluster = cluster
	err := bound.save(n.cfg.Dir)
	if err == nil && voters != nil {
		err = n.raft.Bootstrap(voters)
	}
	if err == nil {
		f.identity = bound
	}
	f.mu.Unlock()
	if err != nil {
		n.fail(fmt.Errorf("form a cluster: %w", err))
		return false
	}
	n.gossip.SetCluster(cluster)
	return true
}
