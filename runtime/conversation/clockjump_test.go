package conversation_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

// A leader whose clock jumps past the store's memory of commands finds all that are in flight too old.
func TestAJumpOfTheLeadersClockFailsNoRun(t *testing.T) {
	var ahead, jumpsLeft atomic.Int64
	jump := func() { ahead.Add(int64(2 * fsm.ResultRetention)) }
	c := runtimetest.Start(t, 1, runtimetest.Options{
		Cluster: func(cfg *cluster.Config) {
			cfg.Tuning.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
		},
		Runtime: func(cfg *runtime.Config) {
			cfg.Tuning.Probe = func(_ context.Context, at conversation.Point) {
				// Every other try of a step meets a jump.
				if left := jumpsLeft.Load(); at.Name == "before commit" && left > 0 && jumpsLeft.Add(-1)%2 == 1 {
					jump()
				}
			}
		},
	})
	ctx, root, target := c.Context(), c.Root(c.Nodes[0]), protocol.Target{Agent: "a"}
	if _, err := root.Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}); err != nil {
		t.Fatal(err)
	}

	jumpsLeft.Store(4)
	reply, err := root.Reply(ctx, target, protocol.ReplyRequest{Ask: protocol.Ask{Content: "hello"}})
	if err != nil || reply.Text != "hello" {
		t.Fatalf("reply: %+v, %v", reply, err)
	}
	if events := c.Events(c.Nodes[0], target); len(events) != 6 {
		t.Errorf("a step was lost or repeated: %s", runtimetest.Names(events))
	}

	// These may have been applied and forgotten, for all that the node knows.
	jumpsLeft.Store(2)
	if _, err := root.Clear(ctx, target); protocol.TypeOf(err) != protocol.Unavailable {
		t.Errorf("clear: %v, want unavailable", err)
	}
	jump()
	if err := root.PutSecret(ctx, "", "NAME", "value"); err != nil && protocol.TypeOf(err) != protocol.Unavailable {
		t.Errorf("put secret: %v, want unavailable", err)
	}
}
