package conversation

import (
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// load reads the conversation from the replica, and resumes it if it was left
// with work. The replica may be behind: then the first commit is refused.
func (c *actor) load(first *request) error {
	if err := c.host.node.Await(c.ctx, first.Seen); err != nil {
		return errNotOwner
	}
	view := c.host.store.View()
	r := rows.NewReader(view)
	agent, created := r.Agent(c.id.Agent.ID)
	c.created, c.head = created, r.FullHead(c.id)
	if c.head.Run != nil {
		var pin rows.Pin
		r.Load(c.id.Pin(), &pin)
		c.plan = c.host.follow(r, pin)
	}
	view.Close()
	var err error
	c.encodedHead, err = rows.Encode(&c.head)
	r.Fail(err)

	// The roster must not be older than the head, or a new owner would look fenced.
	if err := c.host.node.Await(c.ctx, c.head.Revision); err != nil {
		return errNotOwner
	}
	_, taken := c.host.node.Roster().Live(c.head.Owner)
	switch {
	case r.Err() != nil:
		return r.Err()
	case agent != c.id.Agent || taken && !c.owned():
		return errNotOwner
	}
	if err := c.loadDefinition(); err != nil {
		return err
	}
	if !c.owned() && (c.head.Owner == 0 || !c.head.Busy()) {
		return nil
	}
	_, err = c.commit(nil, func(s *step) error {
		s.wakes, s.inputs = true, []turn.Input{turn.Resume{}}
		s.Delete(rows.Handed(c.head.Owner) + c.id.Key())
		return nil
	})
	return err
}

func (c *actor) loadDefinition() error {
	r := rows.NewReader(c.host.store)
	row := r.Get(c.id.Agent.Definition())
	if row.Revision != c.definition.Revision {
		c.definition = definition{Revision: row.Revision}
		r.Decode(c.id.Agent.Definition(), row, &c.definition.Definition)
	}
	if r.Err() == nil && row.Revision == 0 {
		return errNotOwner
	}
	return r.Err()
}
