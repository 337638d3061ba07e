package erasure

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// agentsAtOnce is few, because a step of any of their conversations can make the command conflict.
const agentsAtOnce = 16

// page returns the next rows of a pass over a prefix, and moves past them. It reports whether they are the last.
func (j *job) page(tx *rows.Tx, prefix string) (page []rows.Keyed, last bool) {
	page = tx.Page(fsm.Prefix(prefix).After(string(j.state.Progress.After)), pageRows)
	if len(page) > 0 {
		j.state.Progress.After = []byte(page[len(page)-1].Key)
	}
	return page, len(page) < pageRows
}

func (j *job) revokeTokens(ctx context.Context) error {
	return j.commit(ctx, func(tx *rows.Tx) {
		page, last := j.page(tx, rows.Tokens)
		for _, row := range page {
			var token rows.Token
			tx.Tolerate(func(r *rows.Reader) { r.Decode(row.Key, row.Row, &token) })
			if j.owner.Has(token.Principal.ID) {
				tx.Delete(row.Key)
				j.SignIns.SignOut(tx, token.Principal.ID)
				j.state.Removed.Tokens++
				j.state.Progress.Found = true
			}
		}
		if last {
			j.endPass()
		}
	})
}

func (j *job) forgetAgents(ctx context.Context) error {
	return j.commit(ctx, func(tx *rows.Tx) {
		page := tx.Page(j.owner.Agents(), agentsAtOnce)
		for _, row := range page {
			agent, created := tx.Agent(protocol.AgentID(row.Key[len(rows.Agents):]))
			if created != 0 {
				tx.ForgetAgent(agent)
				j.SignIns.SignOut(tx, agent.ID.Owner())
				j.state.Removed.Agents++
			}
		}
		if len(page) == 0 {
			j.next()
		}
	})
}

func (j *job) removeSignIns(ctx context.Context) error {
	return j.commit(ctx, func(tx *rows.Tx) {
		page, last := j.page(tx, rows.SignIns)
		for _, row := range page {
			if j.owner.Has(j.SignIns.Holder(row)) {
				tx.Delete(row.Key)
				j.state.Progress.Found = true
			}
		}
		if last {
			j.SignIns.SignOut(tx, j.state.Owner)
			j.endPass()
		}
	})
}

// removeRecords removes the rows that lie under no agent, once the sweep has removed those of the forgotten agents.
// That is not only the owner's: another's that was forgotten before the search may have had their conversations.
func (j *job) removeRecords(ctx context.Context) error {
	if ended, err := j.awaitCopies(ctx); !ended {
		return err
	}
	r, swept := rows.NewReader(j.store), true
	r.Scan(fsm.Prefix(rows.Forgotten), func(_ string, row fsm.Row) bool {
		swept = row.Revision > j.state.Progress.Began
		return swept
	})
	if !swept || r.Err() != nil {
		return r.Err()
	}
	return j.commit(ctx, func(tx *rows.Tx) {
		templates := tx.Page(fsm.Prefix(rows.Templates+j.state.Owner+"/"), pageRows)
		for _, row := range templates {
			tx.DeleteTemplate(protocol.TemplateID(row.Key[len(rows.Templates):]))
		}
		if len(templates) < pageRows {
			tx.DeleteSecrets(j.state.Owner)
			tx.EraseUsage(j.state.Owner)
			unbindRooms(tx, j.owner)
			j.next()
		}
	})
}

func (j *job) awaitBucket(ctx context.Context) error {
	after := string(j.state.Progress.After)
	// A trial, so that waiting commits nothing.
	trial := rows.NewTx(j.store, fsm.ID{})
	if passed, done := blob.Settle(trial, j.store, after); trial.Err() != nil || passed == after && !done {
		return trial.Err()
	}
	return j.commit(ctx, func(tx *rows.Tx) {
		passed, done := blob.Settle(tx, j.store, after)
		j.state.Progress.After = []byte(passed)
		if done {
			j.next()
		}
	})
}
