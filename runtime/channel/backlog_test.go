package channel

import (
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestOneOrgCannotTakeEveryThreadsPlace(t *testing.T) {
	thread := func(agent protocol.AgentID, n int) string {
		return rows.Agent{ID: agent, Generation: "0123456789ab"}.Conversation(fmt.Sprint(n)).Unposted()
	}
	inHand, taken := unposted.places(), 0
	for inHand.take(thread("greedy/bot", taken)) {
		taken++
	}
	if taken < threadsAtOnce/2 || !inHand.take(thread("quiet/bot", 0)) {
		t.Fatalf("one org took %d places, and another may have got none", taken)
	}
	inHand.release(thread("quiet/bot", 0))
	inHand.release(thread("greedy/bot", 0))
	if !inHand.take(thread("greedy/bot", taken)) {
		t.Error("a place that was released cannot be taken")
	}
}
