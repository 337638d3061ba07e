package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

// handlers gives each node methods to call. "block" signals entered, and then left once its context ends.
func handlers(entered, left chan<- struct{}) options {
	return options{Setup: func(n *node) {
		name := n.Name
		n.Handle("greet", func(_ context.Context, request []byte) ([]byte, error) {
			return append([]byte(name), request...), nil
		})
		n.Handle("relay", func(context.Context, []byte) ([]byte, error) {
			return nil, fmt.Errorf("second hop: %w", cluster.ErrNotSent)
		})
		n.Handle("block", func(ctx context.Context, _ []byte) ([]byte, error) {
			entered <- struct{}{}
			<-ctx.Done()
			left <- struct{}{}
			return nil, ctx.Err()
		})
		n.HandleOperator("whoami", func(context.Context, []byte) ([]byte, error) { return []byte(name), nil })
	}}
}

// call repeats a call that failed only because a busy machine got its receiver fenced.
func call(t *testing.T, from, to *node, method string, request []byte) ([]byte, error) {
	t.Helper()
	for {
		m, _ := incarnation(t, to)
		reply, err := from.Call(patient(t), m, method, request)
		if err == nil {
			return reply, nil
		}
		must(t, from.Barrier)
		if _, live := from.Roster().Live(m.Incarnation); live {
			return nil, err
		}
	}
}

func TestCalls(t *testing.T) {
	c := start(t, 2, handlers(nil, nil))
	a := c.Nodes[0]
	for _, to := range c.Nodes {
		if reply, err := call(t, a, to, "greet", []byte("!")); err != nil || string(reply) != to.Name+"!" {
			t.Errorf("greet %s: %q, %v", to.Name, reply, err)
		}
		if _, err := call(t, a, to, "relay", nil); err == nil || errors.Is(err, cluster.ErrNotSent) {
			t.Errorf("a handler that ran on %s gave %v", to.Name, err)
		}
		for _, method := range []string{"missing", "whoami", "commit"} {
			if _, err := call(t, a, to, method, nil); !errors.Is(err, cluster.ErrNotSent) {
				t.Errorf("%s on %s: %v", method, to.Name, err)
			}
		}
	}

	if reply, err := cluster.CallAddress(patient(t), c.Keys, a.RPCAddr(), "whoami", nil); err != nil ||
		string(reply) != "a" {
		t.Errorf("operator's call: %q, %v", reply, err)
	}
	for _, method := range []string{"greet", "commit", "survey"} {
		if _, err := cluster.CallAddress(patient(t), c.Keys, a.RPCAddr(), method, []byte("{}")); !errors.Is(err,
			cluster.ErrNotSent) {
			t.Errorf("an operator reached %s: %v", method, err)
		}
	}
}

func TestCallToASilentMemberEndsWithItsFence(t *testing.T) {
	entered, left := make(chan struct{}, 1), make(chan struct{}, 1)
	c := start(t, 3, handlers(entered, left))
	caller, victim := c.Leader(), c.Follower()
	failed := make(chan error, 1)
	var target cluster.Member
	for running := false; !running; {
		target, _ = incarnation(t, victim)
		go func() {
			_, err := caller.Call(context.Background(), target, "block", nil)
			failed <- err
		}()
		select {
		case <-entered:
			running = true
		case err := <-failed:
			t.Logf("calling again: %v", err)
		}
	}
	c.CutOff(victim)
	if err := <-failed; err == nil || errors.Is(err, cluster.ErrNotSent) {
		t.Fatalf("a call that ran gave %v", err)
	}
	<-left
	awaitFence(t, caller, target)

	c.Heal()
	c.WaitReady()
	for _, from := range []*node{caller, victim} {
		if _, err := from.Call(patient(t), target, "greet", nil); !errors.Is(err, cluster.ErrNotSent) {
			t.Errorf("call from %s to a fenced incarnation: %v", from.Name, err)
		}
	}
}

func TestEveryNodeReadsWritesFromEveryOther(t *testing.T) {
	c := start(t, 3, options{})
	for i := range 30 {
		writer, reader, want := c.Nodes[i%3], c.Nodes[(i+1+i/3%2)%3], strconv.Itoa(i)
		result := put(t, writer, "k", want)
		must(t, func(ctx context.Context) error { return writer.Await(ctx, result.Position) })
		if row, _ := writer.Store().Get("k"); string(row.Value) != want || row.Revision != result.Position {
			t.Fatalf("after Await, %s has %+v for write %d", writer.Name, row, i)
		}
		if got := get(t, reader, "k"); got != want {
			t.Fatalf("after Barrier, %s has %q for write %d", reader.Name, got, i)
		}
	}

	follower, large := c.Follower(), string(bytes.Repeat([]byte("x"), 4<<20))
	put(t, follower, "large", large)
	if get(t, c.Leader(), "large") != large {
		t.Error("a large command arrived changed")
	}
	var tooLarge fsm.Command
	tooLarge.Put("k", make([]byte, fsm.MaxCommandSize))
	if _, err := follower.Commit(patient(t), &tooLarge); !errors.Is(err, fsm.ErrTooLarge) {
		t.Errorf("an oversized command gave %v", err)
	}
}
