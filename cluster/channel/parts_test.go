package channel

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestPartsComeInOrderAndBeforeTheReply(t *testing.T) {
	client, _ := pair(t, func(_ context.Context, r Request) ([]byte, error) {
		if r.Part == nil {
			return []byte("plain"), nil
		}
		for i := range 5 {
			r.Part(fmt.Append(nil, i))
		}
		return []byte("!"), nil
	})
	got := ""
	reply, err := client.Call(t.Context(), "s", Request{Part: func(body []byte) bool {
		got += string(body)
		return true
	}})
	if got += string(reply); got != "01234!" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if reply, err := client.Call(t.Context(), "s", Request{}); string(reply) != "plain" {
		t.Errorf("a call that takes no parts got %q, %v", reply, err)
	}
}

func TestARefusedPartEndsTheCallAtBothEnds(t *testing.T) {
	left := make(chan struct{})
	client, _ := pair(t, func(ctx context.Context, r Request) ([]byte, error) {
		defer close(left)
		for range 3 {
			r.Part(nil)
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	offered := 0
	_, err := client.Call(t.Context(), "s", Request{Part: func([]byte) bool {
		offered++
		return false
	}})
	<-left
	if !errors.Is(err, ErrPartRefused) || offered != 1 {
		t.Errorf("after %d parts: %v", offered, err)
	}
}

func TestABacklogOfPartsLeavesRoomForCalls(t *testing.T) {
	out := newOutbox(nil)
	for out.offer(frame{kind: kindPart, body: make([]byte, 1000)}) {
		if len(out.waiting) >= outboxLimit {
			t.Fatalf("parts were taken until %d bytes waited, so a call would wait for room", len(out.waiting))
		}
	}
	if len(out.waiting) == 0 {
		t.Error("no part was taken")
	}
}
