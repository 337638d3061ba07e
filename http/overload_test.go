package httpapi

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

const (
	floodAgent = " /v1/agents/flood/a"
	quietAgent = " /v1/agents/quiet/a"
	hello      = `{"content":"hello"}`
	// unending is a message that test:echo takes an hour over.
	unending = `{"content":"first second\n/slow 3600000"}`
)

// startCramped gives one org room for 8 requests, 3 places at each gate, 800 KiB of bodies and 8 conversations.
func startCramped(t *testing.T) (*testAPI, *admit.Control) {
	a := startWith(t, 1, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Limits = admit.Limits{
			Memory:     math.MaxInt64,
			Requests:   10,
			BodyBytes:  1000 << 10,
			Awake:      10,
			Messages:   4,
			Operations: 4,
			Patience:   time.Millisecond,
		}
	}})
	a.want(200, "PUT"+floodAgent, echoAgent)
	a.want(200, "PUT"+quietAgent, echoAgent)
	return a, a.nodes[0].runtime.Admission()
}

func (c caller) shed(route, body, what string) {
	c.t.Helper()
	if c.want(503, route, body).has("overloaded", what).header.Get("Retry-After") == "" {
		c.t.Errorf("%s was refused with no Retry-After", route)
	}
}

func awaitUsed(t *testing.T, q *admit.Quota, want int64) {
	t.Helper()
	clustertest.Eventually(t, fmt.Sprint(want, " of the quota is used"), func() bool { return q.Used() == want })
}

// wantVitalServed tries what must work for an org however much it has asked.
func (a *testAPI) wantVitalServed() {
	a.want(202, "POST"+floodAgent+"/cancel", "")
	a.want(409, "POST"+floodAgent+"/interrupts/call_1/approve", "")
	a.want(200, "POST"+floodAgent+"/stop", "")
	a.want(200, "GET /v1/deployment/nodes", "")
	a.want(200, "GET /readyz", "")
	a.want(200, "POST"+quietAgent+"/reply", hello).has("'completed'")
	a.want(200, "GET"+quietAgent, "")
}

func TestStreamsAreSharedBetweenOrgs(t *testing.T) {
	a, control := startCramped(t)
	stranger := a.as(protocol.Reader, "other/*")
	awaitUsed(t, control.Requests, 0)
	var streams []*http.Response
	for range 8 { // more than the gate's places, so a stream holds none
		stream := a.open("GET"+floodAgent+"/events", nil, acceptEvents) //nolint:bodyclose // closed below
		streams = append(streams, stream)                               //nolint:bodyclose // closed below
		if stream.StatusCode != http.StatusOK {
			t.Fatalf("stream %d got %s", len(streams), stream.Status)
		}
	}
	a.shed("GET"+floodAgent+"/events", "", "open requests")
	a.shed("POST"+floodAgent+"/messages", hello, "open requests")
	stranger.want(404, "GET"+floodAgent, "") // on its own org's share
	a.wantVitalServed()
	for _, stream := range streams {
		stream.Body.Close()
	}
	awaitUsed(t, control.Requests, 0)
	a.want(200, "GET"+floodAgent+"/runs", "").has("'runs':[]")
}

func TestFullGatesRefuseOnlyNewWork(t *testing.T) {
	a, control := startCramped(t)
	a.want(202, "POST"+floodAgent+"/messages", unending)
	a.want(202, "POST"+floodAgent+"/messages", `{"id":"accepted","content":"hello"}`)
	awaitUsed(t, control.Requests, 0)
	gates := []*admit.Gate{control.Messages, control.Operations}
	for i := range 3 * len(gates) {
		if err := gates[i%2].Enter(t.Context(), "flood"); err != nil {
			t.Fatal(err)
		}
	}
	a.shed("POST"+floodAgent+"/reply", `{"id":"refused","content":"hello"}`, "messages")
	a.shed("PUT /v1/agents/flood/b", echoAgent, "requests")
	a.shed("GET"+floodAgent, "", "requests")
	a.want(202, "POST"+floodAgent+"/cancel", "")
	clustertest.Eventually(t, "the accepted message is answered", func() bool {
		return strings.Contains(a.want(200, "GET /v1/events?types=wardrik.run.completed", "").text, `"accepted"`)
	})
	a.wantVitalServed()

	for _, gate := range gates {
		gate.Leave("flood")
	}
	a.want(404, "GET /v1/agents/flood/b", "")
	a.want(200, "POST"+floodAgent+"/reply", `{"id":"refused","content":"so that ID was never stored"}`).
		has("'completed'")
}

func TestLargeBodiesAreSharedBetweenOrgs(t *testing.T) {
	a, control := startCramped(t)
	large := `{"content":"` + strings.Repeat("x", 100<<10) + `"}`
	a.want(200, "POST"+floodAgent+"/reply", large)
	awaitUsed(t, control.Bodies, 0)
	control.Bodies.Force("flood", 790<<10)
	a.shed("POST"+floodAgent+"/messages", large, "large requests")
	awaitUsed(t, control.Bodies, 790<<10)
	control.Bodies.Force("flood", 10<<10)
	a.shed("GET"+floodAgent+"/timeline", "", "large requests")
	a.want(409, "POST"+floodAgent+"/interrupts/call_1/approve", "{"+strings.Repeat(" ", 2*routes.SmallBody)+"}")
	a.want(200, "POST"+floodAgent+"/reply", hello)
	a.want(200, "POST"+quietAgent+"/reply", large)
	a.wantVitalServed()
	control.Bodies.Release("flood", 800<<10)
	a.want(200, "GET"+floodAgent+"/timeline", "")
	awaitUsed(t, control.Bodies, 0)
}

func TestACrowdedNodeMakesRoomByItself(t *testing.T) {
	a, control := startCramped(t)
	conversation := func(i int) string { return fmt.Sprintf("%s/conversations/c%d", floodAgent, i) }
	a.want(202, "POST"+floodAgent+"/messages", unending)
	a.want(200, "POST"+quietAgent+"/stop", "")
	awaitUsed(t, control.Awake, 1)
	for i := range 7 {
		a.want(202, "POST"+conversation(i)+"/messages", unending)
	}
	a.shed("POST"+conversation(7)+"/messages", hello, "awake conversations")
	a.want(202, "POST"+conversation(7)+"/cancel", "")
	a.want(200, "POST"+quietAgent+"/reply", hello).has("'completed'")

	// Their idle_timeout is a quarter of an hour.
	for i := range 7 {
		a.want(202, "POST"+conversation(i)+"/cancel", "")
	}
	clustertest.Eventually(t, "idle conversations sleep", func() bool { return !control.Crowded() })
	a.want(200, "POST"+conversation(7)+"/reply", hello).has("'completed'")
	a.want(204, "DELETE"+floodAgent, "")
	a.want(204, "DELETE"+quietAgent, "")
	awaitUsed(t, control.Awake, 0)
}
