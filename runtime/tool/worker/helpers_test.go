package worker

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const agent protocol.AgentID = "acme/triage"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a node with a hub, and a route on which a worker's token is the pattern that it reaches.
type site struct {
	node    *clustertest.Node
	hub     *Hub
	url     string
	revokes sync.Map // by token
}

type sites []*site

func startSites(t *testing.T, size int, adjust func(*limits)) sites {
	_, all := startCluster(t, size, adjust)
	return all
}

// startCluster returns sites that stay current when their nodes restart.
func startCluster(t *testing.T, size int, adjust func(*limits)) (*clustertest.Cluster, sites) {
	l := defaultLimits()
	l.wait = clustertest.Patience
	if adjust != nil {
		adjust(&l)
	}
	all := make(sites, size)
	c := clustertest.Start(t, size, clustertest.Options{Setup: func(node *clustertest.Node) {
		s := &site{node: node, hub: newHub(node.Node, slog.New(slog.DiscardHandler), l)}
		web := httptest.NewServer(s)
		s.url = web.URL
		node.OnStop = func() {
			s.hub.Close()
			web.Close()
		}
		all[node.Name[0]-'a'] = s
	}})
	return c, all
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	ctx, revoke := context.WithCancelCause(r.Context())
	defer revoke(nil)
	s.revokes.Store(token, revoke)
	_ = s.hub.Serve(ctx, conn, access.Grant{Roles: []protocol.Role{protocol.Worker}, Resources: []string{token}})
}

func (s *site) revoke(token string) {
	revoke, _ := s.revokes.Load(token)
	revoke.(context.CancelCauseFunc)(protocol.Errorf(protocol.Unauthorized, "the token was revoked"))
}

func newCall(id, name string) tool.Call {
	return tool.Call{ID: id, Name: "workers/" + name, Target: protocol.Target{Agent: agent}}
}

func (s *site) self(t *testing.T) cluster.Member {
	self, _, err := s.node.Incarnation(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return self
}

func (s *site) call(t *testing.T, call tool.Call) tool.Outcome {
	return <-s.start(t.Context(), t, call)
}

func (s *site) start(ctx context.Context, t *testing.T, call tool.Call) <-chan tool.Outcome {
	self, outcome := s.self(t), make(chan tool.Outcome, 1)
	go func() { outcome <- s.hub.Call(ctx, self, call, nil) }()
	return outcome
}

func (s *site) rows(t *testing.T, prefix string) (n int) {
	if err := s.node.Store().Scan(fsm.Prefix(prefix), func(string, fsm.Row) bool { n++; return true }); err != nil {
		t.Fatal(err)
	}
	return n
}

func (s *site) holds(t *testing.T, check fsm.Check) bool {
	result, err := s.node.Commit(t.Context(), &fsm.Command{Checks: []fsm.Check{check}})
	if err != nil {
		t.Fatal(err)
	}
	return result.Outcome == fsm.Applied
}

func (all sites) await(t *testing.T, what string, holds func(*site) bool) {
	t.Helper()
	clustertest.Eventually(t, what, func() bool {
		return !slices.ContainsFunc(all, func(s *site) bool { return s.node.Running && !holds(s) })
	})
}

// awaitSeats waits until every node knows of n sockets that offer a tool.
func (all sites) awaitSeats(t *testing.T, name string, n int) {
	t.Helper()
	all.await(t, fmt.Sprint(n, " sockets offer ", name), func(s *site) bool {
		o, err := s.hub.offering(newCall("", name))
		return err == nil && len(o.socketRefs) == n
	})
}

// awaitOffered waits until every node offers an agent these names and hints.
func (all sites) awaitOffered(t *testing.T, to protocol.AgentID, want string) {
	t.Helper()
	all.await(t, "the offers are "+want, func(s *site) bool {
		specs, _, err := s.hub.Offered(to)
		var got []string
		for _, spec := range specs {
			got = append(got, fmt.Sprintf("%s{%v %v %v}", spec.Name, spec.Hints.ReadOnly, spec.Hints.Idempotent, spec.Hints.Outside))
		}
		return err == nil && strings.Join(got, " ") == want
	})
}
