package cold_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/bucket/buckettest"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	soon  = 1e-9 // days
	never = 1000.0
	turns = 4
)

var picture = append([]byte("\x89PNG\r\n\x1a\n"), bytes.Repeat([]byte("private\x00"), 40_000)...)

// story is a conversation whose data is on its way to a bucket and back.
type story struct {
	*runtimetest.Fixture
	bucket *buckettest.Store
	// before is what readers saw while it was all on the nodes.
	before reading
}

type reading struct {
	Events, Newest, Everyones []protocol.Event
	Timeline                  []protocol.Item
	Runs                      []protocol.Run
	Attachment, File          []byte
}

func (s *story) coolAfter(days float64) {
	s.Configure(func(document *protocol.Settings) {
		document.ObjectStore = s.bucket.Settings("S3")
		document.ObjectStore.ColdAfterDays = &days
	})
}

// tell has a conversation of several segments, puts it to sleep, and notes what it looks like.
func tell(f *runtimetest.Fixture, bucket *buckettest.Store) *story {
	s := &story{Fixture: f, bucket: bucket}
	s.OK(s.Ops().PutSecret(s.Ctx, "", "S3", buckettest.SecretKey))
	s.Provide(func(req modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: fmt.Sprint(len(req.Messages), " messages, ", len(req.Attachments()), " picture")}
	})
	s.DefineAgent(`{"compaction": false}`)
	must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, "a.png", picture, ""))(s.T)
	s.Last.Ask = protocol.Ask{ID: "pictured", Parts: []protocol.Part{protocol.Attach("", "image/png", picture)}}
	s.Completes("1 picture")
	for i := range turns {
		s.Send(strings.Repeat(fmt.Sprint("private ", i), 45_000))
		s.Completes()
	}
	s.sleep()
	return s
}

func (s *story) sleep() {
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
	s.before = s.read()
}

// awaitBucket waits out the rest that a node takes after a failure.
func (s *story) awaitBucket() {
	for _, n := range s.Running() {
		s.Await("the bucket is tried again", func() bool {
			_, err := s.Root(n).GetFile(s.Ctx, s.Target.Agent, "a.png")
			return protocol.TypeOf(err) != protocol.Unavailable
		})
	}
}

func (s *story) read() (r reading) {
	s.awaitBucket()
	ops := s.Ops()
	r.Events = s.Log()
	for query := (protocol.EventQuery{NewestFirst: true, Limit: 7}); len(r.Newest) < len(r.Events); {
		page := must.Get(ops.Events(s.Ctx, s.Target, query))(s.T)
		s.Equal("the page has events", len(page.Events) > 0, true)
		r.Newest, query.After = append(r.Newest, page.Events...), page.Next
	}
	mine := protocol.Selection{Agents: []protocol.AgentID{s.Target.Agent}}
	r.Everyones = must.Get(ops.AllEvents(s.Ctx, mine, protocol.EventQuery{Limit: 10}))(s.T).Events
	r.Timeline = must.Get(ops.Timeline(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Items
	r.Runs = must.Get(ops.Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs
	r.Attachment = must.Get(ops.Attachment(s.Ctx, s.Target, "pictured", 0))(s.T).Data
	r.File = must.Get(ops.GetFile(s.Ctx, s.Target.Agent, "a.png"))(s.T).Data
	return r
}

func (s *story) readsAsBefore() {
	s.T.Helper()
	want, got := must.Get(rows.Encode(s.before))(s.T), must.Get(rows.Encode(s.read()))(s.T)
	if !bytes.Equal(got, want) {
		s.T.Fatalf("readers get %d bytes that differ from the %d before", len(got), len(want))
	}
}

func (s *story) rowsUnder(prefix string) (count, size int) {
	n := s.Running()[0]
	s.Await("the replica is current", func() bool { return n.Barrier(s.Ctx) == nil })
	s.OK(n.Store().Scan(fsm.Prefix(prefix), func(_ string, row fsm.Row) bool {
		count, size = count+1, size+len(row.Value)
		return true
	}))
	return count, size
}

func (s *story) conversation() rows.Conversation {
	agent, _ := rows.NewReader(s.Running()[0].Store()).Agent(s.Target.Agent)
	return agent.Conversation(s.Target.Conversation)
}

func (s *story) awaitCold() {
	s.T.Helper()
	c := s.conversation()
	s.Await("all but a little is in the bucket", func() bool {
		_, size := s.rowsUnder(c.Agent.Prefix())
		runs, _ := s.rowsUnder(c.Series(rows.RunSeries))
		return size < 10_000 && runs == 1
	})
}

func (s *story) objects() []string {
	return s.bucket.Names("wardrik/" + s.Running()[0].ClusterID() + "/")
}

func (s *story) forget() {
	prefix := s.conversation().Agent.Prefix()
	s.OK(s.Ops().Forget(s.Ctx, s.Target.Agent))
	s.Await("its objects are gone", func() bool {
		return !blob.HasObjects(rows.NewReader(s.Running()[0].Store()), prefix) && len(s.objects()) == 0
	})
}

// TestColdData takes its steps in order, since they change Settings and kill nodes.
func TestColdData(t *testing.T) {
	bucket, suite := buckettest.Start(t), runtimetest.StartSuite(t, 3, runtimetest.Options{})
	var s *story
	step := func(name string, test func()) {
		passed := t.Run(name, func(t *testing.T) {
			f := suite.Fixture(t, "")
			if s == nil {
				s = tell(f, bucket)
			}
			s.T, s.Ctx, s.Cluster = t, f.Ctx, f.Cluster
			test()
		})
		if !passed {
			t.FailNow()
		}
	}
	counting := func(req modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: fmt.Sprint(len(req.Messages), " messages: ", req.Messages[0].Text)}
	}

	step("it reads the same from the bucket, which holds nothing in the clear", func() {
		s.coolAfter(soon)
		s.awaitCold()
		s.readsAsBefore()
		for _, name := range s.objects() {
			s.Equal("the object is readable", bytes.Contains(bucket.Get(name), []byte("private")), false)
		}
		document, version, err := s.Ops().Settings(s.Ctx)
		s.OK(err)
		document.ObjectStore = nil
		s.Refused(runtimetest.ErrorOf(s.Ops().PutSettings(s.Ctx, document, version)), protocol.Conflict, "holds data")
	})

	step("an object that is altered or missing is an error", func() {
		kept := map[string][]byte{}
		for _, name := range s.objects() {
			kept[name] = bucket.Get(name)
			altered := slices.Clone(kept[name])
			altered[len(altered)/2]++
			bucket.Put(name, altered)
		}
		s.Refused(runtimetest.ErrorOf(s.Ops().Timeline(s.Ctx, s.Target, protocol.PageBack{})),
			protocol.Internal, "altered")
		for name := range kept {
			bucket.Delete(name)
		}
		s.Refused(runtimetest.ErrorOf(s.Ops().GetFile(s.Ctx, s.Target.Agent, "a.png")), protocol.Internal, "missing")
		for name, data := range kept {
			bucket.Put(name, data)
		}
	})

	step("a backup restores where there is no bucket", func() {
		var backup bytes.Buffer
		s.OK(s.Ops().Backup(s.Ctx, &backup))
		bucket.Kill()
		defer bucket.Revive()
		restored := *s.Fixture
		restored.Cluster = runtimetest.Start(s.T, 1, runtimetest.Options{})
		n := restored.Nodes[0]
		restored.Stop(n)
		restored.Wipe(n)
		n.Config.Keys = s.Keys
		restored.Run(n)
		restored.WaitReady()
		s.OK(restored.Ops().Restore(s.Ctx, &backup))
		restored.Configure(func(document *protocol.Settings) { document.ObjectStore = nil })
		(&story{Fixture: &restored, before: s.before}).readsAsBefore()
		restored.Provide(counting)
		restored.Send("again")
		restored.Completes(fmt.Sprint(2*turns+3, " messages"))
	})

	step("while the bucket is down, cold data is a 503 and hot conversations carry on", func() {
		s.Provide(counting)
		hot := s.Beside("hot")
		bucket.Kill()
		s.Refused(runtimetest.ErrorOf(s.Ops().Events(s.Ctx, s.Target, protocol.EventQuery{})),
			protocol.Unavailable, "object store")
		s.Refused(runtimetest.ErrorOf(s.Ops().Ask(s.Ctx, s.Target, protocol.Ask{Content: "hello"})),
			protocol.Unavailable, "object store")
		hot.Last.Ask = protocol.Ask{ID: "new", Parts: []protocol.Part{protocol.Attach("", "image/png", picture)}}
		s.Equal("left out", len(hot.Completes("1 messages").LeftOut), 0)
		must.Get(s.Ops().Stop(s.Ctx, hot.Target))(s.T)
		bucket.Revive()
		s.awaitCold()
		s.readsAsBefore()
	})

	step("a conversation that has woken needs no bucket", func() {
		s.Provide(counting)
		s.coolAfter(never)
		s.Send("awake")
		s.Completes(fmt.Sprint(2*turns+3, " messages"))
		bucket.Kill()
		defer bucket.Revive()
		s.MoveTo(s.Elsewhere(), true)
		s.Send("moved")
		reply := s.Reply()
		s.Holds(reply.Text, fmt.Sprint(2*turns+5, " messages"), "object store")
		s.Equal("left out", len(reply.LeftOut), 1)
	})

	// A move is a PUT, then a GET, and then the commit.
	for _, crash := range []struct{ of, after string }{
		{"the leader", http.MethodPut}, {"the leader", http.MethodGet}, {"the store", http.MethodPut},
	} {
		step(fmt.Sprintf("nothing is lost when %s dies after a %s", crash.of, crash.after), func() {
			s.Provide(counting)
			s.coolAfter(never)
			s.awaitBucket()
			s.Send("more")
			s.Completes()
			s.sleep()
			reached, resume := make(chan struct{}), make(chan struct{})
			pause := sync.OnceFunc(func() {
				close(reached)
				<-resume
			})
			bucket.Watch(func(method string) {
				if method == crash.after {
					pause()
				}
			})
			s.coolAfter(soon)
			<-reached
			if leader := s.Leader(); crash.of == "the leader" {
				s.Kill(leader)
				close(resume)
				s.Run(leader)
				s.WaitReady()
			} else {
				bucket.Kill()
				close(resume)
				bucket.Revive()
			}
			s.awaitCold()
			s.readsAsBefore()
		})
	}

	step("retention, a clear and forgetting each take their objects", func() {
		c := s.conversation()
		s.Configure(func(document *protocol.Settings) { document.RetentionDays = new(soon) })
		must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
		must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		// The dead leaders' uploads would be given up after some minutes.
		s.EditRows(func(tx *rows.Tx, _ rows.Conversation) { tx.DeletePrefix(rows.Uploads) })
		s.Await("the objects of the conversation are gone", func() bool {
			return !blob.HasObjects(rows.NewReader(s.Running()[0].Store()), c.Blobs())
		})
		bucket.Put("wardrik/"+s.Running()[0].ClusterID()+"/ORPHAN", []byte("no pointer"))
		bucket.Put("wardrik/another-cluster/ITS", []byte("not ours"))
		s.forget()
		s.Equal("another cluster's objects", len(bucket.Names("wardrik/another-cluster/")), 1)
	})
}
