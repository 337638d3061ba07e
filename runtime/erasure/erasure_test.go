package erasure_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/bucket/buckettest"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// crashes holds the leader at some points, each time until it is killed.
type crashes struct {
	mu sync.Mutex
	// visits has, for each point, whether each of its next visits is held.
	visits map[string][]bool
	// killed, unless nil, is closed once the leader that is held has been killed.
	killed chan struct{}
}

func (c *crashes) configure(cfg *runtime.Config) {
	cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) { c.pass(ctx, at.Name) }
}

func (c *crashes) pass(ctx context.Context, point string) {
	c.mu.Lock()
	var killed chan struct{}
	if visits := c.visits[point]; len(visits) > 0 && ctx.Err() == nil {
		c.visits[point] = visits[1:]
		if visits[0] {
			c.killed = cmp.Or(c.killed, make(chan struct{}))
			killed = c.killed
		}
	}
	c.mu.Unlock()
	if killed != nil {
		select {
		case <-killed:
		case <-ctx.Done():
		}
	}
}

// next reports whether a leader is held, and names the points that are left.
func (c *crashes) next() (held bool, left []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for point, visits := range c.visits {
		if len(visits) > 0 {
			left = append(left, point)
		}
	}
	return c.killed != nil, left
}

// killAt kills the leader at each of these visits to the points, in whichever order they come after begin.
func (c *crashes) killAt(s *story, visits map[string][]bool, begin func()) {
	c.mu.Lock()
	c.visits = visits
	c.mu.Unlock()
	begin()
	for held, left := c.next(); held || left != nil; held, left = c.next() {
		s.Await(fmt.Sprintf("the erasure comes to one of %q", left), func() bool {
			held, _ := c.next()
			return held
		})
		leader := s.Leader()
		s.Kill(leader)
		c.mu.Lock()
		close(c.killed)
		c.killed = nil
		c.mu.Unlock()
		s.Run(leader)
		s.WaitReady()
	}
}

func (s *story) awaitErasure(id, what string, holds func(protocol.Erasure) bool) (e protocol.Erasure) {
	s.T.Helper()
	s.Await(what, func() bool {
		var err error
		e, err = s.Ops().Erasure(s.T.Context(), id)
		return err == nil && holds(e)
	})
	s.Ctx = s.Context()
	return e
}

func isDone(e protocol.Erasure) bool { return e.Status == protocol.ErasureDone }

// present shows that the search can find each trace.
func (s *story) present(all ...traces) {
	s.T.Helper()
	for _, ts := range all {
		found, _ := ts.find(s.Fixture)
		for path := range ts {
			if found[path] == "" {
				s.T.Errorf("there is no trace of %q", path)
			}
		}
	}
}

func (s *story) absent(bucket *buckettest.Store, objects []rows.Keyed, all ...traces) {
	s.T.Helper()
	for _, ts := range all {
		found, tables := ts.find(s.Fixture)
		if len(found) > 0 || tables == 0 {
			s.T.Errorf("after the erasure, in %d tables and the other files: %q", tables, found)
		}
	}
	names := strings.Join(bucket.Names(""), " ")
	for _, pointer := range objects {
		if strings.Contains(names, rows.ParseUpload(pointer.Key).ID) {
			s.T.Errorf("the bucket still has the object of %q", pointer.Key)
		}
	}
	// The search has unsealed only the objects that a row points to.
	listed, pointers := bucket.Names(""), rowsUnder(s.Fixture, rows.Objects)
	for _, name := range listed {
		isNamed := func(pointer rows.Keyed) bool { return strings.Contains(name, rows.ParseUpload(pointer.Key).ID) }
		if name != "probe" && !slices.ContainsFunc(pointers, isNamed) && len(bucket.Names(name)) > 0 {
			s.T.Errorf("nothing points to the object %q", name)
		}
	}
}

func (s *story) objects() []rows.Keyed {
	cold := s.life(protocol.AgentID(s.host + "/support")).Conversation("cold")
	return append(rowsUnder(s.Fixture, rows.Objects+cold.Blobs()), rowsUnder(s.Fixture, rows.Objects+"a"+s.maria+"/")...)
}

func (s *story) export(by *api.Scope) string {
	var tar bytes.Buffer
	s.OK(by.ExportOwner(s.Ctx, s.maria, &tar))
	s.OK(archive.Verify(bytes.NewReader(tar.Bytes()), math.MaxInt64))
	return tar.String()
}

func TestErasure(t *testing.T) {
	var crash crashes
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{Runtime: crash.configure})
	bucket, github := buckettest.Start(t), oauthtest.NewGitHub(t)
	setup := m.Fixture(t, "")
	setup.OK(setup.Ops().PutSecret(setup.Ctx, "", "S3", buckettest.SecretKey))
	setup.OK(setup.Ops().PutSecret(setup.Ctx, "", "GH", github.ClientSecret))
	setup.Configure(func(document *protocol.Settings) {
		document.OAuth = &protocol.OAuth{
			Providers: map[string]protocol.OAuthProvider{"github": github.Provider("device", "GH")},
		}
		document.ObjectStore = bucket.Settings("S3")
	})

	m.Case("a person leaves no trace, though the bucket and a node are down for a while", func(f *runtimetest.Fixture) {
		s := tell(f, github)
		s.checkExport()
		for _, n := range s.Nodes { // so that the rows are in tables and snapshots
			s.OK(n.Purge(s.Context(), n.Store().Applied()))
		}
		s.Ctx = s.Context()
		s.say(s.as(s.maria), protocol.AgentID(s.maria+"/notes"), "", s.hers.marker("what is only in the log"))
		s.present(s.hers)
		objects := s.objects()

		down := s.Follower()
		s.Kill(down)
		bucket.Kill()
		id := must.Get(s.Ops().Erase(s.Ctx, s.maria))(s.T).ID
		s.awaitErasure(id, "it has begun", func(e protocol.Erasure) bool {
			return e.Step == "conversations" || e.Step == "bucket"
		})
		s.Equal("a second request's ID", must.Get(s.Ops().Erase(s.Ctx, s.maria))(s.T).ID, id)
		bucket.Revive()
		s.awaitErasure(id, "it waits for the node that is down alone", func(e protocol.Erasure) bool {
			return e.Step == "disks" && slices.Equal(e.WaitingFor, []string{down.Name}) &&
				s.Running()[0].Purged() > 0 && s.Running()[1].Purged() > 0
		})
		s.Run(down)
		e := s.awaitErasure(id, "it is done", isDone)
		s.WaitReady()
		s.absent(bucket, objects, s.hers)
		s.present(s.orgs, s.kept)

		support := s.host + "/support"
		s.Equal("shared", e.Shared,
			fmt.Sprintf("[{%s/desk } {%s } {%[2]s cleared} {%[2]s shared}]", s.host, support))
		s.Equal("her rating stays", s.hasRating(), false)
		s.Equal("rooms", s.boundRooms(), 1)
		s.Equal("tokens, agents and files", []int{e.Removed.Tokens, e.Removed.Agents, e.Removed.Files}, "[1 1 6]")
		_, err := s.Runtime(down).Authenticate(s.Ctx, s.token)
		s.Refused(err, protocol.Unauthorized)
		s.namesNoUsage(s.maria + "/")
		own := s.Runtime(down).As(access.Grant{Roles: []protocol.Role{protocol.Owner}, Resources: []string{s.Org + "/*"}})
		e = must.Get(own.Erasure(s.Ctx, id))(s.T)
		s.Equal("what her org's owner is told of another org", []int{len(e.Shared), e.Unlisted}, "[0 4]")
		var acts []protocol.EventType
		for _, act := range must.Get(s.Ops().Audit(s.Ctx, protocol.EventQuery{}))(s.T).Events {
			if bytes.Contains(act.Data, []byte(id)) {
				acts = append(acts, act.Type)
			}
		}
		s.Equal("audited", acts, "[wardrik.erasure.requested wardrik.erasure.requested wardrik.erasure.done]")
	})

	m.Case("an org leaves no trace though the leader crashes at and within its steps", func(f *runtimetest.Fixture) {
		s := tell(f, github)
		s.present(s.hers, s.orgs)
		objects := s.objects()
		first, second, both := []bool{true}, []bool{false, true}, []bool{true, true}
		visits := map[string][]bool{
			"before erasing agents":        second, // some are forgotten, and some not
			"after erasing a conversation": first,
			"the bucket has done a DELETE": first,
			"before erasing disks":         second, // the nodes have been asked to purge
		}
		if !testing.Short() {
			maps.Copy(visits, map[string][]bool{
				"before erasing tokens": second, "before erasing inputs": first, "before erasing conversations": first,
				"before erasing a conversation": first, "after erasing a conversation": both,
				"after erasing a file": first, "before erasing sign-ins": second, "before erasing records": first,
				"before erasing bucket": first,
			})
		}
		bucket.Watch(func(method string) { crash.pass(s.T.Context(), "the bucket has done a "+method) })
		var id string
		crash.killAt(s, visits, func() { id = must.Get(s.Ops().Erase(s.Ctx, s.Org))(s.T).ID })
		s.awaitErasure(id, "it is done", isDone)
		s.absent(bucket, objects, s.hers, s.orgs)
		s.present(s.kept)
		s.namesNoUsage(s.Org + "/")
		s.Equal("rooms", s.boundRooms(), 0)
	})
}

func (s *story) namesNoUsage(prefix string) {
	s.T.Helper()
	for _, row := range rowsUnder(s.Fixture, "Y") {
		if strings.Contains(row.Key, prefix) {
			s.T.Errorf("the row %q stays", row.Key)
		}
	}
}

func (s *story) checkExport() {
	s.T.Helper()
	whole := s.export(s.Ops())
	for path, trace := range s.hers {
		private := strings.HasPrefix(path, "sealed ") || path == "her token" || path == herVector
		s.Equal("the export has "+path, strings.Contains(whole, string(trace)), !private)
	}
	others := maps.Clone(s.kept)
	maps.Copy(others, s.orgs)
	for path, trace := range others {
		s.Equal("the export has "+path, strings.Contains(whole, string(trace)), path == "her words in a shared conversation")
	}
	own := s.export(s.Runtime(s.Running()[0]).As(access.Grant{
		Principal: s.maria, Roles: []protocol.Role{protocol.Owner}, Resources: []string{s.maria + "/*"},
	}))
	s.Holds(own, string(s.hers["an attachment"]), string(s.hers["a conversation in the bucket"]), string(s.hers["a file"]))
	s.Equal("her own export shows the tools of an agent beyond her reach",
		strings.Contains(own, "agents/"+s.host), false)
}

func TestErasureNeedsTheLevel(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})
	s := m.Fixture(t, "")
	s.Refused(runtimetest.ErrorOf(s.Ops().Erase(s.Ctx, "acme")), protocol.UpgradeNeeded)
	for _, document := range []protocol.Settings{{HistoryDays: new(1.0)}, {Quotas: []protocol.Quota{{Bytes: 1}}}} {
		s.Refused(runtimetest.ErrorOf(s.Ops().PutSettings(s.Ctx, document, "")), protocol.UpgradeNeeded)
	}

	// Nothing says who began a conversation from before the level.
	old := &story{Fixture: s}
	shop := old.define("host/shop", `{}`)
	old.say(old.as("acme/@maria"), shop, "hers", "hello")
	old.say(old.as("acme/@maria"), shop, "shared", "hello")
	old.say(old.as("acme/@tomas"), shop, "shared", "hello")
	s.Upgrade()
	s.Ctx = s.Context()
	e := old.awaitErasure(must.Get(s.Ops().Erase(s.Ctx, "acme/@maria"))(t).ID, "it is done", isDone)
	s.Equal("shared", e.Shared, "[{host/shop shared}]")
	s.Equal("conversations removed", e.Removed.Conversations, 1)
}
