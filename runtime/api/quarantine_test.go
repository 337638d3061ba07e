package api_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// saboteur makes the actors of chosen agents panic at a point.
type saboteur struct {
	mu    sync.Mutex
	rules map[protocol.AgentID]func(ctx context.Context, point string)
}

func (s *saboteur) options() runtimetest.Options {
	s.rules = map[protocol.AgentID]func(context.Context, string){}
	return runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
			s.mu.Lock()
			rule := s.rules[at.Target.Agent]
			s.mu.Unlock()
			if rule != nil {
				rule(ctx, at.Name)
			}
		}
	}}
}

func (s *saboteur) set(k talk, rule func(ctx context.Context, point string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules[k.target.Agent] = rule
}

func panicAt(name string) func(context.Context, string) {
	return func(_ context.Context, point string) {
		if point == name {
			panic("a user's private words")
		}
	}
}

func (k talk) stored() (*rows.Reader, rows.Conversation) {
	n := k.c.Running()[0]
	runtimetest.Equal(k, "the barrier's error", n.Barrier(k.ctx), nil)
	r := rows.NewReader(n.Store())
	agent, _ := r.Agent(k.target.Agent)
	return r, agent.Conversation(k.target.Conversation)
}

// damage replaces one of the conversation's rows with bytes that are not JSON.
func (k talk) damage(key func(rows.Conversation) string) {
	_, id := k.stored()
	n := k.c.Running()[0]
	command := fsm.Command{ID: n.Store().NewID()}
	command.Put(key(id), []byte(`{"owner":`))
	must.Get(n.Commit(k.ctx, &command))(k)
}

func (k talk) tryAsk() error {
	return runtimetest.ErrorOf(k.root.Ask(k.ctx, k.target, protocol.Ask{Content: "hello"}))
}

func (k talk) listedAsQuarantined() bool {
	return slices.ContainsFunc(must.Get(k.root.Nodes(k.ctx))(k).Quarantines, func(q protocol.Quarantine) bool {
		return q.Agent.ID == string(k.target.Agent) && q.Conversation == k.target.Conversation
	})
}

// checkMended wants a conversation that answers, with a sound log and no trace of its failures.
func (k talk) checkMended() {
	k.Helper()
	runtimetest.Equal(k, "the next reply", k.reply("after", "well again").Status, protocol.RunCompleted)
	runtimetest.Equal(k, "the log's flaw", runtimetest.CheckLog(k.c.Events(k.c.Running()[0], k.target)), nil)
	runtimetest.Equal(k, "the snapshot's quarantine", k.read().Quarantine, "")
	r, id := k.stored()
	runtimetest.Equal(k, "the fault", r.Fault(id), rows.Fault{})
	runtimetest.Equal(k, "the rows in indexes", len(r.SearchIndexes(id)), 0)
}

// quarantineByPanics has every step of a conversation with a run and a waiting message panic.
func (k talk) quarantineByPanics(s *saboteur) {
	k.reply("m0", "kept")
	k.begin("m1")
	k.ask("m2", "waits")
	s.set(k, panicAt("before commit"))
	clustertest.Eventually(k, "it is quarantined", func() bool {
		runtimetest.Refused(k, k.tryAsk(), protocol.Internal)
		return k.listedAsQuarantined()
	})
	s.set(k, nil)
	err := k.tryAsk()
	runtimetest.Refused(k, err, protocol.Internal, "quarantined", "panicked", "cancel", "clear")
	runtimetest.Equal(k, "the panic's words show", strings.Contains(err.Error(), "private"), false)
	runtimetest.Equal(k, "the snapshot's quarantine", k.read().Quarantine, "its code panicked")
	runtimetest.Equal(k, "the status", k.read().Status, protocol.Asleep)
}

func TestQuarantine(t *testing.T) {
	var s saboteur
	c := runtimetest.Start(t, 3, s.options())

	t.Run("one panic costs the run nothing", func(t *testing.T) {
		k := newTalk(t, c.In(t), "")
		var once sync.Once
		s.set(k, func(ctx context.Context, point string) {
			if point == "before model" {
				once.Do(func() { panic("once") })
			}
		})
		runtimetest.Equal(t, "the reply", k.reply("m1", "hello").Status, protocol.RunCompleted)
		k.checkMended()
	})

	t.Run("cancel lifts it and keeps the history", func(t *testing.T) {
		k := newTalk(t, c.In(t), "C1")
		k.quarantineByPanics(&s)
		runtimetest.Equal(t, "the cancel's error", k.root.Cancel(k.ctx, k.target, false), nil)
		k.checkMended()
		runtimetest.Equal(t, "the runs", k.statuses(), "completed cancelled completed completed")
		runtimetest.Equal(t, "the timeline's length",
			len(must.Get(k.root.Timeline(k.ctx, k.target, protocol.PageBack{}))(k).Items), 8)
	})

	t.Run("clear ends its runs", func(t *testing.T) {
		k := newTalk(t, c.In(t), "")
		k.quarantineByPanics(&s)
		must.Get(k.root.Clear(k.ctx, k.target))(k)
		k.checkMended()
		runtimetest.Equal(t, "the runs", k.statuses(), "completed failed failed completed")
	})

	onBothConversations(t, c, "a damaged head", func(k talk) {
		k.reply("m0", "kept")
		k.begin("m1")
		k.ask("m2", "waits")
		k.damage(rows.Conversation.Head)
		runtimetest.Refused(k, k.tryAsk(), protocol.Internal, "quarantined", "cannot be read", "clear")
		runtimetest.Refused(k, k.root.Cancel(k.ctx, k.target, false), protocol.Internal, "quarantined")
		runtimetest.Refused(k, runtimetest.ErrorOf(k.root.Runs(k.ctx, k.target, protocol.PageBack{})),
			protocol.Internal, "damaged", "clear")
		runtimetest.Equal(k, "status names it", k.listedAsQuarantined(), true)
		listed := must.Get(k.root.Agents(k.ctx, protocol.AgentQuery{}))(k).Agents
		runtimetest.Equal(k, "the list marks it", slices.ContainsFunc(listed, func(a protocol.Summary) bool {
			return a.ID == k.target.Agent && a.Conversation == k.target.Conversation && a.Quarantine != ""
		}), true)
		runtimetest.Equal(k, "the backup's error", k.root.Backup(k.ctx, io.Discard), nil)

		must.Get(k.root.Clear(k.ctx, k.target))(k)
		runtimetest.Equal(k, "status names it", k.listedAsQuarantined(), false)
		k.checkMended()
		runtimetest.Equal(k, "the runs", k.statuses(), "completed failed failed completed")
		runtimetest.Equal(k, "an ended message, sent again", k.reply("m0", "kept").Status, protocol.RunCompleted)
		runtimetest.Equal(k, "a dropped message, sent again", k.reply("m2", "waits").Status, protocol.RunFailed)
	})

	t.Run("forget sweeps a damaged head", func(t *testing.T) {
		k := newTalk(t, c.In(t), "")
		k.begin("m1")
		k.damage(rows.Conversation.Head)
		runtimetest.Refused(k, k.tryAsk(), protocol.Internal, "quarantined")
		r, id := k.stored()
		runtimetest.Equal(t, "the error", k.root.Forget(k.ctx, k.target.Agent), nil)
		runtimetest.Equal(t, "status names it", k.listedAsQuarantined(), false)
		clustertest.Eventually(t, "its rows are swept", func() bool {
			return r.Get(id.Head()).Revision == 0 && r.Get(id.Fault()).Revision == 0 && r.SearchIndexes(id) == nil
		})
		k.define(protocol.Definition{})
		k.checkMended()
	})

	t.Run("a damaged history", func(t *testing.T) {
		k := newTalk(t, c.In(t), "")
		k.reply("m0", "kept")
		must.Get(k.root.Stop(k.ctx, k.target))(k)
		k.damage(func(id rows.Conversation) string { return id.Entry(0) })
		for range 4 {
			runtimetest.Refused(t, k.tryAsk(), protocol.Internal)
		}
		runtimetest.Refused(t, k.tryAsk(), protocol.Internal, "quarantined", "cannot be read", "clear")
		must.Get(k.root.Clear(k.ctx, k.target))(k)
		k.checkMended()
	})

	t.Run("failover does not reset the count", func(t *testing.T) {
		k := newTalk(t, c.In(t), "")
		owner := c.Owner(k.target)
		k.root = c.Root(c.Running(owner)[0])
		var calls atomic.Int32
		s.set(k, func(ctx context.Context, point string) {
			if point != "before model" {
				return
			}
			call := calls.Add(1)
			if call != 3 {
				panic("again")
			}
			<-ctx.Done() // until its node is killed
		})
		k.ask("m1", "hello")
		clustertest.Eventually(t, "it has panicked twice", func() bool { return calls.Load() == 3 })
		c.Kill(owner)
		clustertest.Eventually(t, "the run has failed", func() bool {
			runs, err := k.root.Runs(k.ctx, k.target, protocol.PageBack{})
			return err == nil && runs.Runs[0].Status == protocol.RunFailed
		})
		runtimetest.Equal(t, "the model calls", calls.Load(), 4)
		runtimetest.Refused(t, k.reply("m1", "hello").Error, protocol.Internal, "3 tries", "panicked")
		s.set(k, nil)
		k.checkMended()
	})
}

func TestADamagedHeadIsMendedBelowTheLevelWithNoNewRow(t *testing.T) {
	c := runtimetest.Start(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})
	k := newTalk(t, c, "")
	k.reply("m0", "kept")
	k.damage(rows.Conversation.Head)
	runtimetest.Refused(t, k.tryAsk(), protocol.Internal, "quarantined")
	r, id := k.stored()
	runtimetest.Equal(t, "the fault's revision", r.Get(id.Fault()).Revision, 0)
	must.Get(k.root.Clear(k.ctx, k.target))(k)
	k.checkMended()
}

func TestAParkedConversationWithADamagedHeadLeavesTheListsWhole(t *testing.T) {
	runtimetest.StartSuite(t, 1, runtimetest.Options{}).CaseOnBoth("parked", damageParked)
}

func damageParked(s *runtimetest.Fixture) {
	t := s.T
	s.ParkOnRefund(`{}`)
	k := talk{T: t, c: s.Cluster, ctx: s.Ctx, root: s.Ops(), target: s.Target}
	k.damage(rows.Conversation.Head)
	runtimetest.Equal(t, "the interrupts",
		len(must.Get(k.root.Interrupts(k.ctx, protocol.Selection{}, protocol.Page{}))(k).Interrupts), 0)
	must.Get(k.root.Clear(k.ctx, k.target))(k)
	runtimetest.Equal(t, "the parked", must.Get(k.root.Nodes(k.ctx))(k).Parked, 0)
	k.checkMended()
	s.Ran("")
}
