package erasure_test

import (
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func testUnfinishedCopy(f *runtimetest.Fixture) {
	s := &story{Fixture: f}
	s.DefineAgent(`{}`)
	until := time.Now().Add(time.Hour)
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) { // as a fork leaves it whose node dies
		tx.Save(c.Agent.Conversation("fork").Copying(), rows.Copying{Until: until})
	})
	id := must.Get(s.Ops().Erase(s.Ctx, s.Org+"/@maria"))(s.T).ID
	s.Await("the erasure waits for the copy", func() bool {
		var e rows.Erasure
		rows.NewReader(s.Running()[0].Store()).Load(rows.ErasureKey(id), &e)
		return e.Step == "records" && e.Progress.After != nil
	})
	s.EditRows(func(tx *rows.Tx, _ rows.Conversation) { tx.SweepCopies(until.Add(time.Second)) })
	s.awaitErasure(id, "it is done", isDone)
	s.Equal("copies left", len(rowsUnder(f, rows.Copies)), 0)
}

func testFirstSpeaker(f *runtimetest.Fixture) {
	s := &story{Fixture: f}
	maria, tomas := s.Org+"/@maria", s.Org+"/@tomas"
	research := s.define(s.Org+"/research", `{}`)
	support := s.define(s.Org+"/support", calling(research))
	s.say(s.as(maria), support, "", "she happened to speak first")
	s.say(s.as(tomas), support, "", handOn("his own task"))
	e := s.awaitErasure(must.Get(s.Ops().Erase(s.Ctx, maria))(s.T).ID, "it is done", isDone)
	s.Equal("conversations removed", e.Removed.Conversations, 0)
	s.Equal("shared", e.Shared, []protocol.Target{{Agent: support}})
}

func testLaterDigest(f *runtimetest.Fixture) {
	s := &story{Fixture: f}
	s.Provide(s.digester.respond)
	s.DefineAgent(`{"memory": {"scope": "agent"}}`)
	maria, tomas, agent := s.Org+"/@maria", s.Org+"/@tomas", s.Target.Agent
	s.digester.subjects.Store("her illness", "asthma")
	s.digester.subjects.Store("his hobby", "oboe")
	s.say(s.as(maria), agent, "", "her illness")
	s.say(s.as(tomas), agent, "", "his hobby")
	s.awaitErasure(must.Get(s.Ops().Erase(s.Ctx, maria))(s.T).ID, "it is done", isDone)
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
	hits := func(word string) int { return len(must.Get(s.Ops().SearchMemory(s.Ctx, agent, word, 0))(s.T).Hits) }
	s.Await("his turn is digested", func() bool { return hits("oboe") == 1 })
	s.Equal("hits for her turn", hits("asthma"), 0)
}

func testBrokenMove(f *runtimetest.Fixture) {
	s, maria := &story{Fixture: f}, f.Org+"/@maria"
	s.DefineAgent(`{}`)
	s.say(s.as(maria), s.Target.Agent, "hers", "hello")
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) { // as a leader leaves it that dies
		upload := rows.Upload{Key: c.Agent.Conversation("hers").Segment(rows.HistorySeries, 1), ID: "lost"}
		tx.Save(upload.Pending(), time.Now().Add(time.Hour))
	})
	s.awaitErasure(must.Get(s.Ops().Erase(s.Ctx, maria))(s.T).ID, "it is done", isDone)
	s.Equal("uploads left", len(rowsUnder(f, rows.Uploads)), 0)
}
