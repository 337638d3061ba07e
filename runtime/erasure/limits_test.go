package erasure_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestLimitsOnWhatIsKept(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("history_days removes the quiet conversations alone", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		for _, name := range []string{"", "quiet", "recent"} {
			c := s.Beside(name)
			c.Send("hello")
			c.Completes()
			c.EditRows(func(tx *rows.Tx, c rows.Conversation) {
				var record turn.Record
				tx.Load(c.Run(0), &record)
				record.FinishedAt = record.FinishedAt.Add(-48 * time.Hour)
				tx.Save(c.Run(0), record)
			})
			if name == "recent" {
				c.Send("again")
				c.Completes()
			}
		}
		var fork protocol.Fork
		fork.To.Conversation = "copy"
		must.Get(s.Ops().Fork(s.Ctx, s.Beside("quiet").Target, fork))(s.T)
		s.Configure(func(document *protocol.Settings) { document.HistoryDays = new(1.0) })
		items := func(name string) int {
			return len(must.Get(s.Ops().Timeline(s.Ctx, s.Beside(name).Target, protocol.PageBack{}))(s.T).Items)
		}
		s.Await("the quiet ones go", func() bool { return items("") == 0 && items("quiet") == 0 })
		s.Equal("events of a quiet one", len(s.Beside("quiet").Log()), 0)
		s.Equal("items of the recent one", items("recent"), 4)
		s.Equal("items of a new copy of a quiet one", items("copy"), 2)
		s.Send("the agent is still there")
		s.Completes()
	})

	m.Case("an erasure waits for a fork that broke off", testUnfinishedCopy)
	m.Case("an erasure leaves what others delegated from a main conversation", testFirstSpeaker)

	m.Case("a move to the bucket that broke off holds no erasure up", testBrokenMove)
	m.Case("no later digest reads their turns in a shared conversation", testLaterDigest)
	m.Case("erasures are listed newest first, to those who reach them", func(s *runtimetest.Fixture) {
		owner := s.Runtime(s.Running()[0]).As(access.Grant{
			Roles: []protocol.Role{protocol.Owner}, Resources: []string{s.Org + "/*"},
		})
		for _, name := range []string{"/@b", "-other", "/@c", "/@a"} {
			asked := must.Get(s.Ops().Erase(s.Ctx, s.Org+name))(s.T).RequestedAt
			s.Await("the clock moves on", func() bool { return time.Since(asked) > time.Millisecond })
		}
		first := must.Get(owner.Erasures(s.Ctx, protocol.Page{Limit: 2}))(s.T)
		rest := must.Get(owner.Erasures(s.Ctx, protocol.Page{Limit: 2, After: *first.Next}))(s.T)
		listed := ""
		for _, e := range append(first.Erasures, rest.Erasures...) {
			listed += strings.TrimPrefix(e.Owner, s.Org)
		}
		s.Equal("listed", listed, "/@a/@c/@b")
		s.Equal("there is no more", rest.Next == nil, true)
	})

	m.Case("past a quota new work is refused, and deleting makes room", func(s *runtimetest.Fixture) {
		other := m.Fixture(s.T, "")
		other.DefineAgent(`{}`)
		s.DefineAgent(`{}`)
		s.Configure(func(document *protocol.Settings) { document.Quotas = []protocol.Quota{{Bytes: 250_000}} })
		agent, talk := s.Target.Agent, s.Beside("talk")
		write := func() error { return s.Ops().WriteFile(s.Ctx, agent, "note", "text") }
		must.Get(s.Ops().PutFile(s.Ctx, agent, "blob", make([]byte, 150_000), ""))(s.T)
		talk.Send(strings.Repeat("x", 60_000))
		talk.Completes()

		s.Await("the quota is used up", func() bool { return write() != nil })
		s.Refused(write(), protocol.QuotaExceeded, s.Org, "quota is 250000")
		s.Refused(runtimetest.ErrorOf(s.Ops().Ask(s.Ctx, s.Target, protocol.Ask{Content: "hi"})), protocol.QuotaExceeded)
		s.Refused(runtimetest.ErrorOf(s.Ops().PutFile(s.Ctx, agent, "more", []byte{0}, "")), protocol.QuotaExceeded)
		s.Refused(runtimetest.ErrorOf(s.Ops().Define(s.Ctx, agent+"2", protocol.Definition{Model: s.Model})),
			protocol.QuotaExceeded)
		storage := must.Get(s.Ops().Storage(s.Ctx, s.Org))(s.T)
		if storage.Bytes < 390_000 || storage.Bytes > 600_000 || storage.Quotas[0].Used != storage.Bytes {
			s.T.Errorf("for a blob, and two messages in history and events: %+v", storage)
		}

		talk.Completes() // by sending the same message again
		s.DefineAgent(`{"instructions": "changed"}`)
		other.Send("each org has the quota to itself")
		other.Completes()

		s.OK(s.Ops().ForgetConversation(s.Ctx, talk.Target))
		s.Await("there is room again", func() bool { return write() == nil })
	})
}
