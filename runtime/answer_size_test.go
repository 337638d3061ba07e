package runtime_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestTheLimitOnAnAnswerIsTrue(t *testing.T) {
	const limit, callingLimit = 6 << 20, 5 << 20
	m := openMall(t, 1, runtimetest.Options{})
	answer := func(s *shop, size int) {
		s.provide(costing100(modeltest.Script(modeltest.Reply{Text: strings.Repeat("x", size)})))
		s.define(`{}`)
		s.send("write")
	}
	m.run("one at the limit is stored", func(s *shop) {
		answer(s, limit)
		s.equal("its length", len(s.completes().Text), limit)
	})
	m.run("so are arguments at the limit", func(s *shop) {
		call := modeltest.Call{Name: "workers__lookup", Arguments: `{"q":"` + strings.Repeat("x", callingLimit-100) + `"}`}
		s.provide(modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{call}}, modeltest.Reply{Text: "done"}))
		s.define(`{}`)
		s.send("write")
		s.completes("done")
	})
	m.run("one past it is refused and metered", func(s *shop) {
		answer(s, limit+1)
		s.ends(protocol.RunFailed, "response_too_large", "6 MiB")
		s.equal("tokens", s.Read(s.target).SpentToday.Tokens, 100)
	})
}
