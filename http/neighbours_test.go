package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const neighbourBodyBytes = 2 << 20

var largeMessage = `{"content":"` + strings.Repeat("x", 100<<10) + `"}`

func TestNeighbours(t *testing.T) {
	a := startWith(t, 1, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Limits = admit.Limits{
			Memory: math.MaxInt64, Requests: 100, BodyBytes: neighbourBodyBytes, Awake: 100,
			Messages: 32, Operations: 32, Patience: 500 * time.Millisecond,
		}
	}})
	a.want(200, "PUT"+floodAgent, `{"model": "test:echo", "tools": ["files"]}`)
	a.want(200, "PUT"+quietAgent, echoAgent)
	control := a.nodes[0].runtime.Admission()
	for _, test := range []func(*testing.T, *testAPI, *admit.Control){
		testStalledReaders, testExpensiveSearch, testLargeWrites, testLongReads, testLargeRows,
	} {
		test(t, a, control)
	}
}

// The readers stall in the program, so that no socket's buffer takes the events off them.
func testStalledReaders(t *testing.T, a *testAPI, control *admit.Control) {
	const readers = 20
	var start protocol.Snapshot
	must.Get(0, json.Unmarshal([]byte(a.want(200, "GET"+floodAgent, "").text), &start))(t)
	a.want(200, "POST"+floodAgent+"/reply", largeMessage)
	scope := a.nodes[0].runtime.As(access.Root())
	stalled, resume, ended := make(chan int, readers), make(chan struct{}), make(chan int, readers)
	for range readers {
		events := must.Get(scope.Follow(t.Context(), protocol.Target{Agent: "flood/a"},
			protocol.EventQuery{After: start.Cursor}))(t)
		go func() {
			large := 0
			for event, err := range events {
				if err != nil || event.Type == protocol.EventRunCompleted {
					break
				}
				if len(event.Data) > 100<<10 {
					if large++; large == 1 {
						stalled <- len(event.Data)
					}
					<-resume
				}
			}
			ended <- large
		}()
	}
	clustertest.Eventually(t, "a reader stalls", func() bool { return len(stalled) > 0 })

	a.want(200, "POST"+quietAgent+"/reply", largeMessage)
	first := decoded[protocol.Events](a.want(200, "GET"+quietAgent+"/events?limit=1", ""))
	stream := a.open("GET"+quietAgent+"/events?after="+string(first.Next), nil, "Accept: text/event-stream")
	defer stream.Body.Close()
	for in := bufio.NewReader(stream.Body); ; {
		if line := must.Get(in.ReadString('\n'))(t); strings.Contains(line, string(protocol.EventRunCompleted)) {
			break
		}
	}
	if held := len(stalled) * 3 * 100 << 10; held > neighbourBodyBytes/2 {
		t.Errorf("%d stalled readers hold %d bytes", len(stalled), held)
	}

	close(resume)
	want := <-ended
	for range readers - 1 {
		if got := <-ended; got != want || got == 0 {
			t.Errorf("one reader had %d large events, and another %d", got, want)
		}
	}
	clustertest.Eventually(t, "the streams hold nothing", func() bool { return control.Unsent.Used() == 0 })
}

func testExpensiveSearch(t *testing.T, a *testAPI, control *admit.Control) {
	a.want(204, "PUT"+floodAgent+"/files/long", strings.Repeat("a", 500<<10)+"z")
	search := func(pattern string) string {
		arguments := must.Get(json.Marshal(map[string]string{"pattern": pattern}))(t)
		return fmt.Sprintf(`{"content":%q}`, "/call search_files "+string(arguments))
	}
	a.want(200, "POST"+floodAgent+"/conversations/plain/reply", search("^a+z$")).has("long:1: aaa")
	a.want(200, "POST"+floodAgent+"/conversations/none/reply", search("a$")).has("No line matches")

	a.want(200, "POST"+floodAgent+"/conversations/huge/reply", search("(?:"+strings.Repeat("ab", 400)+"){1000}")).
		has("pattern: is too large")

	// Unstopped, each would take many minutes.
	const searches = 12
	for i := range searches {
		a.want(202, fmt.Sprintf("POST%s/conversations/c%d/messages", floodAgent, i),
			search(strings.Repeat(`(?:\w?){1000}`, 20)+"!"))
	}
	clustertest.Eventually(t, "the org's searches fill its share", func() bool { return control.Searches.Used() == 8 })
	a.want(200, "PUT /v1/agents/quiet/b", `{"model": "test:echo", "tools": ["files"]}`)
	a.want(204, "PUT /v1/agents/quiet/b/files/note", "found")
	a.want(200, "POST /v1/agents/quiet/b/reply", search("ou")).has("note:1: found")
	for i := range searches {
		a.want(202, fmt.Sprintf("POST%s/conversations/c%d/cancel", floodAgent, i), "")
	}
	clustertest.Eventually(t, "the searches end", func() bool {
		return control.Searches.Used() == 0 && control.Cores.Used() == 0
	})
}

func testLargeWrites(t *testing.T, a *testAPI, control *admit.Control) {
	leave := must.Get(control.LogBytes.Enter(t.Context(), "flood", math.MaxInt32))(t)
	a.shed("POST"+floodAgent+"/conversations/w/messages", largeMessage, "large writes")
	a.shed("PUT"+floodAgent+"/files/large", largeMessage, "large writes")
	binary := strings.Repeat("\xff", 300<<10)
	uploaded := make(chan error, 1)
	go func() {
		_, err := a.nodes[0].runtime.As(access.Root()).PutFile(t.Context(), "flood/a", "blob", []byte(binary), "")
		uploaded <- err
	}()
	must.Get(a.nodes[0].runtime.As(access.Root()).PutFile(t.Context(), "quiet/a", "blob", []byte(binary), ""))(t)
	a.want(200, "POST"+floodAgent+"/conversations/w/reply", hello).has("'completed'")
	a.want(200, "POST"+quietAgent+"/reply", largeMessage).has("'completed'")
	if len(uploaded) > 0 {
		t.Error("an upload went past its org's share")
	}
	leave()
	must.Get(0, <-uploaded)(t)
	a.want(204, "PUT"+floodAgent+"/files/large", largeMessage)
	clustertest.Eventually(t, "the lane is empty", func() bool { return control.LogBytes.Used() == 0 })
}

func testLongReads(t *testing.T, a *testAPI, control *admit.Control) {
	const agent = "flood/wordy"
	a.want(200, "PUT /v1/agents/"+agent, `{"model": "test:echo", "memory": true}`)
	start := must.Get(a.nodes[0].runtime.As(access.Root()).Head(t.Context()))(t)
	for i := range 70 {
		a.want(200, "POST /v1/agents/"+agent+"/reply", hello)
		a.want(204, fmt.Sprintf("PUT /v1/agents/%s/files/note%d", agent, i), strings.Repeat("a common word\n\n", 200))
	}
	a.want(200, "POST /v1/agents/"+agent+"/conversations/last/reply", hello)
	flood := a.nodes[0].runtime.As(access.Grant{
		Principal: "flood/@x", Roles: []protocol.Role{protocol.Reader}, Resources: []string{"flood/*"},
	})
	reads := map[string]func(context.Context) error{
		"a list": func(ctx context.Context) error {
			_, err := flood.Runs(ctx, protocol.Target{Agent: agent}, protocol.PageBack{Limit: 70})
			return err
		},
		"a search of memory": func(ctx context.Context) error {
			_, err := flood.SearchMemory(ctx, agent, "common word", 0)
			return err
		},
		"a stream's backlog": func(ctx context.Context) error {
			events, err := flood.FollowAll(ctx, protocol.Selection{}, protocol.EventQuery{After: start})
			if err != nil {
				return err
			}
			for event, err := range events {
				if err != nil || event.Conversation == "last" {
					return err
				}
			}
			return ctx.Err()
		},
		"an export": func(ctx context.Context) error { return flood.Export(ctx, agent, io.Discard) },
	}

	leave := must.Get(control.Cores.Enter(t.Context(), "flood", math.MaxInt32))(t)
	a.want(200, "GET /v1/agents/"+agent+"/conversations/last", "") // a short read needs no turn
	const lists = 30                                               // more than an org's places at the gate
	var listing sync.WaitGroup
	for range lists {
		listing.Go(func() { a.want(200, "GET /v1/agents/"+agent+"/runs?limit=70", "") })
	}
	clustertest.Eventually(t, "the lists leave the gate", func() bool { return control.LongReads.Used() == lists })
	a.want(202, "POST"+floodAgent+"/conversations/w/messages", hello)
	for what, read := range reads {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if err := read(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s went past its org's share of the cores (error: %v)", what, err)
		}
		cancel()
	}
	leave()
	listing.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for what, read := range reads {
		if err := read(ctx); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}

// The answer itself is small, so only the rows can be what is refused.
func testLargeRows(t *testing.T, a *testAPI, control *admit.Control) {
	a.want(200, "PUT /v1/agents/flood/large", echoAgent)
	a.want(200, "POST /v1/agents/flood/large/reply", largeMessage)
	control.Bodies.Force("flood", neighbourBodyBytes*9/10)
	a.shed("GET /v1/agents/flood/large/events?types=wardrik.run.failed", "", "large requests and answers")
	a.want(200, "GET"+quietAgent+"/events?limit=1", "")
	control.Bodies.Release("flood", neighbourBodyBytes*9/10)
	a.want(200, "GET /v1/agents/flood/large/events?types=wardrik.run.failed", "")
	clustertest.Eventually(t, "the reads hold nothing", func() bool { return control.Bodies.Used() == 0 })
}
