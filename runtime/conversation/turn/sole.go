package turn

// SoleWith is what Sole becomes when the run of that message starts. What a parent with several senders asks for
// goes back to all of them, so it is nobody's.
func (s State) SoleWith(next Message) string {
	fresh := s.Started() == 0 || s.History == s.FirstKept
	if next.Caller != nil && !next.Caller.Sole || !fresh && s.Sole != next.Account() {
		return ""
	}
	return next.Account()
}
