package conversation_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestTheLimitOnAnAnswerIsTrue(t *testing.T) {
	const limit, callingLimit = 6 << 20, 5 << 20
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	answer := func(s *runtimetest.Fixture, size int) {
		s.Provide(runtimetest.Costing100(modeltest.Script(modeltest.Reply{Text: strings.Repeat("x", size)})))
		s.DefineAgent(`{}`)
		s.Send("write")
	}
	m.Case("one at the limit is stored", func(s *runtimetest.Fixture) {
		answer(s, limit)
		s.Equal("its length", len(s.Completes().Text), limit)
	})
	m.Case("so are arguments at the limit", func(s *runtimetest.Fixture) {
		call := modeltest.Call{
			Name: "workers__lookup", Arguments: `{"q":"` + strings.Repeat("x", callingLimit-100) + `"}`,
		}
		s.Provide(modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{call}}, modeltest.Reply{Text: "done"}))
		s.DefineAgent(`{}`)
		s.Send("write")
		s.Completes("done")
	})
	m.Case("one past it is refused and metered", func(s *runtimetest.Fixture) {
		answer(s, limit+1)
		s.Ends(protocol.RunFailed, "response_too_large", "6 MiB")
		s.Equal("tokens", s.Read(s.Target).SpentToday.Tokens, 100)
	})
}
