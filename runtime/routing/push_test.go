package routing_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// dictated is a provider whose answer is the tokens that it is sent. It ends when they do.
func dictated(t *testing.T, tokens <-chan string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for token := range tokens {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"%s"}}]}`+"\n\n", token)
			_ = http.NewResponseController(w).Flush()
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestLiveTextReachesEveryNodeBeforeTheAnswerEnds(t *testing.T) {
	t.Parallel()
	for _, level := range []capability.Level{capability.Level1, capability.Level2} {
		t.Run(fmt.Sprint("level ", level), func(t *testing.T) {
			t.Parallel()
			tokens := make(chan string)
			defer close(tokens)
			c := runtimetest.Start(t, 3, runtimetest.Options{
				Cluster: clustertest.HoldAt(level),
				Env:     []string{"OPENAI_BASE_URL=" + dictated(t, tokens), "OPENAI_API_KEY=key"},
			})
			s := &runtimetest.Fixture{Cluster: c, T: t, Ctx: c.Context(), Target: protocol.Target{Agent: "acme/a"}}
			must.Get(s.Ops().Define(s.Ctx, s.Target.Agent, protocol.Definition{Model: "openai:m"}))(t)
			from, said := s.Send("go").Cursor, ""
			follow := func(n *clustertest.Node) (catchUp func()) {
				read, heard := s.Follow(n, from), ""
				return func() {
					for len(heard) < len(said) {
						_, heard = read(protocol.EventMessageDelta)
					}
					if heard != said {
						t.Fatalf("node %s has %d bytes that are not the %d that were said", n.Name, len(heard), len(said))
					}
				}
			}
			var keen, stalled []func()
			for _, n := range c.Nodes {
				keen, stalled = append(keen, follow(n)), append(stalled, follow(n))
			}
			say := func(token string, readers []func()) {
				tokens <- token
				said += token
				for _, catchUp := range readers {
					catchUp()
				}
			}
			say("Größe", append(stalled, keen...))
			// Far more than a node holds for a reader who does not read, and then more than one push takes.
			for i := range 12 {
				say(fmt.Sprint(i, strings.Repeat("語", 2000)), keen)
			}
			say(strings.Repeat("x", 100_000), keen)
			say(" and", stalled)
			say(" on", append(stalled, keen...))
		})
	}
}
