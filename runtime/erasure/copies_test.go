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
