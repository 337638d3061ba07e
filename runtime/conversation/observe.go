package conversation

// observeStep counts and traces a committed step, before it is installed.
func (c *actor) observeStep(s *step) {
	if s.encodedHead != nil {
		c.host.telemetry.Committed(c.head.State, &s.out)
	}
	c.span = c.host.telemetry.FollowRun(c.span, c.id.Target(), &s.out, s.head.Owner == c.host.self.Incarnation)
}
