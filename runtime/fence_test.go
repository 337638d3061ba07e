package runtime_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

// Between a node's fence and the takeover of its conversation, the head is unchanged, and only the check of the
// incarnation refuses a step that was already on its way. No crash lands there reliably, so this reads what steps
// put in the log. The cluster's own tests show that the check fails from the fence on.
func TestEveryStepRequiresItsOwnersIncarnation(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	s, node := m.Fixture(t, ""), m.Nodes[0]
	s.Provide(runtimetest.CallsEachShopTool())
	s.Offer(runtimetest.ShopTools(nil)...)
	s.DefineAgent(runtimetest.AllowEverything)
	owner, _, err := node.Incarnation(s.Ctx)
	s.OK(err)
	const message = "the first step"
	s.Send(message)
	s.Completes("done")
	m.Stop(node)

	log := clustertest.ReadLog(t, node.Config.Dir)
	first := slices.IndexFunc(log, func(entry []byte) bool { return bytes.Contains(entry, []byte(message)) })
	if first < 0 {
		t.Fatal("the log does not have the message")
	}
	steps := slices.DeleteFunc(log[first:], func(entry []byte) bool {
		return !bytes.Contains(entry, []byte(s.Target.Agent))
	})
	if len(steps) < 4 {
		t.Fatalf("a turn with calls took only %d steps", len(steps))
	}
	alive := owner.Alive()
	for i, step := range steps {
		if !bytes.Contains(step, []byte(alive.Key+alive.Revision.Key())) {
			t.Errorf("step %d of %d would be applied after its owner's fence", i+1, len(steps))
		}
	}
}
