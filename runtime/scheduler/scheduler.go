// Package scheduler does what the leader does by the clock. It works through queues of due times, runs periodic
// sweeps, and wakes the conversations that fenced incarnations had in hand.
//
// All of that may happen twice, since an old leader can overlap with a new one. So a handler only offers: the command
// that acts on a row decides under its own checks.
//
// It is internal to Wardrik and may change in any release.
package scheduler

import (
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// pollInterval is how often the leader looks for due times, and how soon it tries again what failed.
const pollInterval = 200 * time.Millisecond

// Router reaches the owners of conversations.
type Router interface {
	Route(ctx context.Context, target protocol.Target, request conversation.Request) (conversation.Response, error)
	Attend(ctx context.Context, key string, c rows.Conversation) error
	AttendAll(ctx context.Context, keys fsm.Range, parse func(key string) rows.Conversation) bool
}

// Settings reads what notices need of the deployment's Settings.
type Settings interface {
	Read(r *rows.Reader) *config.Settings
	DeploymentSecrets(r *rows.Reader) func(name string) (string, error)
}

// Handler acts on a row that has come due, and deletes or moves it. A row that it leaves is offered again.
type Handler func(ctx context.Context, key, subject string)

// family is the queues that share a handler.
type family struct {
	list   func(thorough bool) []rows.Queue
	atOnce int
	handle Handler
}

// Scheduler runs on every node, and works only while its node leads. Register all work before Run.
type Scheduler struct {
	// CheckQuota, unless nil, refuses an agent whose triggers may not fire.
	CheckQuota func(context.Context, protocol.AgentID) error

	node     *cluster.Node
	store    *fsm.Store
	router   Router
	settings Settings
	log      *slog.Logger
	// client posts notices.
	client *http.Client

	families []family
	jobs     []job
}

// job is work that the leader repeats.
type job struct {
	interval time.Duration
	run      func(context.Context)
}

// New returns a scheduler that serves timeouts, triggers, finished sign-ins, notices and orphans, and sweeps away
// old events, forgotten agents and abandoned restores.
func New(node *cluster.Node, router Router, settings Settings, log *slog.Logger) *Scheduler {
	s := &Scheduler{
		node: node, store: node.Store(), router: router, settings: settings, log: log, client: notice.NewClient(),
	}
	s.Handle(rows.Timeouts, routing.AttendAtOnce, s.offerTimeout)
	s.Handle(rows.Expiries, routing.AttendAtOnce, s.expireConversation)
	s.Handle(rows.Posts, routing.AttendAtOnce, s.offerPost)
	s.Handle(rows.Clocks, routing.AttendAtOnce, s.offerClock)
	s.Handle(rows.Deliveries, routing.AttendAtOnce, s.expireDelivery)
	s.Handle(rows.SignedIn, notice.AtOnce, s.offerSignIn)
	s.HandleEach(s.noticeQueues, notice.AtOnce, s.postNotice)
	s.Every(pollInterval, s.reviveOrphans)
	s.Every(pollInterval, s.runQueues)
	s.Sweep(sweepInterval, s.sweepEvents)
	s.Sweep(sweepInterval, sweepForgotten)
	s.Sweep(sweepInterval, s.sweepStaged)
	s.Every(sweepInterval, newExpirer(s).run)
	s.Every(sweepInterval, (&historyKeeper{expirer: newExpirer(s)}).run)
	s.Sweep(time.Minute, sweepUsage)
	s.Sweep(time.Minute, func(tx *rows.Tx) bool { return tx.SweepCopies(s.store.Now()) })
	return s
}

// Handle gives each row of a queue to handle when it comes due, up to atOnce at a time.
func (s *Scheduler) Handle(queue rows.Queue, atOnce int, handle Handler) {
	s.HandleEach(func(bool) []rows.Queue { return []rows.Queue{queue} }, atOnce, handle)
}

// HandleEach is Handle for queues that come and go, each with its own atOnce places so that none holds up another.
// list is called several times a second. It should search the store only when thorough is set, which is seldom.
func (s *Scheduler) HandleEach(list func(thorough bool) []rows.Queue, atOnce int, handle Handler) {
	s.families = append(s.families, family{list: list, atOnce: atOnce, handle: handle})
}

// Every has the leader call run at each interval, and when the members change. Its calls never overlap on one node.
func (s *Scheduler) Every(interval time.Duration, run func(context.Context)) {
	s.jobs = append(s.jobs, job{interval: interval, run: run})
}

// Run works until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.client.CloseIdleConnections()
	var running sync.WaitGroup
	for _, j := range s.jobs {
		running.Go(func() { s.repeat(ctx, j) })
	}
	running.Wait()
}

func (s *Scheduler) repeat(ctx context.Context, j job) {
	for ctx.Err() == nil {
		roster := s.node.Roster()
		if s.node.IsLeader() {
			s.runOnce(ctx, j)
		}
		select {
		case <-roster.Changed():
		case <-time.After(beat.Next(j.interval)):
		case <-ctx.Done():
		}
	}
}

func (s *Scheduler) runOnce(ctx context.Context, j job) {
	defer contain(s.log)
	j.run(ctx)
}

// commit carries out what the leader decided by itself, and reports whether that took effect or had nothing to write.
// What fails comes up again, so only a row that cannot be read is worth logging.
func (s *Scheduler) commit(ctx context.Context, build func(*rows.Tx)) (done bool) {
	_, err := store.Commit(ctx, s.node, store.Transaction{SkipIfNoWrites: true, Build: func(tx *rows.Tx) error {
		build(tx)
		if tx.Err() != nil && ctx.Err() == nil {
			s.log.Error("could not read what was due", "error", tx.Err())
		}
		return nil
	}})
	return err == nil
}

// contain keeps a panic in one piece of work from ending the leader, and then each leader after it. Defer it.
func contain(log *slog.Logger) {
	if value := recover(); value != nil {
		log.Error("scheduled work panicked", "panic", value, "stack", string(debug.Stack()))
	}
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
