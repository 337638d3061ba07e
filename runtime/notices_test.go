package runtime_test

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
	s    *shop
	name string

	mu     sync.Mutex
	ids    []string
	events []protocol.Event
}

// pager adds a target for the shop's org. answer, if set, is given how many posts have come.
func (s *shop) pager(name string, answer func(w http.ResponseWriter, r *http.Request, posts int)) *pager {
	p := &pager{s: s, name: s.org + name}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its sender died
		}
		var event protocol.Event
		if err := must.Get(standardwebhooks.NewWebhook(noticeSecret))(s.t).Verify(body, r.Header); err != nil || json.Unmarshal(body, &event) != nil {
			s.t.Errorf("%v in the notice %s", err, body)
		}
		p.mu.Lock()
		p.ids, p.events = append(p.ids, r.Header.Get("webhook-id")), append(p.events, event)
		posts := len(p.ids)
		p.mu.Unlock()
		if answer != nil {
			answer(w, r, posts)
		}
	}))
	s.t.Cleanup(func() {
		_ = p.Listener.Close()
		p.CloseClientConnections()
		p.Close()
	})
	s.ok(s.root().PutSecret(s.ctx, "", "SIGNING", noticeSecret))
	s.ok(s.root().PutSecret(s.ctx, "", p.name, p.URL))
	s.configure(func(document *protocol.Settings) {
		if document.Notify == nil {
			document.Notify = map[string]protocol.NotifyTarget{}
		}
		document.Notify[p.name] = protocol.NotifyTarget{URL: "${" + p.name + "}", Secret: "${SIGNING}", Resources: []string{s.org + "/*"}}
	})
	return p
}

func (p *pager) got() (ids []string, events []protocol.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ids), slices.Clone(p.events)
}

func (p *pager) awaitPosts(count int) {
	p.s.t.Helper()
	p.s.await("notices arrive", func() bool {
		ids, _ := p.got()
		return len(ids) >= count
	})
}

// settled is what it got, once nothing more waits for it.
func (p *pager) settled() (ids []string, events []protocol.Event) {
	p.s.t.Helper()
	p.s.await("the outbox is empty", func() bool { return p.s.rowsDue(rows.Outbox(p.name)) == 0 })
	return p.got()
}

func (p *pager) told() string {
	_, events := p.settled()
	slices.SortFunc(events, func(a, b protocol.Event) int { return strings.Compare(a.Sequence, b.Sequence) })
	return runtimetest.Names(events)
}

func TestNotices(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.runOnBoth("of parked and failed runs by default", func(s *shop) {
		first, second := s.pager("a", nil), s.pager("b", nil)
		s.offer(tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "lookup", ReadOnly: true})
		s.define(`{"max_iterations": 1, "notify": ["` + first.name + `", "` + second.name + `"]}`)
		s.equal("resolved", must.Get(s.root().Resolved(s.ctx, s.target.Agent))(s.t).Notify, []protocol.Named{{Name: first.name}, {Name: second.name}})
		s.send("hello")
		s.completes()
		s.send(`/call workers__refund {"note": "<&>"}`)
		s.approve(s.parks(protocol.ToolApproval)[0])
		s.ends(protocol.RunFailed)
		s.equal("the first", first.told(), "run.interrupted run.failed")
		s.equal("the second", second.told(), "run.interrupted run.failed")

		ids, events := first.got()
		s.equal("the IDs differ", ids[0] != ids[1], true)
		for _, event := range events {
			s.holds(string(must.Get(json.Marshal(s.log()))(s.t)), string(must.Get(json.Marshal(event))(s.t)))
		}
	})
	m.run("a run keeps the notify that it began with", func(s *shop) {
		before, after := s.pager("a", nil), s.pager("b", nil)
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{"notify": {"to": "` + before.name + `", "on": ["finished"]}}`)
		s.send("/call workers__refund {}")
		interrupt := s.parks(protocol.ToolApproval)[0]
		s.define(`{"notify": {"to": "` + after.name + `", "on": ["parked"]}}`)
		s.send("/call workers__refund {}")
		s.approve(interrupt)
		s.awaitLogged(protocol.EventRunInterrupted, 2)
		s.equal("notices", before.told()+", "+after.told(), "run.completed, run.interrupted")
	})
	m.run("retried under one ID, and never redirected", func(s *shop) {
		elsewhere := s.pager("b", nil)
		p := s.pager("a", func(w http.ResponseWriter, r *http.Request, posts int) {
			switch posts {
			case 1:
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			case 2:
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		s.define(`{"notify": {"to": "` + p.name + `", "on": ["finished"]}}`)
		s.send("hello")
		s.completes()
		ids, events := p.settled()
		s.equal("tries", len(ids), 3)
		s.equal("IDs", len(slices.Compact(ids)), 1)
		s.equal("the last try's event", events[2], events[0])
		s.equal("where it was sent on to", elsewhere.told(), "")
	})
	m.run("a slow target holds up no other", func(s *shop) {
		release := make(chan struct{})
		slow := s.pager("a", func(_ http.ResponseWriter, r *http.Request, _ int) {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		})
		quick := s.pager("b", nil)
		s.define(`{"notify": {"to": ["` + slow.name + `", "` + quick.name + `"], "on": ["finished"]}}`)
		const runs = notice.AtOnce + 8
		for range runs {
			s.send("hello")
		}
		quick.awaitPosts(runs)
		s.equal("still waiting for the slow one", s.rowsDue(rows.Outbox(slow.name)), runs)
		close(release)
		ids, _ := slow.settled()
		slices.Sort(ids)
		s.equal("notices to the slow one", len(slices.Compact(ids)), runs)
	})
	for name, end := range map[string]func(*shop, *pager){
		"forget ends them": func(s *shop, _ *pager) { s.ok(s.root().Forget(s.ctx, s.target.Agent)) },
		"so does losing the target": func(s *shop, p *pager) {
			s.configure(func(document *protocol.Settings) { delete(document.Notify, p.name) })
			s.equal("resolved", must.Get(s.root().Resolved(s.ctx, s.target.Agent))(s.t).Notify, "[]")
		},
	} {
		m.run(name, func(s *shop) {
			p := s.pager("a", func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusServiceUnavailable) })
			s.define(`{"notify": {"to": "` + p.name + `", "on": ["finished"]}}`)
			s.send("hello")
			p.awaitPosts(1)
			end(s, p)
			p.settled()
		})
	}
	m.run("another org's target is refused", func(s *shop) {
		theirs := m.shop(s.t, "").pager("a", nil)
		s.refused(s.tryDefine(`{"notify": "`+theirs.name+`"}`), protocol.InvalidRequest, "notify:", theirs.name)
	})
}

func TestANoticeOutlivesItsNode(t *testing.T) {
	s := openMall(t, 3, runtimetest.Options{}).shop(t, "")
	// When the node dies, one notice is on its way, and the other has had no URL to go to.
	unanswered := s.pager("a", func(_ http.ResponseWriter, r *http.Request, posts int) {
		if posts == 1 {
			<-r.Context().Done()
		}
	})
	unsent := s.pager("b", nil)
	s.ok(s.root().DeleteSecret(s.ctx, "", unsent.name))
	s.define(`{"notify": {"to": ["` + unanswered.name + `", "` + unsent.name + `"], "on": ["finished"]}}`)
	victim := s.Leader()
	must.Get(s.root().Move(s.ctx, s.target, protocol.Move{Node: victim.Name}))(t)
	s.send("hello")
	unanswered.awaitPosts(1)
	s.Kill(victim)

	s.await("the URL is saved", func() bool { return s.root().PutSecret(s.ctx, "", unsent.name, unsent.URL) == nil })
	s.holds(unsent.told(), "run.completed")
	ids, _ := unanswered.settled()
	s.equal("it was sent again", len(ids) > 1, true)
	s.equal("IDs", len(slices.Compact(ids)), 1)
}
