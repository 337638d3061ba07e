package history

// SharedBudget is what the cluster says of a budget that several agents draw on, once all is quiet.
type SharedBudget struct {
	Agents           []string
	Tokens, Reserved int64
	Spent            Spend
}
