package owner

// observeStep counts and traces a committed step, before it is installed.
func (c *conversation) observeStep(s *step) {
	if s.encodedHead != nil {
		c.t.telemetry.Committed(c.head.State, &s.out)
	}
	c.span = c.t.telemetry.FollowRun(c.span, c.id.Target(), &s.out, s.head.Owner == c.t.self.Incarnation)
}
