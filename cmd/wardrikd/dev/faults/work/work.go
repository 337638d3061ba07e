//go:build linux

package work

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

// Work is everything that uses the cluster.
type Work struct {
	Provider *Provider
	// Light has clients rest for longer between requests. Set it before Start.
	Light bool

	seed     uint64
	lab      *lab.Lab
	token    string
	recorder *history.Recorder
	http     *http.Client
	start    protocol.Cursor // from before the first event
	soaking  bool            // if so, nothing is recorded
	writes   atomic.Int64

	firstRelease bool // if so, the work leaves out what came later

	mu      sync.Mutex
	budgets map[string]int64 // by every agent that may have been defined
	ticks   []ticks
	readers []*reader

	clients, servants group
}

// group is goroutines that end together.
type group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (g *group) stop() {
	g.cancel()
	g.running.Wait()
}

// New starts the provider, and nothing that calls the cluster.
func New(ctx context.Context, seed uint64, l *lab.Lab, token string, recorder *history.Recorder) (*Work, error) {
	provider, err := newProvider()
	w := &Work{
		Provider: provider, seed: seed, lab: l, token: token, recorder: recorder, budgets: map[string]int64{},
		http: &http.Client{Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, MaxIdleConnsPerHost: 64,
			IdleConnTimeout: 10 * time.Second,
		}},
	}
	w.clients.ctx, w.clients.cancel = context.WithCancel(ctx)
	w.servants.ctx, w.servants.cancel = context.WithCancel(ctx)
	return w, err
}

// Start sets the cluster up, and starts the workers, the readers and so many clients that talk to agents.
func (w *Work) Start(talkers int) error {
	if err := w.prepare(nil); err != nil {
		return err
	}
	// One agent in four has two clients.
	agents := talkers - talkers/5
	for i := range talkers {
		agent := fmt.Sprint("talk", i%agents)
		w.spawn(&w.clients, fmt.Sprint("t", i), func(a *actor) { a.talk(agent, i%agents%2 == 0) })
		if i < 3 {
			w.read(agent)
		}
	}
	w.read("")
	for i := 0; i < sharers && !w.firstRelease; i++ {
		w.spawn(&w.clients, fmt.Sprint("p", i), func(a *actor) { a.share(sharer(i)) })
	}
	for i := range 3 {
		w.spawn(&w.clients, fmt.Sprint("d", i), (*actor).defineAndRead)
	}
	for i := range 2 {
		if !w.firstRelease {
			w.spawn(&w.clients, fmt.Sprint("l", i), func(a *actor) { a.lead(fmt.Sprint("lead", i)) })
		}
		w.spawn(&w.clients, fmt.Sprint("k", i), (*actor).watchClocks)
		w.spawn(&w.clients, fmt.Sprint("s", i), (*actor).storeSecrets)
	}
	w.spawn(&w.clients, "r", (*actor).revokeTokens)
	w.spawn(&w.clients, "h", (*actor).deliverWebhooks)
	w.spawn(&w.clients, "o", (*actor).drainNodes)
	return nil
}

// prepare points the cluster at the provider, and connects the workers.
func (w *Work) prepare(retentionDays *float64) error {
	a := w.actor(w.clients.ctx, "setup")
	settings := protocol.Settings{
		Endpoints:     map[string]protocol.Endpoint{"fake": {API: "openai", BaseURL: w.Provider.url}},
		Prices:        map[string]protocol.Price{fakeModel: {Input: new(3.0), Output: new(15.0), Window: 1 << 20}},
		RetentionDays: retentionDays,
	}
	var survey protocol.Nodes
	if err := w.patiently(a.ctx, w.lab.Members()[0], "/v1/deployment/nodes", &survey); err != nil {
		return err
	}
	w.firstRelease = survey.Level == 0
	if !w.firstRelease {
		settings.Imposed = sharedCap()
	}
	var head struct{ Cursor protocol.Cursor }
	if !a.sendUntilAnswered(write(history.Op{Kind: "settings"}, http.MethodPut, "/v1/deployment/settings", settings)) ||
		!a.sendUntilAnswered(get("/v1/events/head", &head)) {
		return fmt.Errorf("the cluster did not take its settings")
	}
	w.start = head.Cursor
	for i := range 3 {
		w.spawn(&w.servants, fmt.Sprint("w", i), func(a *actor) { a.serveTools(i) })
	}
	return nil
}

func (w *Work) actor(ctx context.Context, name string) *actor {
	stream := fnv.New64a()
	stream.Write([]byte(name))
	return &actor{
		Work: w, Rand: rand.New(rand.NewPCG(w.seed, stream.Sum64())), name: name, ctx: ctx,
		shunned: map[*lab.Machine]time.Time{},
	}
}

func (w *Work) spawn(g *group, name string, act func(*actor)) {
	g.running.Go(func() { act(w.actor(g.ctx, name)) })
}

func (w *Work) record(op history.Op) history.Op {
	if op.Writes && op.Outcome == history.OK {
		w.writes.Add(1)
	}
	if !w.soaking {
		w.recorder.With(func(h *history.History) { h.Ops = append(h.Ops, op) })
	}
	return op
}

// Writes is how many have been acknowledged so far.
func (w *Work) Writes() int { return int(w.writes.Load()) }

// StopClients leaves only the workers and the readers.
func (w *Work) StopClients() { w.clients.stop() }

// Close stops everything.
func (w *Work) Close() {
	w.clients.stop()
	w.servants.stop()
	w.Provider.server.Close()
	w.http.CloseIdleConnections()
}
