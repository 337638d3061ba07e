package rows

import "github.com/wardrikd/wardrik/protocol"

// ForgetAgent puts an agent's rows out of reach, and leaves them for the sweep. The command must check that it exists.
func (tx *Tx) ForgetAgent(agent Agent) {
	counts := tx.Counts(agent.Counts())
	tx.Add(AllCounts, -counts.Conversations, -counts.Parked)
	var own protocol.Definition
	tx.Tolerate(func(r *Reader) { r.Decode(agent.Definition(), tx.Get(agent.Definition()), &own) })
	tx.CountTemplateUse(own, protocol.Definition{})
	tx.Delete(AgentKey(agent.ID))
	tx.Delete(agent.Definition())
	tx.Put(agent.Forgotten(), nil)
	// The leader removes any that a firing moves meanwhile.
	tx.Clocks(agent, agent.Clocks(), func(c Conversation, name string, clock Clock) {
		tx.Delete(c.ClockDue(name, clock))
	})
}
