package channel_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/channel/slack"
	"github.com/wardrikd/wardrik/runtime/channel/slack/slacktest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

type object = slacktest.Object

const (
	room  = "CSUPPORT"
	maria = "UMARIA"
	jon   = "UJON"
	atBot = "<@" + slacktest.Bot + "> "
)

// team is an org whose people are in a workspace, which is the cluster's only channel.
type team struct {
	*runtimetest.Fixture
	slack  *slacktest.Server
	socket bool
}

// manifestScopes are what a workspace grants an app that was made from the manifest.
func manifestScopes() []string {
	return slack.Manifest("Wardrik", "")["oauth_config"].(object)["scopes"].(object)["bot"].([]string)
}

func join(s *runtimetest.Fixture, socket bool, change func(*protocol.Channel)) *team {
	w := &team{Fixture: s, slack: slacktest.New(s.T, manifestScopes()), socket: socket}
	w.slack.AddUser(maria, "Maria@Acme.com", nil)
	w.slack.AddUser(jon, "jon@acme.com", nil)
	config := protocol.Channel{
		Type: "slack", Token: "${BOT}", SigningSecret: "${SIGNING}", APIURL: w.slack.URL + "/api",
		Domains: map[string]string{"acme.com": s.Org}, Resources: []string{s.Org + "/*"},
	}
	if socket {
		config.SigningSecret, config.AppToken = "", "${APP}"
	}
	if change != nil {
		change(&config)
	}
	s.OK(s.Ops().PutSecret(s.Ctx, "", "BOT", slacktest.Token))
	s.OK(s.Ops().PutSecret(s.Ctx, "", "APP", slacktest.AppToken))
	s.OK(s.Ops().PutSecret(s.Ctx, "", "SIGNING", slacktest.SigningSecret))
	s.Configure(func(d *protocol.Settings) { d.Channels = map[string]protocol.Channel{s.Org: config} })
	s.Await("the workspace is known", func() bool { return w.status().Workspace == slacktest.Team })
	return w
}

// define takes further keys of the definition, each after a comma.
func (w *team) define(more string) {
	w.DefineAgent(fmt.Sprintf(`{"channels": [%q] %s}`, w.Org, more))
}

func (w *team) defineShop(more string) {
	w.Offer(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("refunded")})
	w.define(more)
}

func (w *team) status() protocol.ChannelStatus { return must.Get(w.Ops().Channels(w.Ctx))(w.T)[0] }

func (w *team) request(payload object, secret string, at time.Time) (string, error) {
	header, body := slacktest.Sign(payload, secret, at)
	request := channel.Request{Header: header, Body: body, Action: payload["type"] == "block_actions"}
	return w.Runtime(w.Running()[len(w.Running())-1]).Channels.Deliver(w.Ctx, w.Org, request)
}

// deliver tries again, as Slack does, until the payload is acknowledged.
func (w *team) deliver(payload object) {
	w.T.Helper()
	if w.socket {
		w.OK(w.slack.Push(w.Ctx, payload, nil))
		return
	}
	for {
		_, err := w.request(payload, slacktest.SigningSecret, time.Now())
		if protocol.TypeOf(err) != protocol.Unavailable {
			w.OK(err)
			return
		}
	}
}

func (w *team) message(user, thread, text string) object {
	return object{
		"type": "message", "channel": room, "user": user, "text": text, "ts": w.slack.Timestamp(), "thread_ts": thread,
	}
}

// say returns the message's timestamp.
func (w *team) say(user, thread, text string) string {
	event := w.message(user, thread, text)
	w.deliver(slacktest.Event(event))
	return event["ts"].(string)
}

// begin mentions the bot, and makes the new thread the fixture's conversation.
func (w *team) begin(text string) string { return w.enter(w.say(maria, "", atBot+text)) }

func (w *team) enter(thread string) string {
	w.Target.Conversation = "slack." + slacktest.Team + "." + room + "." + thread
	return thread
}

func (w *team) click(user string, m slacktest.Message, action channel.Kind, note string) {
	w.deliver(w.slack.Click(user, m, string(action), "", note))
}

// awaitControl waits for the newest message in a thread that has a control.
func (w *team) awaitControl(thread string, action channel.Kind) (found slacktest.Message) {
	w.T.Helper()
	w.Await("a message has "+string(action), func() bool {
		for _, m := range w.slack.Thread(room, thread) {
			if m.Control(string(action)) != nil {
				found = m
			}
		}
		return found.TS != ""
	})
	return found
}

// settle waits until nothing is left to take in or to post.
func (w *team) settle() {
	w.T.Helper()
	w.Await("the channel is at rest", func() bool {
		n := w.Running()[0]
		if n.Barrier(w.Ctx) != nil {
			return false
		}
		view := n.Store().View()
		defer view.Close()
		return !slices.ContainsFunc([]string{rows.Channel(w.Org).Inbox(), rows.Channel(w.Org).Notices(), rows.Unposted},
			func(prefix string) bool { return hasRows(rows.NewReader(view), prefix) })
	})
}

// transcript is the bot's messages in a thread, once the channel is at rest.
func (w *team) transcript(room, thread string) string {
	w.T.Helper()
	w.settle()
	var texts []string
	for _, m := range w.slack.Thread(room, thread) {
		if m.Streaming || m.Control("stop") != nil {
			w.T.Errorf("%q is unfinished", m.Text())
		}
		texts = append(texts, m.Text())
	}
	return strings.Join(texts, " | ")
}

func (w *team) wasTold(user, words string) {
	w.T.Helper()
	w.settle()
	w.Holds(w.slack.Whispers(room, user), words)
}

func (w *team) stores(prefix string) bool {
	return hasRows(rows.NewReader(w.Running()[0].Store()), prefix)
}

func hasRows(r *rows.Reader, prefix string) (found bool) {
	r.Scan(fsm.Prefix(prefix), func(string, fsm.Row) bool {
		found = true
		return false
	})
	return found
}
