package erasure_test

import (
	"bytes"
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

// crashes holds a node at each of some points in turn, until it is killed.
type crashes struct {
	mu     sync.Mutex
	points []string
	held   string // the point at which one is held
}

func (c *crashes) configure(cfg *runtime.Config) {
	cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
		c.mu.Lock()
		reached := len(c.points) > 0 && c.points[0] == at.Name
		if reached {
			c.points, c.held = c.points[1:], at.Name
		}
		c.mu.Unlock()
		if reached {
			<-ctx.Done()
		}
	}
}

func (c *crashes) take() (point string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	point, c.held = c.held, ""
	return point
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
		s.Equal("shared", e.Shared, fmt.Sprintf("[{%s } {%s cleared} {%s shared}]", support, support, support))
		s.Equal("tokens, agents and files", []int{e.Removed.Tokens, e.Removed.Agents, e.Removed.Files}, "[1 1 2]")
		_, err := s.Runtime(down).Authenticate(s.Ctx, s.token)
		s.Refused(err, protocol.Unauthorized)
		s.namesNoUsage(s.maria + "/")
		own := s.Runtime(down).As(access.Grant{Roles: []protocol.Role{protocol.Owner}, Resources: []string{s.Org + "/*"}})
		e = must.Get(own.Erasure(s.Ctx, id))(s.T)
		s.Equal("what her org's owner is told of another org", []int{len(e.Shared), e.Unlisted}, "[0 3]")
		var acts []protocol.EventType
		for _, act := range must.Get(s.Ops().Audit(s.Ctx, protocol.EventQuery{}))(s.T).Events {
			if bytes.Contains(act.Data, []byte(id)) {
				acts = append(acts, act.Type)
			}
		}
		s.Equal("audited", acts, "[wardrik.erasure.requested wardrik.erasure.requested wardrik.erasure.done]")
	})

	m.Case("an org leaves no trace though the leader crashes at every step", func(f *runtimetest.Fixture) {
		s := tell(f, github)
		s.present(s.hers, s.orgs)
		objects := s.objects()
		// The second visit to a step comes after a piece of it.
		steps := strings.Fields("tokens tokens inputs agents conversations sign-ins records bucket disks")
		if testing.Short() {
			steps = []string{"agents", "conversations", "disks"}
		}
		crash.mu.Lock()
		for _, step := range steps {
			crash.points = append(crash.points, "before erasing "+step)
		}
		crash.mu.Unlock()
		id := must.Get(s.Ops().Erase(s.Ctx, s.Org))(s.T).ID
		for _, step := range steps {
			s.Await("the erasure comes to "+step, func() bool { return crash.take() != "" })
			leader := s.Leader()
			s.Kill(leader)
			s.Run(leader)
			s.WaitReady()
		}
		s.awaitErasure(id, "it is done", isDone)
		s.absent(bucket, objects, s.hers, s.orgs)
		s.present(s.kept)
		s.namesNoUsage(s.Org + "/")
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
		private := strings.HasPrefix(path, "sealed ") || path == "her token"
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
