package scheduler_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const noticeSecret = "whsec_c2VjcmV0IGZvciBub3RpY2Vz"

// pager is a notify target that verifies what it gets with the Standard Webhooks library.
type pager struct {
	*httptest.Server
	s    *runtimetest.Fixture
	name string

	mu     sync.Mutex
	ids    []string
	events []protocol.Event
}

// newPager adds a target for the fixture's org. answer, if set, is given how many posts have come.
func newPager(
	s *runtimetest.Fixture, name string, answer func(w http.ResponseWriter, r *http.Request, posts int),
) *pager {
	p := &pager{s: s, name: s.Org + name}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its sender died
		}
		var event protocol.Event
		if err := must.Get(standardwebhooks.NewWebhook(noticeSecret))(s.T).Verify(body, r.Header); err != nil ||
			json.Unmarshal(body, &event) != nil {
			s.T.Errorf("%v in the notice %s", err, body)
		}
		p.mu.Lock()
		p.ids, p.events = append(p.ids, r.Header.Get("webhook-id")), append(p.events, event)
		posts := len(p.ids)
		p.mu.Unlock()
		if answer != nil {
			answer(w, r, posts)
		}
	}))
	s.T.Cleanup(func() {
		_ = p.Listener.Close()
		p.CloseClientConnections()
		p.Close()
	})
	s.OK(s.Ops().PutSecret(s.Ctx, "", "SIGNING", noticeSecret))
	s.OK(s.Ops().PutSecret(s.Ctx, "", p.name, p.URL))
	s.Configure(func(document *protocol.Settings) {
		if document.Notify == nil {
			document.Notify = map[string]protocol.NotifyTarget{}
		}
		document.Notify[p.name] = protocol.NotifyTarget{
			URL: "${" + p.name + "}", Secret: "${SIGNING}", Resources: []string{s.Org + "/*"},
		}
	})
	return p
}

func (p *pager) got() (ids []string, events []protocol.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ids), slices.Clone(p.events)
}

func (p *pager) awaitPosts(count int) {
	p.s.T.Helper()
	p.s.Await("notices arrive", func() bool {
		ids, _ := p.got()
		return len(ids) >= count
	})
}

// settled is what it got, once nothing more waits for it.
func (p *pager) settled() (ids []string, events []protocol.Event) {
	p.s.T.Helper()
	p.s.Await("the outbox is empty", func() bool { return rowsDue(p.s, rows.Outbox(p.name)) == 0 })
	return p.got()
}

func (p *pager) told() string {
	_, events := p.settled()
	slices.SortFunc(events, func(a, b protocol.Event) int { return strings.Compare(a.Sequence, b.Sequence) })
	return runtimetest.Names(events)
}

func TestNotices(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.CaseOnBoth("of parked and failed runs by default", func(s *runtimetest.Fixture) {
		first, second := newPager(s, "a", nil), newPager(s, "b", nil)
		s.Offer(tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "lookup", ReadOnly: true})
		s.DefineAgent(`{"max_iterations": 1, "notify": ["` + first.name + `", "` + second.name + `"]}`)
		s.Equal("resolved", must.Get(s.Ops().Resolved(s.Ctx, s.Target.Agent))(s.T).Notify,
			[]protocol.Named{{Name: first.name}, {Name: second.name}})
		s.Send("hello")
		s.Completes()
		s.Send(`/call workers__refund {"note": "<&>"}`)
		s.Approve(s.Parks(protocol.ToolApproval)[0])
		s.Ends(protocol.RunFailed)
		s.Equal("the first", first.told(), "run.interrupted run.failed")
		s.Equal("the second", second.told(), "run.interrupted run.failed")

		ids, events := first.got()
		s.Equal("the IDs differ", ids[0] != ids[1], true)
		for _, event := range events {
			s.Holds(string(must.Get(json.Marshal(s.Log()))(s.T)), string(must.Get(json.Marshal(event))(s.T)))
		}
	})
	m.Case("a run keeps the notify that it began with", func(s *runtimetest.Fixture) {
		before, after := newPager(s, "a", nil), newPager(s, "b", nil)
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{"notify": {"to": "` + before.name + `", "on": ["finished"]}}`)
		s.Send("/call workers__refund {}")
		interrupt := s.Parks(protocol.ToolApproval)[0]
		s.DefineAgent(`{"notify": {"to": "` + after.name + `", "on": ["parked"]}}`)
		s.Send("/call workers__refund {}")
		s.Approve(interrupt)
		s.AwaitLogged(protocol.EventRunInterrupted, 2)
		s.Equal("notices", before.told()+", "+after.told(), "run.completed, run.interrupted")
	})
	m.Case("retried under one ID, and never redirected", func(s *runtimetest.Fixture) {
		elsewhere := newPager(s, "b", nil)
		p := newPager(s, "a", func(w http.ResponseWriter, r *http.Request, posts int) {
			switch posts {
			case 1:
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			case 2:
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		s.DefineAgent(`{"notify": {"to": "` + p.name + `", "on": ["finished"]}}`)
		s.Send("hello")
		s.Completes()
		ids, events := p.settled()
		s.Equal("tries", len(ids), 3)
		s.Equal("IDs", len(slices.Compact(ids)), 1)
		s.Equal("the last try's event", events[2], events[0])
		s.Equal("where it was sent on to", elsewhere.told(), "")
	})
	m.Case("a slow target holds up no other", func(s *runtimetest.Fixture) {
		release := make(chan struct{})
		slow := newPager(s, "a", func(_ http.ResponseWriter, r *http.Request, _ int) {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		})
		quick := newPager(s, "b", nil)
		s.DefineAgent(`{"notify": {"to": ["` + slow.name + `", "` + quick.name + `"], "on": ["finished"]}}`)
		const runs = notice.AtOnce + 8
		for range runs {
			s.Send("hello")
		}
		quick.awaitPosts(runs)
		s.Equal("still waiting for the slow one", rowsDue(s, rows.Outbox(slow.name)), runs)
		close(release)
		ids, _ := slow.settled()
		slices.Sort(ids)
		s.Equal("notices to the slow one", len(slices.Compact(ids)), runs)
	})
	for name, end := range map[string]func(*runtimetest.Fixture, *pager){
		"forget ends them": func(s *runtimetest.Fixture, _ *pager) { s.OK(s.Ops().Forget(s.Ctx, s.Target.Agent)) },
		"so does losing the target": func(s *runtimetest.Fixture, p *pager) {
			s.Configure(func(document *protocol.Settings) { delete(document.Notify, p.name) })
			s.Equal("resolved", must.Get(s.Ops().Resolved(s.Ctx, s.Target.Agent))(s.T).Notify, "[]")
		},
	} {
		m.Case(name, func(s *runtimetest.Fixture) {
			p := newPager(s, "a", func(w http.ResponseWriter, _ *http.Request, _ int) {
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			s.DefineAgent(`{"notify": {"to": "` + p.name + `", "on": ["finished"]}}`)
			s.Send("hello")
			p.awaitPosts(1)
			end(s, p)
			p.settled()
		})
	}
	m.Case("another org's target is refused", func(s *runtimetest.Fixture) {
		theirs := newPager(m.Fixture(s.T, ""), "a", nil)
		s.Refused(s.TryDefine(`{"notify": "`+theirs.name+`"}`), protocol.InvalidRequest, "notify:", theirs.name)
	})
}

func TestANoticeOutlivesItsNode(t *testing.T) {
	s := runtimetest.StartSuite(t, 3, runtimetest.Options{}).Fixture(t, "")
	// When the node dies, one notice is on its way, and the other has had no URL to go to.
	unanswered := newPager(s, "a", func(_ http.ResponseWriter, r *http.Request, posts int) {
		if posts == 1 {
			<-r.Context().Done()
		}
	})
	unsent := newPager(s, "b", nil)
	s.OK(s.Ops().DeleteSecret(s.Ctx, "", unsent.name))
	s.DefineAgent(`{"notify": {"to": ["` + unanswered.name + `", "` + unsent.name + `"], "on": ["finished"]}}`)
	victim := s.Leader()
	must.Get(s.Ops().Move(s.Ctx, s.Target, protocol.Move{Node: victim.Name}))(t)
	s.Send("hello")
	unanswered.awaitPosts(1)
	s.Kill(victim)

	s.Await("the URL is saved", func() bool { return s.Ops().PutSecret(s.Ctx, "", unsent.name, unsent.URL) == nil })
	s.Holds(unsent.told(), "run.completed")
	ids, _ := unanswered.settled()
	s.Equal("it was sent again", len(ids) > 1, true)
	s.Equal("IDs", len(slices.Compact(ids)), 1)
}
