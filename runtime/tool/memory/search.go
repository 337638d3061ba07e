package memory

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/index"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	defaultHits = 5
	// queryTimeout is how long a search waits for its query's vector before it goes by words alone.
	queryTimeout = 3 * time.Second
)

// Search reads this node's replica, so the caller must have caught up with the log.
func (s *Service) Search(ctx context.Context, agent rows.Agent, q index.Query) (found protocol.Hits, err error) {
	switch q.Limit = cmp.Or(q.Limit, defaultHits); {
	case strings.TrimSpace(q.Text) == "" || len(q.Text) > protocol.MaxQueryBytes:
		return found, protocol.Errorf(protocol.InvalidRequest,
			"query: must have some words, in at most %d bytes", protocol.MaxQueryBytes)
	case q.Limit < 1 || q.Limit > protocol.MaxHits:
		return found, protocol.Errorf(protocol.InvalidRequest, "limit: must be from 1 to %d", protocol.MaxHits)
	}
	memory, err := s.catchUp(ctx, agent)
	switch {
	case err != nil:
		return found, err
	case !memory.On():
		return found, protocol.Errorf(protocol.InvalidRequest,
			"agent: %s has no memory; add memory: true to its definition", agent.ID)
	case memory.Embeddings != "":
		q.Vector, found.Warning, err = s.embedQuery(ctx, agent, memory.Embeddings, q.Text)
		if err != nil {
			return found, err
		}
	}
	leave, err := s.Room.Searches.Enter(ctx, agent.ID.Org(), 1)
	if err != nil {
		return found, err
	}
	defer leave()
	view := s.Node.Store().View()
	defer view.Close()
	paced, done := s.Room.PaceRows(ctx, agent.ID.Org(), view)
	defer done()
	r := rows.NewReader(paced)
	found.Hits = index.Search(r, agent, q)
	return found, r.Err()
}

// catchUp returns an agent's memory once its index has every file. That takes work only after memory was turned on.
func (s *Service) catchUp(ctx context.Context, agent rows.Agent) (memory *protocol.Memory, err error) {
	for more := true; more && err == nil; {
		more, err = s.commit(ctx, func(tx *rows.Tx) {
			memory = nil
			if tx.Exists(agent) {
				memory = tx.Definition(agent).Memory
				index.CatchUp(tx, agent, memory)
			}
		})
	}
	return memory, err
}

// embedQuery returns a vector, or else a warning that says why there is none.
func (s *Service) embedQuery(
	ctx context.Context, agent rows.Agent, name, text string,
) (vector []float32, warning string, err error) {
	var p payer
	if err := s.read(func(r *rows.Reader) { p = s.payerOf(r, agent) }); err != nil {
		return nil, "", err
	}
	if s.spent(p) {
		return nil, "searched by words alone, since the agent's budget is spent", nil
	}
	release, room := s.reserveEmbedding(ctx, p, name, []string{text}, queryTimeout)
	defer release()
	if !room {
		return nil, "searched by words alone, since a shared budget has no room", nil
	}
	embedded := s.Models.Embed(ctx, agent.ID, name, []string{text}, queryTimeout)
	if embedded.Error != nil {
		warning = "searched by words alone: " + embedded.Error.Message
	} else {
		vector = embedded.Vectors[0]
	}
	// A caller who hangs up does not undo the call.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	_, err = s.commit(ctx, func(tx *rows.Tx) { p.charge(tx, name, spendOf(embedded.Usage, embedded.Cost)) })
	return vector, warning, err
}
