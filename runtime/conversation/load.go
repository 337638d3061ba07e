package conversation

import (
	"cmp"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// load reads the conversation from the replica, and resumes it if it was left
// with work. The replica may be behind: then the first commit is refused.
func (c *actor) load(first *request) error {
	if err := c.host.node.Await(c.ctx, first.Seen); err != nil {
		return errNotOwner
	}
	readErr := c.read()
	if readErr == nil && c.state() == quarantined {
		return nil
	}
	// The roster must not be older than the head, or a new owner would look fenced.
	if err := c.host.node.Await(c.ctx, c.head.Revision); err != nil {
		return errNotOwner
	}
	if _, ownerLives := c.host.node.Roster().Live(c.head.Owner); ownerLives && !c.owned() {
		return errNotOwner
	}
	if readErr != nil {
		return readErr
	}
	if err := c.loadDefinition(); err != nil {
		return err
	}
	leftWithWork := c.head.Owner != 0 && c.head.Busy()
	if !c.owned() && !leftWithWork {
		return nil
	}
	input, givesUp := c.resumption()
	_, err := c.commit(nil, func(s *step) error {
		// A run that is given up takes no other with it: the next starts in a step of its own.
		s.wakes, s.holds, s.inputs = true, givesUp, []turn.Input{input}
		s.Delete(rows.Handed(c.head.Owner) + c.id.Key())
		return nil
	})
	return err
}

// read takes the conversation's rows from one view of the replica. Of a quarantined one it reads no more than it must.
func (c *actor) read() error {
	view := c.host.store.View()
	defer view.Close()
	r := rows.NewReader(view)
	agent, created := r.Agent(c.id.Agent.ID)
	if agent != c.id.Agent {
		return cmp.Or(r.Err(), errNotOwner)
	}
	c.created, c.head = created, r.HeadOrDamaged(c.id)
	if c.head.Revision != 0 {
		c.fault = r.Fault(c.id)
	}
	if c.state() == quarantined {
		return r.Err()
	}
	c.received.complete = c.head.Admitted == 0
	r.RecallArguments(c.id, c.head)
	if c.head.Run != nil {
		var pin rows.Pin
		r.Load(c.id.Pin(), &pin)
		c.plan = c.host.follow(r, pin)
	}
	encoded, err := rows.Encode(&c.head)
	c.encodedHead = encoded
	return cmp.Or(r.Err(), err)
}

func (c *actor) loadDefinition() error {
	r := rows.NewReader(c.host.store)
	if !r.IsCurrent(c.id.Agent, &c.definition) {
		c.definition = r.Definition(c.id.Agent)
	}
	if r.Err() == nil && c.definition.Revision == 0 {
		return errNotOwner
	}
	return r.Err()
}
