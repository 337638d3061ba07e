package memory

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	batchTimeout = time.Minute
	// batchesInTurn is how many batches an agent has embedded before others get their turn.
	batchesInTurn = 32
	embedPause    = 15 * time.Second
)

// Index is the handler of rows.Indexing. It indexes the files from before memory was turned on, and embeds passages.
func (s *Service) Index(ctx context.Context, key, subject string) {
	agent := rows.ParseConversation(subject).Agent
	_, busy := s.indexing.LoadOrStore(agent, nil)
	if busy {
		return
	}
	defer s.indexing.Delete(agent)
	// A write that asks again in the same second moves this, and the row then stays.
	asked := rows.NewReader(s.Node.Store()).Get(key).Revision
	if _, err := s.catchUp(ctx, agent); err != nil {
		return
	}
	again, err := s.embedPending(ctx, agent)
	if err != nil {
		return
	}
	_, _ = s.commit(ctx, func(tx *rows.Tx) { // a row that stays is offered again
		if tx.Get(key).Revision == asked {
			tx.Delete(key)
		}
		if !again.IsZero() {
			tx.Put(rows.Indexing.At(again, subject), nil)
		}
	})
}

// embedPending returns when to go on, or zero if every passage has its vector.
func (s *Service) embedPending(ctx context.Context, agent rows.Agent) (again time.Time, err error) {
	// Rounded, so that all of an agent's rows in the queue become one while its endpoint is down.
	later := func() time.Time { return wall.Now().Truncate(embedPause).Add(embedPause) }
	for range batchesInTurn {
		var batch index.Batch
		var p payer
		err := s.read(func(r *rows.Reader) {
			if r.Exists(agent) {
				batch, p = index.NextBatch(r, agent), s.payerOf(r, agent)
			}
		})
		switch {
		case err != nil || len(batch.Texts) == 0:
			return again, err
		case s.spent(p) || s.Node.LowOnDisk():
			return later(), nil
		}
		settled, err := s.embedBatch(ctx, p, batch)
		if err != nil || !settled {
			return later(), err
		}
	}
	return wall.Now(), nil
}

// embedBatch reports whether the batch needs no other try.
func (s *Service) embedBatch(ctx context.Context, p payer, batch index.Batch) (settled bool, err error) {
	release, room := s.reserveEmbedding(ctx, p, batch.Model, batch.Texts, embedPause)
	defer release()
	if !room {
		return false, nil
	}
	embedded := s.Models.Embed(ctx, p.agent.ID, batch.Model, batch.Texts, batchTimeout)
	// Passages that the model will never take must not hold up the rest.
	settled = embedded.Error == nil || embedded.Error.Type == model.InputRefused
	_, err = s.commit(ctx, func(tx *rows.Tx) {
		p.charge(tx, batch.Model, spendOf(embedded.Usage, embedded.Cost))
		if settled && tx.Exists(p.agent) {
			batch.Keep(tx, p.agent, embedded.Vectors)
		}
	})
	if embedded.Error != nil && ctx.Err() == nil {
		s.Log.Warn("could not embed passages", "agent", p.agent.ID, "error", embedded.Error)
	}
	return settled, err
}
