package conversation_test

import (
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestACallUsesTheKeyThatWasSavedJustBefore(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	m.Case("on a follower", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Echo)
		s.OK(s.Ops().PutSecret(s.Ctx, protocol.Deployment, "ROTATED", "first"))
		s.Configure(func(document *protocol.Settings) {
			endpoint := document.Endpoints[s.Org]
			endpoint.Key = "${ROTATED}"
			document.Endpoints[s.Org] = endpoint
		})
		s.DefineAgent(`{}`)
		leader, follower := s.Leader(), s.Follower()
		s.MoveTo(follower, false)
		for i := 1; i <= 10; i++ {
			// The follower hears of this commit only with the next entry, which is its own step.
			key := fmt.Sprint("key", i)
			s.OK(s.Root(leader).PutSecret(s.Ctx, protocol.Deployment, "ROTATED", key))
			_, err := s.Root(follower).Reply(s.Ctx, s.Target, runtimetest.Say("hello"))
			s.OK(err)
			s.Equal("the key", s.Provider.Await(i).Key, key)
		}
	})
}
