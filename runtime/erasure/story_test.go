package erasure_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// story is a person who has used every path that erasure covers, beside a colleague whose name starts as hers does.
type story struct {
	*runtimetest.Fixture
	maria, mariam string
	// host is another org, whose agents she has used.
	host  string
	token string
	// hers must go with her, orgs with her org, and kept must outlast both.
	hers, orgs, kept traces
	digester         digester
}

func (s *story) as(principal string) *api.Scope {
	return s.Runtime(s.Running()[0]).As(access.Grant{
		Principal: principal, Roles: []protocol.Role{protocol.Owner}, Resources: []string{"*"},
	})
}

func (s *story) define(id, document string) protocol.AgentID {
	s.T.Helper()
	d := protocol.Definition{Model: "test:echo"}
	s.OK(json.Unmarshal([]byte(document), &d))
	must.Get(s.Ops().Define(s.Ctx, protocol.AgentID(id), d))(s.T)
	return protocol.AgentID(id)
}

func (s *story) say(by *api.Scope, agent protocol.AgentID, conversation, text string, more ...protocol.Part) {
	s.T.Helper()
	ask := protocol.Ask{Parts: append([]protocol.Part{{Type: protocol.TextPart, Content: text}}, more...)}
	target := protocol.Target{Agent: agent, Conversation: conversation}
	must.Get(by.Reply(s.Ctx, target, protocol.ReplyRequest{Ask: ask}))(s.T)
}

func handOn(text string) string {
	content, _ := json.Marshal(text)
	return fmt.Sprintf(`/call subagents__next {"content":%s}`, content)
}

func calling(next protocol.AgentID) string {
	return fmt.Sprintf(`{"subagents": {"next": {"agent": %q}}, "tools": ["self/*"]}`, next)
}

func (s *story) life(id protocol.AgentID) rows.Agent {
	return rows.Agent{ID: id, Generation: string(rowsUnder(s.Fixture, rows.AgentKey(id))[0].Value)}
}

func tell(f *runtimetest.Fixture, github *oauthtest.GitHub) *story {
	s := &story{
		Fixture: f, maria: f.Org + "/@maria", mariam: f.Org + "/@mariam", host: f.Org + "-host",
		hers: traces{}, orgs: traces{}, kept: traces{},
	}
	archivist := s.define(s.host+"/archivist", `{}`)
	research := s.define(s.host+"/research", calling(archivist))
	s.tellOfHerOwn(research)
	s.tellOfOthers(s.define(s.host+"/support", calling(research)))
	s.signIn(github)
	s.tellOfMemory()
	s.tellOfCopies()
	s.tellOfSlack()

	s.say(s.as(s.mariam), s.define(s.mariam+"/notes", `{}`), "", s.orgs.marker("a colleague's agent"))
	s.OK(s.Ops().PutSecret(s.Ctx, s.Org, "KEY", "value"))
	s.orgs.sealedUnder(f, rows.Secret(s.Org, ""))
	template := protocol.Definition{Model: "test:echo", Instructions: s.orgs.marker("a template")}
	must.Get(s.Ops().PutTemplate(s.Ctx, protocol.TemplateID(s.Org+"/base"), template, false))(s.T)
	s.define(s.Org+"/made", fmt.Sprintf(`{"template": "%s/base"}`, s.Org))
	for i := range 16 { // more than one command forgets
		s.define(fmt.Sprint(s.Org, "/", i), `{}`)
	}
	// This one is the deployment's, though it has the org's name.
	s.say(s.Ops(), s.define(s.Org, `{}`), "named", s.kept.marker("an agent outside any org"))
	return s
}

func (s *story) tellOfHerOwn(research protocol.AgentID) {
	maria, mark := s.as(s.maria), s.hers.marker
	s.define(s.maria+"/notes", fmt.Sprintf(`{"instructions": %q}`, mark("an earlier definition")))
	notes := s.define(s.maria+"/notes", calling(research))
	s.say(maria, notes, "", mark("her agent's main conversation"))
	s.say(maria, notes, "named", handOn(handOn(mark("what her agent delegated, and that delegated in turn"))))
	s.OK(maria.WriteFile(s.Ctx, notes, "short.md", mark("a file")))
	must.Get(maria.PutFile(s.Ctx, notes, "bytes.bin", []byte("\x00"+mark("a file's blob")), ""))(s.T)
	s.OK(maria.PutSecret(s.Ctx, s.maria, "KEY", "value"))
	s.hers.sealedUnder(s.Fixture, rows.Secret(s.maria, ""))

	issued := must.Get(s.Ops().CreateToken(s.Ctx, protocol.TokenRequest{
		Name: "phone", Principal: s.maria, Roles: []protocol.Role{protocol.Reader}, Resources: []string{s.maria + "/*"},
	}))(s.T)
	s.token = issued.Secret
	var stored struct{ Hash string }
	s.OK(json.Unmarshal(rowsUnder(s.Fixture, rows.Tokens+issued.Token.ID)[0].Value, &stored))
	s.hers["her token"] = []byte(stored.Hash)
}

func (s *story) tellOfOthers(support protocol.AgentID) {
	maria, mark := s.as(s.maria), s.hers.marker
	s.say(maria, support, "cold", mark("a conversation in the bucket"),
		protocol.Attach("letter.txt", "text/plain", []byte(mark("an attachment"))))
	s.say(maria, support, "cold", "and again")
	s.say(s.Ops(), support, "cold", mark("another's reply in a conversation that she began"))
	must.Get(s.Ops().Stop(s.Ctx, protocol.Target{Agent: support, Conversation: "cold"}))(s.T)

	s.say(maria, support, "gone", handOn(mark("what a conversation delegated before it was removed")))
	s.OK(s.Ops().ForgetConversation(s.Ctx, protocol.Target{Agent: support, Conversation: "gone"}))

	later := fmt.Sprintf(`/call self_schedule {"prompt":%q,"at":"2100-01-01T00:00:00Z"}`, mark("a follow-up"))
	s.say(maria, support, "later", later)
	channel := s.Runtime(s.Running()[0]).Through("team", access.Grant{
		Principal: s.maria, Roles: []protocol.Role{protocol.Owner}, Resources: []string{"*"},
	})
	s.say(channel, support, "direct", handOn(mark("a channel's conversation")))

	s.say(s.Ops(), support, "shared", s.kept.marker("another's words"))
	s.say(maria, support, "shared", s.kept.marker("her words in a shared conversation"))
	s.say(s.Ops(), support, "cleared", "hello")
	s.say(maria, support, "cleared", s.kept.marker("her words in the events of a cleared conversation"))
	must.Get(s.Ops().Clear(s.Ctx, protocol.Target{Agent: support, Conversation: "cleared"}))(s.T)
	s.say(maria, support, "", "she happened to speak first")
	s.say(s.Ops(), support, "", s.kept.marker("a main conversation"))
	s.say(s.Ops(), support, "private", s.kept.marker("a conversation without her"))

	agent := s.life(support)
	s.OK(s.Ops().WriteFile(s.Ctx, support, "kept.md", s.kept.marker("another's file")))

	cold := agent.Conversation("cold")
	s.Await("her conversation is in the bucket", func() bool {
		return len(rowsUnder(s.Fixture, cold.Series(rows.HistorySeries))) == 0 &&
			len(rowsUnder(s.Fixture, rows.Uploads)) == 0
	})
	s.hers.sealedUnder(s.Fixture, rows.Objects+cold.Blobs())
}

// signIn has both sign in. Nothing but its own row says whose the colleague's grant is.
func (s *story) signIn(github *oauthtest.GitHub) {
	for person, traces := range map[string]traces{s.maria: s.hers, s.Org + "/@visitor": s.orgs} {
		before := map[string]bool{}
		for _, row := range rowsUnder(s.Fixture, rows.SignIn("")) {
			before[row.Key] = true
		}
		link := must.Get(s.as(person).Connect(s.Ctx, "github"))(s.T).Authorization
		github.Enter(link.Code, strings.ReplaceAll(person, "/@", "-"))
		s.Await("the sign-in ends", func() bool { return len(rowsUnder(s.Fixture, rows.SignIn(""))) > len(before) })
		for _, row := range rowsUnder(s.Fixture, rows.SignIn("")) {
			if !before[row.Key] {
				traces.sealedUnder(s.Fixture, row.Key)
			}
		}
	}
}
