package channel

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pair returns a client and the server "s" that it can reach.
func pair(t *testing.T, serve func(context.Context, Request) ([]byte, error)) (client, server *Endpoint) {
	t.Helper()
	keys, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	open := func(id string) *Endpoint {
		e, err := New(Config{
			Keys: keys, ID: id, Boot: id, Serve: serve, Pulse: func() []byte { return []byte(id) },
			Cluster: func() string { return "x" }, Locate: func(string) string { return listener.Addr().String() },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		return e
	}
	client, server = open("c"), open("s")
	server.Listen(listener)
	return client, server
}

func echo(_ context.Context, r Request) ([]byte, error) { return r.Body, nil }

// awaitContact keeps dialing the server until its contact passes a test.
func awaitContact(t *testing.T, client *Endpoint, holds func(Contact) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(client.Contact("s")); time.Sleep(5 * time.Millisecond) {
		client.Keep([]string{"s"})
		if time.Now().After(deadline) {
			t.Fatalf("contact = %+v", client.Contact("s"))
		}
	}
}

func TestConcurrentCallsOfAllSizesGetTheirOwnReplies(t *testing.T) {
	client, _ := pair(t, echo)
	var calls sync.WaitGroup
	for i := range 96 {
		calls.Go(func() {
			body := bytes.Repeat([]byte{byte(i)}, 1<<(i%22)-1)
			if reply, err := client.Call(t.Context(), "s", Request{Body: body}); err != nil ||
				!bytes.Equal(reply, body) {
				t.Errorf("call %d: %d bytes, %v", i, len(reply), err)
			}
		})
	}
	calls.Wait()
	if _, err := client.Call(t.Context(), "s", Request{Body: make([]byte, MaxBody+1)}); !errors.Is(err, ErrNotSent) {
		t.Errorf("an oversized call gave %v", err)
	}
}

func TestHandlerEndsWithItsCallerOrItsConnection(t *testing.T) {
	entered, left := make(chan struct{}), make(chan struct{})
	client, _ := pair(t, func(ctx context.Context, _ Request) ([]byte, error) {
		entered <- struct{}{}
		<-ctx.Done()
		left <- struct{}{}
		return nil, ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, end := range []struct {
		ctx context.Context
		do  func()
	}{{ctx, cancel}, {t.Context(), func() { client.closeLinks(func(*link) bool { return true }) }}} {
		go func() {
			<-entered
			end.do()
		}()
		if _, err := client.Call(end.ctx, "s", Request{}); err == nil || errors.Is(err, ErrNotSent) {
			t.Fatalf("a call that ran gave %v", err)
		}
		<-left
	}
}

func TestAnotherMemberRefusesTheConnection(t *testing.T) {
	client, _ := pair(t, echo)
	if _, err := client.DialRaft("its old self"); !errors.Is(err, ErrWrongMember) {
		t.Errorf("Raft: %v", err)
	}
	if _, err := client.Call(t.Context(), "its old self", Request{}); !errors.Is(err, ErrWrongMember) ||
		!errors.Is(err, ErrNotSent) {
		t.Errorf("call: %v", err)
	}
}

func TestPulsesArriveUntilThePeerIsGone(t *testing.T) {
	client, server := pair(t, echo)
	awaitContact(t, client, func(c Contact) bool { return c.Connected && string(c.Pulse) == "s" && !c.Gone })
	server.Close()
	awaitContact(t, client, func(c Contact) bool { return c.Gone && c.Boot == "s" })
}

func TestAgree(t *testing.T) {
	listener := greeting{Version: wireVersion, From: "s", Cluster: "x"}
	for _, test := range []struct {
		dialer greeting
		want   error
	}{
		{greeting{Version: wireVersion, Purpose: forRaft, To: "s", Cluster: "x"}, nil},
		{greeting{Version: wireVersion, Purpose: forRaft, To: "s"}, ErrOtherCluster},
		{greeting{Version: wireVersion, Purpose: forCalls, To: "s"}, nil},
		{greeting{Version: wireVersion, Purpose: forCalls, To: "s", Cluster: "y"}, ErrOtherCluster},
		{greeting{Version: wireVersion + 1, Purpose: forOperator}, ErrWireVersion},
	} {
		if err := agree(test.dialer, listener); !errors.Is(err, test.want) {
			t.Errorf("%+v: %v, want %v", test.dialer, err, test.want)
		}
	}
}
