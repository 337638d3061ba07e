package erasure_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/channel/slack"
	"github.com/wardrikd/wardrik/runtime/channel/slack/slacktest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

type object = slacktest.Object

const room = "CSUPPORT"

// tellOfSlack has her talk to her org's agent in a room, leave it waiting on a card, and rate a colleague's answer.
func (s *story) tellOfSlack() {
	scopes := slack.Manifest("Wardrik", "")["oauth_config"].(object)["scopes"].(object)["bot"].([]string)
	workspace := slacktest.New(s.T, scopes)
	s.OK(s.Ops().PutSecret(s.Ctx, "", "BOT", slacktest.Token))
	s.OK(s.Ops().PutSecret(s.Ctx, "", "SIGNING", slacktest.SigningSecret))
	s.Configure(func(document *protocol.Settings) {
		document.Channels = map[string]protocol.Channel{s.Org: {
			Type: "slack", Token: "${BOT}", SigningSecret: "${SIGNING}", APIURL: workspace.URL + "/api",
			Members: map[string]string{"UMARIA": s.maria, "UMARIAM": s.mariam}, Resources: []string{s.Org + "/*"},
		}}
	})
	s.Await("the workspace is known", func() bool {
		return must.Get(s.Ops().Channels(s.Ctx))(s.T)[0].Workspace == slacktest.Team
	})
	s.define(s.Org+"/helpdesk", fmt.Sprintf(`{"channels": [%q], "tools": ["files"], "policy": {"ask": ["*"]}}`, s.Org))

	deliver := func(payload object) {
		header, body := slacktest.Sign(payload, slacktest.SigningSecret, time.Now())
		request := channel.Request{Header: header, Body: body, Action: payload["type"] == "block_actions"}
		must.Get(s.Runtime(s.Running()[0]).Channels.Deliver(s.Ctx, s.Org, request))(s.T)
	}
	begin := func(user, text string, until channel.Kind, files ...object) (answer slacktest.Message) {
		thread := workspace.Timestamp()
		deliver(slacktest.Event(object{
			"type": "message", "channel": room, "user": user, "ts": thread, "files": files,
			"text": "<@" + slacktest.Bot + "> " + text,
		}))
		s.Await("a post has "+string(until), func() bool {
			return slices.ContainsFunc(workspace.Thread(room, thread), func(m slacktest.Message) bool {
				answer = m
				return m.Control(string(until)) != nil
			})
		})
		return answer
	}
	mark := s.hers.marker
	file := workspace.AddFile("scan.txt", "text/plain", []byte(mark("a file from Slack")))
	begin("UMARIA", mark("a thread in Slack"), channel.RateUp, file)
	begin("UMARIA", fmt.Sprintf(`/call write_file {"path": "a", "content": %q}`, mark("a card in Slack")), channel.Approve)
	answer := begin("UMARIAM", s.orgs.marker("a colleague's thread in Slack"), channel.RateDown)
	deliver(workspace.Click("UMARIA", answer, string(channel.RateDown), "", ""))
	s.Await("her rating is recorded", func() bool { return s.hasRating() })
	s.Equal("rooms", s.boundRooms(), 1)
}

func (s *story) hasRating() bool {
	return slices.ContainsFunc(rowsUnder(s.Fixture, "a"+s.Org+"/helpdesk"), func(row rows.Keyed) bool {
		return strings.HasSuffix(row.Key, "\x00"+s.maria)
	})
}

func (s *story) boundRooms() int { return len(rowsUnder(s.Fixture, rows.Channel(s.Org).Room(""))) }
