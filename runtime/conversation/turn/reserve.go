package turn

// Plus returns the sum of two spends.
func (s Spend) Plus(more Spend) Spend {
	return Spend{Tokens: s.Tokens + more.Tokens, MicroUSD: s.MicroUSD + more.MicroUSD}
}

// Withheld says that a model call was never sent, because other agents used up a shared budget while it waited.
type Withheld struct{ ID string }

func (in Withheld) apply(m *machine) error {
	if m.Run != nil && m.Run.ModelCall != nil && m.Run.ModelCall.ID == in.ID {
		m.abandonModelCall(false)
	}
	return nil
}
