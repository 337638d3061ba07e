package api_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/bucket/buckettest"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// TestCopiesBetweenClusters has two clusters with different keys, of which only the first has a bucket.
func TestCopiesBetweenClusters(t *testing.T) {
	first := runtimetest.StartSuite(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})
	second := &runtimetest.Suite{Cluster: runtimetest.Start(t, 1, runtimetest.Options{}), T: t}
	first.Case("below level 2 they are refused", copiesNeedTheLevel) // it raises the level
	first.Case("cold history moves to another cluster", func(s *runtimetest.Fixture) {
		moveColdAgent(s, second.Fixture(s.T, ""))
	})
	second.Case("they are audited", copiesAreAudited)
	second.Case("what an archive says is bounded", archiveIsBounded)
	second.Case("a quota stops a copy on its way", quotaStopsCopy)
}

func exported(s *runtimetest.Fixture) []byte {
	var saved bytes.Buffer
	s.OK(s.Ops().Export(s.Ctx, s.Target.Agent, &saved))
	return saved.Bytes()
}

func importAs(s *runtimetest.Fixture, id protocol.AgentID, data []byte) error {
	return runtimetest.ErrorOf(s.Ops().Import(s.Ctx, id, "", bytes.NewReader(data)))
}

func copiesNeedTheLevel(s *runtimetest.Fixture) {
	s.DefineAgent(`{}`)
	s.Send("from before")
	run := s.Completes().Run
	fork := protocol.Fork{To: protocol.ForkTarget{Conversation: "copy"}}
	ops, id := s.Ops(), fleet{s}.id()
	for _, err := range []error{
		runtimetest.ErrorOf(ops.Fork(s.Ctx, s.Target, fork)),
		ops.Export(s.Ctx, s.Target.Agent, io.Discard),
		ops.ExportOwner(s.Ctx, s.Org, io.Discard),
		importAs(s, s.Target.Agent+"2", nil),
		runtimetest.ErrorOf(ops.Replay(s.Ctx, s.Target, run, protocol.ReplayOptions{})),
		runtimetest.ErrorOf(ops.Requests(s.Ctx, s.Target, run, protocol.Page{})),
		runtimetest.ErrorOf(ops.PutTemplate(s.Ctx, id, protocol.Definition{Model: s.Model}, false)),
		runtimetest.ErrorOf(ops.UsageReport(s.Ctx, protocol.UsageQuery{})),
		s.TryDefine(`{"vars": {"a": "b"}}`),
	} {
		s.Refused(err, protocol.UpgradeNeeded)
	}
	s.Upgrade()
	s.Ctx = s.Context()
	must.Get(s.Ops().Fork(s.Ctx, s.Target, fork))(s.T)
	s.Holds(timelineOf(s, s.Beside("copy").Target), "from before")
}

func moveColdAgent(s, other *runtimetest.Fixture) {
	bucket := buckettest.Start(s.T)
	s.OK(s.Ops().PutSecret(s.Ctx, "", "S3", buckettest.SecretKey))
	s.Configure(func(document *protocol.Settings) { document.ObjectStore = bucket.Settings("S3") })
	s.DefineAgent(`{}`)
	letter := protocol.Attach("letter.txt", "text/plain", []byte("Dear Sir"))
	s.Last.Ask = protocol.Ask{ID: "m", Parts: []protocol.Part{letter}}
	s.Completes()
	s.Send("and again")
	s.Completes()
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
	timeline := timelineOf(s, s.Target)
	agent, _ := rows.NewReader(s.Running()[0].Store()).Agent(s.Target.Agent)
	s.Await("the history is in the bucket", func() bool {
		return countRows(s, agent.Conversation("").Series(rows.HistorySeries)) == 0
	})

	bucket.Kill()
	s.Refused(s.Ops().Export(s.Ctx, s.Target.Agent, io.Discard), protocol.Unavailable)
	bucket.Revive()
	var saved bytes.Buffer
	s.Await("the bucket answers again", func() bool {
		saved.Reset()
		return s.Ops().Export(s.Ctx, s.Target.Agent, &saved) == nil
	})
	other.Target.Agent = "elsewhere/desk"
	s.OK(importAs(other, other.Target.Agent, saved.Bytes()))
	s.Equal("timeline", timelineOf(other, other.Target), timeline)
	s.Equal("attachment", string(must.Get(other.Ops().Attachment(s.Ctx, other.Target, "m", 0))(s.T).Data), "Dear Sir")
	other.Send("go on")
	other.Completes("go on")
	s.Equal("runs", len(runsOf(other, other.Target)), 3)
}

func copiesAreAudited(s *runtimetest.Fixture) {
	s.DefineAgent(`{}`)
	for _, to := range []protocol.ForkTarget{{Conversation: "side"}, {Agent: s.Target.Agent + "2"}} {
		must.Get(s.Ops().Fork(s.Ctx, s.Target, protocol.Fork{To: to}))(s.T)
	}
	s.OK(importAs(s, s.Target.Agent+"3", exported(s)))
	s.Refused(s.Ops().Export(s.Ctx, s.Target.Agent+"4", io.Discard), protocol.NotFound)
	var acts []string
	for _, event := range must.Get(s.Ops().Audit(s.Ctx, protocol.EventQuery{}))(s.T).Events {
		var act struct {
			Agent protocol.Ref
			From  protocol.Target
		}
		s.OK(json.Unmarshal(event.Data, &act))
		if strings.HasPrefix(act.Agent.ID, s.Org+"/") {
			acts = append(acts, strings.Join([]string{string(event.Type), act.Agent.ID, string(act.From.Agent)}, " "))
		}
	}
	s.Equal("acts", strings.NewReplacer("wardrik.", "", s.Org+"/", "").Replace(strings.Join(acts, "|")),
		"agent.defined shop |conversation.forked shop shop|agent.defined shop2 shop|conversation.forked shop2 shop|"+
			"agent.exported shop |agent.defined shop3 |agent.imported shop3 ")
}

func archiveIsBounded(s *runtimetest.Fixture) {
	long := strings.Repeat("x", protocol.MaxMessageBytes+1)
	for _, bad := range []struct {
		why, name string
		value     any
	}{
		{"its summary is", "main/conversation.json", archive.Conversation{Summary: long, Summarized: 1}},
		{"names of its people", "main/conversation.json", archive.Conversation{Began: turn.Began{For: []string{long}}}},
		{"names of its people", "files-1.jsonl", archive.File{Path: "a", File: rows.File{Whose: []string{long}}}},
		{"path", "files-1.jsonl", archive.File{Path: long}},
		{"limit for a copy", "main/history-1.jsonl", map[string]any{"role": "user", "id": strings.Repeat(long, 8)}},
	} {
		var made bytes.Buffer
		w := tar.NewWriter(&made)
		add := func(name string, value any) {
			data := must.Get(json.Marshal(value))(s.T)
			s.OK(w.WriteHeader(&tar.Header{Name: name, Size: int64(len(data))}))
			must.Get(w.Write(data))(s.T)
		}
		add("wardrik.json", archive.Manifest{Format: "wardrik-archive", Version: 1})
		add("agents/a/definition.json", protocol.Definition{Model: s.Model})
		if strings.Contains(bad.name, "history") {
			add("agents/a/main/conversation.json", archive.Conversation{})
		}
		add("agents/a/"+bad.name, bad.value)
		s.OK(w.WriteHeader(&tar.Header{Name: "SHA256", Size: 2*sha256.Size + 1}))
		must.Get(fmt.Fprintf(w, "%x\n", sha256.Sum256(made.Bytes())))(s.T)
		s.OK(w.Close())
		s.Refused(importAs(s, s.Target.Agent, made.Bytes()), protocol.InvalidRequest, bad.why)
	}
	s.Equal("rows left", countRows(s, "a"+string(s.Target.Agent)), 0)
}

func quotaStopsCopy(s *runtimetest.Fixture) {
	s.DefineAgent(`{}`)
	for _, path := range strings.Fields("a b c d") {
		must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, path, make([]byte, 300_000), ""))(s.T)
	}
	s.Configure(func(document *protocol.Settings) {
		document.Quotas = []protocol.Quota{{Resources: []string{"small/*"}, Bytes: 500_000}}
	})
	s.Refused(importAs(s, "small/copy", exported(s)), protocol.QuotaExceeded, "small", "500000")
	fork := protocol.Fork{To: protocol.ForkTarget{Agent: "small/copy"}}
	s.Refused(runtimetest.ErrorOf(s.Ops().Fork(s.Ctx, s.Target, fork)), protocol.QuotaExceeded)
	s.Await("nothing is left", func() bool { return countRows(s, "asmall/")+countRows(s, rows.AgentKey("small/")) == 0 })
}
